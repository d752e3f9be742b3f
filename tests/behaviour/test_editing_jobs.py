"""Plans, arguments, cleanup and stopping: what is the same whatever the format."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from builders.history import Call, Chat, Say, Turn
from builders.opencode import OpenCodeTree
from editing import (
    add_chat,
    await_job,
    do,
    jobs_held,
    plan,
    send,
    snapshot,
    stripped_numbers,
    trash,
    worked,
)
from mounting import PATIENCE, wait_for
from reading import ids

DAY = 86_400_000


def days_ago(days):
    return int(time.time() * 1000 - days * DAY)


@pytest.mark.parametrize(
    "verb, line",
    [
        ("delete", "yes"),
        ("delete", "confirm"),
        ("delete", "running"),
        ("delete", "run now"),
        ("delete", "run older=3"),
        ("strip", "run 0"),
        ("strip", "run 2-1"),
        ("strip", "run 1-"),
        ("strip", "run -2"),
        ("strip", "run 1 2"),
        ("strip", "run 3"),
        ("strip", "run older=3"),
        ("compact", "run erase"),
        ("compact", "run summary="),
        ("compact", "run summary=/dev/null"),
        ("../strip", "run 2"),
        ("../strip", "run older=soon"),
        ("../cleanup", "run everything"),
    ],
)
def test_a_wrong_command_gives_the_usage(store, mount, home, verb, line):
    chat = add_chat(store, "one")
    session, before = mount().session(chat.id), snapshot(home)
    outcome = send(session.parent if "/" in verb else session, Path(verb).name, line)
    assert outcome.error == "EINVAL"
    assert "confirm ID" in outcome.value("usage")
    assert snapshot(home) == before


def test_a_summary_is_never_a_database_or_the_control_file(store, mount):
    chat = add_chat(store, "one")
    session = mount().session(chat.id)
    for file in (store.path, f"{store.path}-shm", session / "control/compact"):
        assert "not a summary" in send(session, "compact", f"run summary={file}").value("error")


def test_a_plan_is_confirmed_once_and_only_where_it_was_made(store, mount):
    first, second = add_chat(store, "one"), add_chat(store, "two")
    mounted = mount()
    session = mounted.session(first.id)
    confirm = plan(session, "strip")
    assert send(session, "delete", confirm).error == "ESTALE"
    assert send(mounted.session(second.id), "strip", confirm).error == "ESTALE"
    assert send(mounted.root, "strip", confirm).error == "ESTALE"
    do(session, "strip", confirm)
    assert send(session, "strip", confirm).error == "ESTALE"
    assert stripped_numbers(mounted, second.id) == []


def test_a_message_changed_in_place_makes_a_strip_stale(store, mount, home):
    chat = add_chat(store, "one")
    session = mount().session(chat.id)
    confirm = plan(session, "strip")
    store.execute("UPDATE session_message SET data = replace(data, 'output one', 'output two')")
    before = snapshot(home)
    assert send(session, "strip", confirm).error == "ESTALE"
    assert snapshot(home) == before


def test_a_new_subsession_makes_a_delete_stale(store, mount):
    chat = add_chat(store, "one")
    mounted = mount()
    confirm = plan(mounted.session(chat.id), "delete")
    with store.transaction():
        child = store.add_family(Chat("Helper", [worked(store, "child")]), chat.id)
    assert send(mounted.session(chat.id), "delete", confirm).error == "ESTALE"
    assert ids(mounted) == {chat.id, child}


def test_a_turn_added_while_a_delete_waits_makes_it_stale(store, mount):
    chat = add_chat(store, "one")
    mounted = mount()
    session = mounted.session(chat.id)
    confirm = plan(session, "delete")
    with ThreadPoolExecutor() as pool, jobs_held(mounted):
        waiting = pool.submit(send, session, "delete", confirm)
        await_job(mounted)
        store.append(chat, worked(store, "later"))
    assert waiting.result().error == "ESTALE"
    assert len(mounted.messages(chat.id)) == 4


def test_a_plan_gives_the_bytes_freed_at_each_stage(store, mount):
    chat = store.add(Chat("Big", [Turn("ask", [Call("shell", "ls", "x" * 50_000), Say("done")])]))
    outcome = do(mount().session(chat), "strip", "plan")
    now, purged, reclaimed = (
        int(outcome.value(f"freed {stage}").split()[0])
        for stage in ("now", "after purge", "after reclaim")
    )
    assert (now, purged) == (0, 0)
    assert 50_000 < reclaimed < 52_000


def test_a_plan_of_many_sessions_has_them_in_order_and_adds_them_up(store, mount):
    chats = [add_chat(store, *"abcdefgh"[: 1 + number * 5 % 8]) for number in range(24)]
    mounted = mount()
    sessions = sorted(mounted.session(chat.id) for chat in chats)
    alone = [do(session, "strip", "plan") for session in sessions]
    together = do(mounted.root, "strip", "plan")
    assert together.text.splitlines()[:24] == [each.text.splitlines()[0] for each in alone]
    freed = [int(each.value("freed after reclaim").split()[0]) for each in [together, *alone]]
    assert freed[0] == sum(freed[1:])
    name = do(mounted.root, "strip", f"confirm {together.value('id')}").value("trash")
    entry = (mounted / "trash" / name).read_text()
    assert entry.count("session: ") == 24 and "partly changed" not in entry


def test_a_plan_and_its_outcome_count_alike_where_only_a_copy_has_tools(
    store, home, mount, tmp_path
):
    add_chat(store, "one")
    store.close()
    shutil.copytree(home, tmp_path / "other")
    do(mount().root, "strip")
    both = mount("--home", home, "--home", tmp_path / "other")
    planned = do(both.root, "strip", "plan")
    done = do(both.root, "strip", f"confirm {planned.value('id')}")
    assert planned.text.startswith("would strip the copy of ")
    promised = planned.text.replace("would strip", "stripped")
    assert done.text.splitlines()[:2] == promised.splitlines()[:2]


def test_strip_older_spares_what_was_active_since(store, mount):
    old = add_chat(store, "old", created=days_ago(31))
    new = add_chat(store, "new", created=days_ago(29))
    mounted = mount()
    do(mounted.root, "strip", "run older=30")
    assert (stripped_numbers(mounted, old.id), stripped_numbers(mounted, new.id)) == ([2], [])


def test_cleanup_takes_empty_sessions_that_are_a_day_old_and_childless(store, mount):
    empty = store.add(Chat("Empty", created=days_ago(2)))
    far = store.add(Chat("Far", directory="/home/dev/blog"))
    fresh = store.add(Chat("Fresh", created=days_ago(0.9)))
    parent = Chat("Parent", children=[Chat("Helper", [worked(store, "child")])])
    store.add(parent)
    kept = {fresh, parent.id, parent.children[0].id, add_chat(store, "one").id}
    mounted = mount()
    workspace = mounted.session(empty).parent
    assert "deleted 0 sessions" in do(workspace, "cleanup", "run older=3").text
    assert "because it is empty" in do(workspace, "cleanup").text
    assert ids(mounted) == kept | {far}
    do(mounted.root, "cleanup")
    assert ids(mounted) == kept


def test_confirming_a_cleanup_takes_only_what_was_planned_and_is_still_empty(store, mount):
    used = Chat("Used")
    store.add(used)
    store.add(Chat("Empty"))
    mounted = mount()
    confirm = plan(mounted.root, "cleanup")
    store.append(used, worked(store, "later"))
    unplanned = store.add(Chat("Unplanned"))
    outcome = send(mounted.root, "cleanup", confirm)
    assert (outcome.error, "deleted 1 session in all" in outcome.text) == ("ESTALE", True)
    assert ids(mounted) == {used.id, unplanned}


def test_cleanup_takes_a_fork_only_if_it_has_nothing_of_its_own(store, mount):
    source = add_chat(store, "one", "two")
    unused, used = add_chat(store, "one"), add_chat(store, "one", "other")
    store.execute(
        "UPDATE session_v2 SET time_created = time_created + ? WHERE id != ?", DAY, source.id
    )
    mounted = mount()
    assert mounted.session(unused.id).name in do(mounted.root, "cleanup", "run forks").text
    assert ids(mounted) == {source.id, used.id}


def test_cleanup_keeps_a_fork_whose_source_is_only_in_a_backup(store, mount, home, tmp_path):
    source, fork = add_chat(store, "one", "two"), add_chat(store, "one")
    store.execute(
        "UPDATE session_v2 SET time_created = time_created + ? WHERE id = ?", DAY, fork.id
    )
    live = mount()
    do(live.root, "backup", f"run {tmp_path}/backup")
    do(live.session(source.id), "delete")
    both = mount("--home", home, "--home", tmp_path / "backup")
    assert both.session(fork.id).name not in do(both.root, "cleanup", "plan forks").text


def test_status_shows_a_job_and_cancel_stops_it(store, mount, home):
    chat = add_chat(store, "one")
    mounted = mount()
    session, before = mounted.session(chat.id), snapshot(home)
    with ThreadPoolExecutor() as pool, jobs_held(mounted):
        waiting = pool.submit(send, session, "delete", "run")
        job = await_job(mounted)
        assert (job["verb"], mounted / job["subject"]) == ("delete", session)
        assert job["text"] in (mounted / "status").read_text()
        assert send(mounted.root, "cancel", str(job["number"] + 1)).error == "ESRCH"
        assert send(mounted.root, "cancel", "it").error == "EINVAL"
        do(mounted.root, "cancel", str(job["number"]))
        assert waiting.result(PATIENCE).error == "ECANCELED"
    status = mounted.status()
    assert (status["jobs"], status["outcomes"][-1].endswith(": cancelled")) == ([], True)
    assert snapshot(home) == before


class TestBetweenBatches:
    """A job on a session of several batches, whose first waits for the agent's write lock."""

    REPLIES = 24

    @pytest.fixture(autouse=True)
    def history(self, store, mount, home):
        turn = Turn("ask", [Call("shell", "cat log", "x" * 500_000), Say("done")])
        self.store = store
        self.chat = store.add(Chat("Big", [turn] * self.REPLIES))
        self.mounted = mount()
        self.session = self.mounted.session(self.chat)
        self.before = snapshot(home)

    def is_writing(self):
        """Whether the daemon has the database open for writing."""
        return any(
            link.lstat().st_mode & 0o200 and link.readlink() == self.store.path
            for link in Path(f"/proc/{self.mounted.process.pid}/fd").iterdir()
        )

    def start(self, verb, line):
        """Returns a writer that has its first batch still to come, until self.store commits."""
        self.store.db.execute("BEGIN IMMEDIATE")
        script = "import os, sys; os.write(os.open(sys.argv[1], os.O_WRONLY), sys.argv[2].encode())"
        writer = subprocess.Popen(
            [sys.executable, "-c", script, self.session / "control" / verb, line],
            stderr=subprocess.PIPE,
        )
        wait_for(self.is_writing)
        return writer

    @pytest.mark.parametrize("reason", ["cancelled", "interrupted"])
    def test_a_stopped_strip_keeps_its_batches_and_can_go_on(self, home, reason):
        confirm = plan(self.session, "strip")
        writer = self.start("strip", confirm)
        if reason == "cancelled":
            do(self.mounted.root, "cancel", "all")
        else:
            writer.send_signal(signal.SIGINT)
            time.sleep(0.5)  # nothing shows that the kernel has passed it on
        self.store.db.commit()
        writer.communicate(timeout=PATIENCE)
        assert writer.returncode != 0
        done = len(stripped_numbers(self.mounted, self.chat))
        assert 0 < done < self.REPLIES
        outcome = (self.session / "control/strip").read_text()
        assert f": {done} tool call" in outcome and outcome.endswith(f"{reason}\n")

        do(self.session, "strip", confirm)
        assert len(stripped_numbers(self.mounted, self.chat)) == self.REPLIES
        do(self.mounted.root, "restore", "all")
        assert snapshot(home) == self.before

    def test_a_delete_that_has_begun_is_finished(self):
        writer = self.start("delete", "run")
        do(self.mounted.root, "cancel", "all")
        self.store.db.commit()
        writer.communicate(timeout=PATIENCE)
        assert (writer.returncode, ids(self.mounted)) == (0, set())

    def test_a_delete_cut_short_by_a_crash_is_undone_by_the_next_mount(self, home, mount):
        writer = self.start("delete", "run")
        self.store.db.commit()
        count = "SELECT count(*) FROM session_v2"
        while self.store.db.execute(count).fetchone()[0] and writer.poll() is None:
            os.sched_yield()
        self.mounted.kill()
        writer.communicate(timeout=PATIENCE)

        again = mount(XDG_DATA_HOME=str(self.mounted.home / ".local/share"))
        if trash(again):  # it got to the end first
            do(again.root, "restore", "all")
        else:
            assert "interrupted by a crash" in again.status()["outcomes"][0]
        assert ids(again) == {self.chat}
        assert snapshot(home) == self.before


