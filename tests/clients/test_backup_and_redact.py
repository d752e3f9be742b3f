"""Real clients on a backup that was copied back, and on history with a key taken out."""

import shutil

import pytest

from builders.history import Call, Say, Think, Turn
from editing import do
from redacting import KEY, MARKER, places, redact


@pytest.mark.clients("opencode1", "opencode2")
def test_a_session_resumes_from_a_backup_that_was_copied_back(client, mount, tmp_path):
    reply = [Call("shell", "echo sum=$((6 * 7))"), Say("It is 42.")]
    session = client.start(Turn("What is six times seven?", reply))
    mounted = mount("-o", "ro")
    do(mounted.root, "backup", f"{tmp_path}/backup")
    mounted.unmount()
    client.stop()
    shutil.rmtree(client.database.parent)
    shutil.copytree(tmp_path / "backup/.local", client.home / ".local", dirs_exist_ok=True)

    request = client.resume(session)
    assert request.has("user", "What is six times seven?")
    assert request.has("result", "sum=42")
    assert request.unpaired() == []


def test_a_session_and_its_fork_resume_after_a_redaction(client, mount):
    reply = [Think(f"They gave {KEY}."), Call("shell", f"echo key={KEY}"), Say(f"I used {KEY}.")]
    session = client.start(Turn(f"My key is {KEY}.", reply))
    fork = client.fork(session)
    client.stop()
    mounted = mount()
    outcome = redact(mounted.root, KEY)
    assert outcome.error is None, outcome.text
    assert places(KEY, client.home, mounted.home) == []

    for each in (session, fork):
        request = client.resume(each)
        assert request.has("user", f"My key is {MARKER}.")
        assert request.has("result", f"key={MARKER}")
        assert request.has("assistant", f"I used {MARKER}.")
        assert not request.mentions(KEY)
        if client.agent in ("claude", "codex"):  # whose protocols sign reasoning
            assert not request.mentions("They gave")
        assert request.unpaired() == []
