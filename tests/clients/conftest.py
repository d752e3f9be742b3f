"""Fixtures of the real-client suite. Its `home` and `mount` are those of the other suites."""

import pytest

from drivers.claude import Claude
from drivers.client import INSIDE
from drivers.codex import Codex
from drivers.gemini import Gemini
from drivers.opencode import OpenCode1, OpenCode2

CLIENTS = {
    "opencode1": OpenCode1,
    "opencode2": OpenCode2,
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
}


def pytest_generate_tests(metafunc):
    """A test runs with every client, or with those that @pytest.mark.clients names."""
    if "client" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("clients")
        metafunc.parametrize("client", chosen.args if chosen else CLIENTS, indirect=True)


@pytest.fixture
def client(request, home):
    if not INSIDE.is_dir():
        pytest.skip("real clients run only in the namespaces of tests/clients/run")
    instance = CLIENTS[request.param](home)
    yield instance
    instance.close()