@pytest.mark.parametrize("is_planned", [False, True])
def test_an_unreadable_session_holds_up_no_other(home, mount, is_planned):
    tree = OpenCodeTree(home)
    chats = [add_chat(tree, word) for word in ("one", "two", "three")]
    messages = tree.path / "message" / chats[1].id
    shutil.rmtree(messages)
    messages.symlink_to(messages.name)
    mounted = mount()
    first = do(mounted.root, "strip", "plan" if is_planned else "run")
    if is_planned:
        do(mounted.root, "strip", f"confirm {first.value('id')}")
    assert "skipped workspaces/shop/2026-03-01_about-two" in first.text
    assert "skipped 1 session, as listed above" in first.text
    assert [stripped_numbers(mounted, chat.id) for chat in chats[::2]] == [[2], [2]]


def test_delete_names_the_copy_that_it_leaves_in_a_backup(store, mount, home, tmp_path):
    chat = add_chat(store, "one")
    do(mount().root, "backup", f"run {tmp_path}/backup")
    before = snapshot(tmp_path / "backup")
    both = mount("--home", home, "--home", tmp_path / "backup")
    assert f"left: the copy of {chat.id} in {tmp_path}" in do(both.session(chat.id), "delete").text
    assert snapshot(tmp_path / "backup") == before
    assert store.execute("SELECT id FROM session_v2") == []


def test_an_erasure_names_the_pages_that_a_reader_keeps(store, mount):
    chat = add_chat(store, "one")
    with closing(sqlite3.connect(store.path)) as reader:
        reader.executescript("BEGIN; SELECT id FROM session_v2")
        assert "left: older pages in" in do(mount().session(chat.id), "delete", "run erase").text


@pytest.mark.parametrize(
    "content, reason", [(b"x" * (2 << 20), "too long"), (b"\xff\xff\xff", "not UTF-8")], ids=len
)
def test_a_summary_must_be_text_and_not_too_long(store, mount, home, content, reason):
    chat = add_chat(store, "one")
    mounted, before = mount(), snapshot(home)
    (mounted.home / "summary").write_bytes(content)
    outcome = send(mounted.session(chat.id), "compact", "run summary=~/summary")
    assert outcome.error == "EINVAL" and reason in outcome.text
    assert snapshot(home) == before
