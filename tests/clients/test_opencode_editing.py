"""Real OpenCode on what convofs has edited. A server is slow to start, so cases share it."""

import sqlite3
from contextlib import closing

import pytest

from builders.history import Call, Say, Think, Turn
from drivers.client import Delegate
from editing import database_rows, do, holders, send, snapshot
from model import SUMMARY, Meanwhile
from mounting import wait_for

pytestmark = pytest.mark.clients("opencode1", "opencode2")

LONG_OUTPUT = Call("shell", "seq -f 'line-%g' 3000")


def copy_database(source, target):
    target.parent.mkdir(parents=True)
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


def directory(mounted, session, last_words):
    wait_for(lambda: last_words in (mounted.session(session) / "transcript.md").read_text())
    return mounted.session(session)


def three_turns(client):
    """Only the full first answer, and not an extract of it, has "quagga"."""
    work = [Think("Ponder."), Call("shell", "echo sum=$((6 * 7))"), Say("See the quagga.")]
    session = client.start(Turn("First question", [*work, Call("shell", "true"), Say("One.")]))
    client.resume(session, Turn("Second question", [Say("Two.")]))
    client.resume(session, Turn("Third question", [Say("Three.")]))
    return session


def test_delete_leaves_the_tables_as_the_clients_own_does(client, mount, tmp_path):
    errand = Turn("Count the files", [Call("shell", "ls | wc -l"), Say("None.")])
    session = client.start(Turn("Ask for help.", [LONG_OUTPUT, Delegate(errand), Say("Done.")]))
    fork = client.fork(session)
    client.stop()  # ends what the server still writes in the background
    assert client.offers(session)
    other_home = tmp_path / "other"
    twin = other_home / client.database.relative_to(client.home)
    copy_database(client.database, twin)
    before = database_rows(twin)
    do(mount("--home", other_home).session(session), "delete")
    client.delete(session)
    assert before != database_rows(twin) == database_rows(client.database)

    mounted = mount()
    do(mounted.session(fork), "delete")
    assert not client.offers(fork)
    assert not holders(snapshot(client.database.parent), "line-1\\n")
    do(mounted.root, "restore", "all")
    assert client.offers(fork)
    assert client.resume(fork).has("result", "line-3000")


def edit_in_every_way(mounted, sessions, summary):
    paths = [directory(mounted, session, "Last.") for session in sessions]
    stripped, digested, summarised, restored = paths
    do(stripped, "strip")
    do(digested, "compact", "run digest")
    do(summarised, "compact", f"run summary={summary}")
    edits = [("strip", "run"), ("compact", "run digest"), ("delete", "run")]
    for change in reversed([do(restored, *edit).value("trash") for edit in edits]):
        do(mounted.root, "restore", change)


def check_requests(stripped, digested, summarised, restored):
    assert stripped.texts("call", "result", "reasoning") == [] and not stripped.mentions("Ponder")
    assert all(stripped.has("assistant", text) for text in ("quagga", "One.", "Two.", "Three."))

    assert digested.mentions("extract") and digested.mentions("First question")
    assert summarised.mentions("All is well.") and not summarised.mentions("First question")
    for request in digested, summarised:
        assert request.mentions("Last question") and request.mentions("Last.")
        assert not request.mentions("quagga") and not request.mentions("sum=42")

    assert restored.has("result", "sum=42") and restored.has("assistant", "quagga")
    assert restored.unpaired() == [] and not restored.mentions("extract")


def test_the_model_gets_what_each_edit_intends_server_running_or_not(client, mount, tmp_path):
    summary = tmp_path / "summary"
    summary.write_text("All is well.")
    source = three_turns(client)
    while_running = [client.fork(source, Turn("Last question", [Say("Last.")])) for _ in range(4)]
    while_stopped = [client.fork(source, Turn("Last question", [Say("Last.")])) for _ in range(4)]
    mounted = mount()
    edit_in_every_way(mounted, while_running, summary)
    check_requests(*map(client.resume, while_running))
    client.stop()
    edit_in_every_way(mounted, while_stopped, summary)
    check_requests(*map(client.resume, while_stopped))


def test_a_run_blocks_edits_until_its_process_has_gone(client, mount):
    session = client.start(Turn("Get ready.", [Say("Ready.")]))
    path = mount().session(session)
    refusals = []

    def try_edits_then_kill():
        refusals.extend(send(path, verb, "run").error for verb in ("strip", "compact", "delete"))
        client.server.kill()
        client.server.wait()

    with pytest.raises(OSError):
        client.resume(session, Turn("Work.", [Say("Working"), Meanwhile(try_edits_then_kill)]))
    assert refusals == ["EBUSY"] * 3
    do(path, "delete")


@pytest.mark.clients("opencode2")
def test_the_service_compacts_if_it_is_running_and_a_failure_is_one(client, mount, monkeypatch):
    session, failing = three_turns(client), three_turns(client)
    mounted = mount()
    path = directory(mounted, session, "Three.")
    do(path, "compact", "run digest")
    client.resume(session, Turn("Fourth question", [Say("Four.")]))
    assert "method: native" in do(directory(mounted, session, "Four."), "compact").text
    assert [each["role"] for each in mounted.messages(session)].count("compaction") == 2
    request = client.resume(session)
    assert request.mentions(SUMMARY) and not request.mentions("First question")

    monkeypatch.setattr("model.SUMMARY", "")
    outcome = send(directory(mounted, failing, "Three."), "compact", "run")
    assert outcome.error == "EIO" and "failed to compact" in outcome.text
    assert client.resume(failing).mentions("quagga")

    client.server.kill()
    client.server.wait()
    assert send(path, "compact", "run native").error == "ECONNREFUSED"
    assert "method: digest" in do(path, "compact", "plan").text
