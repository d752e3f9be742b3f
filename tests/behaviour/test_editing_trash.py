"""The trash: what it shows, how long it lasts, and its stored format."""

import os
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest
import zstandard

from builders.history import Call, Chat, Say, Turn
from editing import (
    add_chat,
    add_family,
    do,
    jobs_held,
    plan,
    send,
    snapshot,
    stripped_numbers,
    trash,
    trash_directory,
)
from mounting import wait_for
from reading import ids
from redacting import places


@pytest.fixture
def bin_directory(tmp_path):
    return tmp_path / "trash"


@pytest.fixture
def remount(mount, bin_directory):
    """Mounts with the same trash each time."""
    return lambda *arguments: mount("-o", f"trash_dir={bin_directory}", *arguments)


def alter_entries(directory, sql):
    for file in directory.iterdir():
        with closing(sqlite3.connect(file)) as entry, entry:
            entry.execute(sql)


def test_an_entry_says_what_it_holds_and_how_to_undo_it(store, mount):
    chat = add_chat(store, "one")
    mounted = mount()
    session = mounted.session(chat.id)
    text = (mounted / "trash" / do(session, "delete").value("trash")).read_text()
    assert "change: delete\n" in text and session.name in text
    assert mounted.run(text.split("to undo: ")[1]).returncode == 0
    assert ids(mounted) == {chat.id}


