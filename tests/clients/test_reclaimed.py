"""OpenCode carries on with a database that convofs has rebuilt."""

import pytest

from builders.history import Call, Say, Turn
from editing import do, send

pytestmark = pytest.mark.clients("opencode1", "opencode2")


def test_a_session_resumes_after_a_reclaim(client, mount, home):
    work = [Call("shell", "echo sum=$((6 * 7))"), Say("It is 42.")]
    kept = client.start(Turn("What is six times seven?", work))
    gone = client.start(Turn("Count. " * 20_000, [Say("No.")]))
    mounted = mount()
    assert send(mounted.root, "reclaim", "run").error == "EBUSY"
    client.stop()
    do(mounted.session(gone), "delete", "run erase")

    database = home / ".local/share/opencode/opencode.db"
    before = database.stat().st_size
    do(mounted.root, "reclaim")
    assert database.stat().st_size < before - 100_000
    request = client.resume(kept)
    assert request.has("result", "sum=42") and request.unpaired() == []
    assert not client.offers(gone)
