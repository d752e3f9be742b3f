"""A baseline for tests/bench, which names this file: pytest does not collect it by itself."""

import json
import time

import pytest

from drivers.client import small_turn
from mounting import BUILD


@pytest.mark.clients("opencode2")
def test_the_command_deletes_a_session(client):
    """At its quickest: the service is running, and both the store and the session are tiny."""
    seconds = []
    for session_id in [client.start(small_turn()) for _ in range(5)]:
        start = time.perf_counter()
        client.run("session", "delete", session_id)
        seconds.append(time.perf_counter() - start)
        assert not client.offers(session_id)
    (BUILD / "delete-seconds.json").write_text(json.dumps(seconds))
