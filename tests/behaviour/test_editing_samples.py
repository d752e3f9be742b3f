"""What the real clients wrote comes back from the trash exactly as it was."""

import os
import shutil

import pytest

from builders.cursor_ide import USER_DIRECTORY
from editing import do, send, snapshot, trash
from reading import ids

HOMES = [
    "claude-code",
    "claude-code-2.1.50",
    "codex",
    "codex-0.120.0",
    "gemini",
    "gemini-0.38.2",
    "opencode-1",
    "opencode-1-then-2",
    "opencode-2",
    "opencode-2-media",
    "opencode-json-tree",
]

STATE = f"{USER_DIRECTORY}/globalStorage/state.vscdb"

# Cursor's samples are parts of a home: where each part is, and where it belongs.
CURSOR_PARTS = {
    "agent-chorus": {"chats": ".cursor/chats"},
    "cursor-history": {"compatibility/fixtures/v016/composer-global-state.vscdb": STATE},
    "gnomon": {"projects": ".cursor/projects", "state.vscdb": STATE},
    "moraine": {"projects": ".cursor/projects"},
}


@pytest.fixture(params=HOMES + sorted(CURSOR_PARTS))
def sample_home(request, sample, home):
    if request.param in HOMES:
        return sample(request.param) / "home"
    parts = sample(f"cursor-public/{request.param}")
    for part, place in CURSOR_PARTS[request.param].items():
        (home / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(parts / part, home / place)
    for path in home.rglob("*"):
        os.utime(path, (0, 0))  # a copy made just now would look like an agent at work
    return home


@pytest.mark.parametrize("verb", ["delete", "strip"])
def test_every_session_is_restored_exactly(sample_home, mount, verb):
    mounted = mount("--home", sample_home)
    before, everyone = snapshot(sample_home), ids(mounted)
    offered = [each for each in everyone if (mounted.session(each) / "control" / verb).exists()]
    if not offered:
        pytest.skip(f"the format offers no {verb}")
    done = 0
    for session in sorted(offered):
        outcome = send(mounted.session(session), verb, "run")
        # Some sessions were left running, or with a staged undo.
        is_packed = verb == "strip" and any(sample_home.rglob(f"*{session}.jsonl.zst"))
        assert outcome.error in (["EROFS"] if is_packed else [None, "EBUSY"]), outcome.text
        done += outcome.error is None
        assert (session in ids(mounted)) == (verb == "strip" or outcome.error is not None)
        if trash(mounted):
            assert snapshot(sample_home) != before
            do(mounted.root, "restore", "all")
        assert snapshot(sample_home) == before, session
        assert ids(mounted) == everyone
    assert done > len(offered) / 2