def test_the_trash_is_private_and_compressed(store, mount):
    chat = store.add(Chat("Big", [Turn("ask", [Say("word " * 200_000)])]))
    mounted = mount()
    trash_directory(mounted).mkdir(mode=0o755, parents=True)
    do(mounted.session(chat), "delete")
    [entry] = trash_directory(mounted).iterdir()
    assert (entry.parent.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    assert entry.stat().st_size < 100_000


def test_purge_drops_one_entry_or_those_planned(store, mount):
    chats = [add_chat(store, word) for word in ("one", "two", "three")]
    mounted = mount()
    first, second = (do(mounted.session(chat.id), "delete").value("trash") for chat in chats[:2])
    do(mounted.root, "purge", first)
    assert trash(mounted) == [second]
    assert send(mounted.root, "restore", first).error == "ENOENT"
    confirm = plan(mounted.root, "purge", "all")
    third = do(mounted.session(chats[2].id), "delete").value("trash")
    do(mounted.root, "purge", confirm)
    assert trash(mounted) == [third]
    assert len(os.listdir(trash_directory(mounted))) == 1


def test_changes_are_undone_newest_first(store, mount, home):
    chat = add_chat(store, "one", "two")
    mounted = mount()
    session, before = mounted.session(chat.id), snapshot(home)
    names = [do(session, verb).value("trash") for verb in ("strip", "compact", "delete")]
    assert send(mounted.root, "restore", names[0]).error == "ESTALE"
    do(mounted.root, "restore", plan(mounted.root, "restore", "all"))
    assert snapshot(home) == before


def test_an_erasing_strip_names_what_the_trash_still_holds(store, mount):
    chat = add_chat(store, "one", "two")
    session = mount().session(chat.id)
    name = do(session, "strip", "run 2").value("trash")
    assert f"trash/{name}; purge it" in do(session, "strip", "run erase").text


def test_erasing_a_session_takes_its_earlier_changes_out_of_the_trash(store, mount):
    family, other = add_family(store, "private"), add_chat(store, "other")
    mounted = mount()
    both = do(mounted.root, "strip").value("trash")
    child = do(mounted.session(family.children[0].id), "delete").value("trash")
    session = mounted.session(family.id)

    planned = do(session, "delete", "plan erase")
    assert f"would purge part of trash/{both}," in planned.text
    assert f"would purge trash/{child}," in planned.text and trash(mounted) == [both, child]
    do(session, "delete", f"confirm {planned.value('id')}")
    assert trash(mounted) == [both]
    assert places("private", trash_directory(mounted)) == []
    assert do(mounted.root, "restore", both).text.count("undid") == 1
    assert ids(mounted) == {other.id} and stripped_numbers(mounted, other.id) == []


def test_the_trash_outlives_a_remount(store, remount, home):
    chat = add_chat(store, "one")
    first, before = remount(), snapshot(home)
    name = do(first.session(chat.id), "delete").value("trash")
    first.unmount()
    read_only = remount("-o", "ro")
    assert trash(read_only) == [name]
    assert {send(read_only.root, verb, name).error for verb in ("restore", "purge")} == {"EROFS"}
    do(remount().root, "restore", name)
    assert snapshot(home) == before


def test_a_mount_of_other_stores_leaves_an_entry_alone(store, remount, tmp_path):
    chat = add_chat(store, "one")
    mounted = remount()
    name = do(mounted.session(chat.id), "delete").value("trash")
    type(store)(tmp_path / "other").close()
    other = remount("--home", tmp_path / "other", "-o", "trash_days=0")
    assert trash(other) == []
    do(other.root, "purge", "all")
    assert trash(mounted) == [name]


@pytest.mark.parametrize(
    "options, age, is_kept", [("rw", 6.9, True), ("rw", 7.1, False), ("trash_days=2", 2.1, False)]
)
def test_entries_expire(store, remount, bin_directory, options, age, is_kept):
    chat = add_chat(store, "one")
    do(remount().session(chat.id), "delete")
    alter_entries(bin_directory, f"UPDATE entry SET time = time - {int(age * 86_400_000)}")
    assert len(trash(remount("-o", options))) == len(os.listdir(bin_directory)) == is_kept


def test_a_name_is_never_used_twice(store, mount):
    add_chat(store, "one")
    mounted, names = mount(), set()
    for _ in range(10):
        names.add(do(mounted.root, "strip").value("trash"))
        do(mounted.root, "restore", "all")
    assert len(names) == 10


def test_an_entry_of_a_later_release_is_reported_and_kept(store, remount, bin_directory):
    chat = add_chat(store, "one")
    name = do(remount().session(chat.id), "delete").value("trash")
    alter_entries(bin_directory, "PRAGMA user_version = 99")
    mounted = remount("-o", "trash_days=0")
    assert "later release" in mounted.status()["outcomes"][0]
    assert send(mounted.root, "restore", name).error == "EPROTO"
    assert send(mounted.root, "purge", "all").error == "EPROTO"

    assert len(os.listdir(bin_directory)) == 1


def test_a_damaged_entry_restores_nothing(store, remount, bin_directory, home):
    chat = add_chat(store, "one")
    mounted = remount()
    name = do(mounted.session(chat.id), "delete").value("trash")
    alter_entries(bin_directory, "UPDATE piece SET data = substr(data, 1, length(data) - 1)")
    before = snapshot(home)
    assert "damaged" in send(mounted.root, "restore", name).value("error")
    assert (snapshot(home), trash(mounted)) == (before, [name])


@pytest.mark.parametrize("verb", ["delete", "strip"])
def test_nothing_changes_if_the_trash_fills_up(store, mount, home, verb):
    noise = Call("shell", "cat noise", os.urandom(400_000).hex())
    chat = store.add(Chat("Noise", [Turn("ask", [noise, Say("done")])]))
    # The daemon inherits the mask, and so gets an error at the limit instead of a signal.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
    mounted = mount()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    before = snapshot(home)
    resource.prlimit(mounted.process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    assert "the trash: " in send(mounted.session(chat), verb, "run").value("error")
    assert snapshot(home) == before
    assert os.listdir(trash_directory(mounted)) == []


VERSION_1 = """
PRAGMA user_version = 1;
CREATE TABLE entry(verb, time, days, pid, pid_started, is_finished);
CREATE TABLE unit(number INTEGER PRIMARY KEY, agent, format, store, session, label, messages,
                  is_indivisible, is_whole);
CREATE TABLE piece(number INTEGER PRIMARY KEY, unit, kind, data);
"""


def framed(members, listed):
    """GVariant's container: (alignment, bytes) members, then where those `listed` end."""
    body, ends = b"", []
    for alignment, member in members:
        body += bytes(-len(body) % alignment) + member
        ends.append(len(body))
    width = 1 if len(body) + len(listed) < 256 else 2
    return body + b"".join(ends[index].to_bytes(width, "little") for index in listed)


def array(alignment, *items):
    return framed([(alignment, item) for item in items], range(len(items)))


def number(value, size=8):
    return value.to_bytes(size, "little")


def path_bytes(path):
    return os.fsencode(path) + b"\0"


def version_1_pieces(database, directory):
    """A removed row, a removed file and some overwritten bytes, as version 1 saves them."""
    values = array(1, b"\x03" + b"text", b"\x01" + number(7), b"\x05")
    row = framed([(8, number(3)), (1, values)], [0])
    table = [(1, b"saved\0"), (1, array(1, b"a\0", b"b\0", b"c\0")), (1, b"\0"), (1, b"\0")]
    edit = framed([*table, (1, b""), (8, array(8, row)), (8, b"")], [5, 4, 3, 1, 0])
    yield 1, framed([(1, path_bytes(database)), (8, array(8, edit))], [0])

    yield 2, array(8, number(0) + number(0) + b"hello")
    hash_of_hello = number(0x9555E8555C62DCFD)
    facts = [(8, number(2)), (4, number(0o100640, 4)), (8, number(10**9)), (8, hash_of_hello)]
    place = [(1, path_bytes(directory)), (1, b"removed\0")]
    yield 3, framed([*place, *facts, (1, b"\0"), (8, number(0))], [1, 0])

    place = [(1, path_bytes(directory)), (1, b"overwritten\0")]
    change = [(8, number(1)), (1, b"old"), (1, b"new"), (1, b"\0"), (1, b"")]
    yield 4, framed([*place, *change], [4, 3, 1, 0])


def test_an_entry_of_version_1_is_restored(store, remount, bin_directory):
    store.execute("CREATE TABLE saved(a, b, c)")
    (store.data / "overwritten").write_text("<new>")
    bin_directory.mkdir()
    with closing(sqlite3.connect(bin_directory / "2027-01-01_000000_delete.undo")) as entry, entry:
        entry.executescript(VERSION_1)
        entry.execute("INSERT INTO entry VALUES ('delete', ?, 7, 0, 0, 1)", [time.time() * 1000])
        entry.execute(
            "INSERT INTO unit VALUES (1, 'opencode', 'database', ?, 'ses_1', 'one', -1, 1, 1)",
            [str(store.path)],
        )
        for kind, data in version_1_pieces(store.path, store.data):
            entry.execute(
                "INSERT INTO piece VALUES (NULL, 1, ?, ?)", (kind, zstandard.compress(data))
            )
    do(remount().root, "restore", "2027-01-01_000000_delete")
    assert store.execute("SELECT rowid, * FROM saved") == [(3, "text", 7, None)]
    removed = store.data / "removed"
    assert removed.read_text() == "hello"
    assert (removed.stat().st_mode, removed.stat().st_mtime) == (0o100640, 1)
    assert (store.data / "overwritten").read_text() == "<old>"


def test_a_refused_restore_leaves_the_entry_whole_for_a_later_one(store, remount, home):
    chat = add_chat(store, "one")
    mounted, before = remount(), snapshot(home)
    name = do(mounted.session(chat.id), "strip").value("trash")
    store.execute("UPDATE session_message SET time_updated = time_updated + 1")
    assert send(mounted.root, "restore", name).error == "ESTALE"
    assert "partly" not in (mounted / "trash" / name).read_text()
    store.execute("UPDATE session_message SET time_updated = time_updated - 1")
    do(mounted.root, "restore", name)
    assert snapshot(home) == before


def test_a_mount_tidies_the_trash_once_another_has_finished_editing(store, mount):
    add_chat(store, "one")
    first = mount()
    with jobs_held(first):
        litter = trash_directory(first) / "cut-short.undo"
        litter.touch()
        mount("-o", f"trash_dir={trash_directory(first)}")
        assert litter.exists()
    wait_for(lambda: not litter.exists())
