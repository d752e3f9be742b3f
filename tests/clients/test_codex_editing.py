"""Codex carries on from history that convofs has changed."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from builders.history import Call, Say, Think, Turn
from editing import do, holders, send, snapshot
from model import Meanwhile
from terminal import DOWN, UP, Terminal

pytestmark = pytest.mark.clients("codex")

WORK = [Think("Multiply them."), Call("shell", "echo sum=$((6 * 7))"), Say("It is 42.")]
RESUME = ["exec", "resume", "--json", "--skip-git-repo-check"]
SPOKEN = ["userMessage", "agentMessage"]
WORKED = ["userMessage", "reasoning", "commandExecution", "agentMessage"]


def tables(home):
    """Each run of Codex adds to its log."""
    return {
        name: rows
        for name, rows in snapshot(home).items()
        if ".sqlite:" in name and "/logs_" not in name
    }


def test_a_thread_and_its_fork_resume_after_strip_and_restore(client, mount, home):
    thread = client.start(Turn("What is six times seven?", WORK))
    fork = client.fork(thread)
    mounted = mount()

    do(mounted.root, "restore", do(mounted.session(thread), "strip").value("trash"))
    for each in (thread, fork):
        request = client.resume(each)
        assert request.has("result", "sum=42") and request.unpaired() == []
    assert client.view(thread) == [WORKED, SPOKEN]

    do(mounted.session(thread), "strip")
    assert holders(snapshot(home), "sum=42") == holders(snapshot(home), "Multiply them.") == []
    for each in (thread, fork):
        request = client.resume(each)
        assert request.texts("call", "result", "reasoning") == []
        assert request.has("user", "six times seven") and request.has("assistant", "It is 42.")
    assert client.view(thread) == [SPOKEN] * 3
    assert client.view(fork) == [SPOKEN] * 4


def test_a_compacted_thread_resumes_from_its_summary_and_last_turns(client, mount, home, tmp_path):
    thread = client.start(Turn("First question", [Say("First answer.")]))
    client.resume(thread, Turn("Second question", WORK))
    mounted = mount()
    (tmp_path / "summary").write_text("The story so far.")
    compact = f"run summary={tmp_path / 'summary'}"

    before = tables(home)
    undo = do(mounted.session(thread), "compact", compact).value("trash")
    client.ask("thread/resume", {"threadId": thread})
    assert client.view(thread) == [SPOKEN, WORKED]
    do(mounted.root, "restore", undo)
    assert tables(home) == before
    assert client.resume(thread, Turn("Third question", WORK)).mentions("First answer.")

    do(mounted.session(thread), "compact", compact)
    request = client.resume(thread, Turn("Fourth question", [Say("Fourth answer.")]))
    sent = "\n".join(request.texts("user", "assistant"))
    expected = ["The story so far.", "Second question", "It is 42.", "Fourth question"]
    assert sorted(expected, key=sent.index) == expected
    assert not request.mentions("First answer.") and request.texts("call", "result") == []
    assert request.mentions("<environment_context>")
    assert client.view(thread) == [SPOKEN, WORKED, WORKED, SPOKEN]


def test_a_running_thread_is_busy(client, mount):
    thread = client.start(Turn("First question", WORK))
    session = mount().session(thread)

    def try_edits():
        for verb in ("strip", "compact", "delete"):
            assert send(session, verb, "run").error == "EBUSY"

    client.resume(thread, Turn("Second question", [Meanwhile(try_edits), Say("Done.")]))


def test_delete_leaves_the_tables_as_codex_does(client, mount, home, tmp_path):
    client.start(Turn("Another question", WORK))
    thread = client.start(Turn("What is six times seven?", WORK))
    client.ask("thread/goal/set", {"threadId": thread, "objective": "Count", "status": "paused"})
    copy = shutil.copytree(home / ".codex", tmp_path / "copy/.codex", symlinks=True).parent

    do(mount("--home", copy).session(thread), "delete")
    client.delete(thread)
    # Codex runs this in the background, and on a busy machine exits first.
    with closing(sqlite3.connect(home / ".codex/turn_metadata_1.sqlite")) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("DELETE FROM turns WHERE rollout = ?", [thread])
    assert tables(copy) == tables(home)
    assert holders(snapshot(copy), thread) == []


def test_codex_goes_on_after_a_delete_and_after_its_undoing(client, mount):
    other = client.start(Turn("Another question", [Say("Another answer.")]))
    thread = client.start(Turn("What is six times seven?", WORK))
    for each, name in ((thread, "Goes"), (other, "Stays")):
        client.ask("thread/name/set", {"threadId": each, "name": name})
    typed = [(other, "aaaaaa"), (thread, "taken"), (other, "zzzzzz"), (thread, "taken")]
    lines = [json.dumps({"session_id": id_, "ts": 1, "text": text}) + "\n" for id_, text in typed]
    client.write(".codex/history.jsonl", "".join(lines))
    mounted = mount()

    undo = do(mounted.session(thread), "delete").value("trash")
    assert not client.offers(thread)
    assert client.run_for("thread_id", *RESUME, "Stays", "Found by name?") == other
    # Given a model that it knows, it would first advertise a newer one.
    with Terminal(client, "--model", "unheard-of") as terminal:
        terminal.press_until(DOWN + UP, "zzzzzz")  # one step back, so no blank may lie between
        terminal.press_until(UP, "aaaaaa")

    do(mounted.root, "restore", undo)
    assert client.view(thread) == [WORKED]
    request = client.resume(thread)
    assert request.has("result", "sum=42") and request.unpaired() == []
    assert client.view(thread) == [WORKED, SPOKEN]
