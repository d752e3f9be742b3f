"""A file that changes while it is open gives its reader one version, or an error."""

import errno
import subprocess
import time

import pytest

from builders.history import Call, Chat, File, Say, Turn
from editing import do
from mounting import wait_for
from reading import transcript

NAMES = [
    "transcript.md",
    "timeline.tsv",
    "messages/0002-assistant.md",
    "messages/0002-assistant.json",
]


def long_chat(**facts):
    """Each file has many pages, with or without its tool calls."""
    reply = [Say("filler\n" * 9000)]
    for number in range(100):
        reply = [Call("shell", f"command {number} " * 9, "output\n" * 50), Say("so"), *reply]
    turns = [Turn("ask", reply), *(Turn(f"ask {n} " * 20, [Say("yes")]) for n in range(100))]
    return Chat("Long", turns, **facts)


def rest_or_stale(file):
    try:
        return file.readall()
    except OSError as error:
        assert error.errno == errno.ESTALE
        return None


@pytest.mark.parametrize("name", NAMES)
def test_a_read_across_a_strip_and_a_restore_is_never_mixed(store, mount, name):
    chat = store.add(long_chat())
    mounted = mount()
    path = mounted.session(chat) / name
    versions = [path.read_bytes()]
    for directory, verb, line in (
        (mounted.session(chat), "strip", "run"),
        (mounted.root, "restore", "all"),
    ):
        with open(path, "rb", buffering=0) as file:
            start = file.read(5000)
            do(directory, verb, line)
            versions.append(path.read_bytes())
            assert rest_or_stale(file) in (versions[-2][len(start):], None)
    assert versions[0] == versions[2] != versions[1]


def test_a_replaced_file_can_be_read_to_its_end(store, mount):
    chat = store.add(long_chat())
    mounted = mount()
    before = transcript(mounted, chat)
    with open(mounted.session(chat) / "transcript.md", "rb", buffering=0) as file:
        do(mounted.root, "content", "none")
        assert file.read(1 << 20).decode() == before != transcript(mounted, chat)


def test_what_was_erased_is_not_read_from_a_file_that_was_open(store, mount):
    chat = store.add(long_chat())
    mounted = mount()
    with open(mounted.session(chat) / "transcript.md", "rb", buffering=0) as file:
        do(mounted.session(chat), "strip", "run erase")
        assert rest_or_stale(file) is None


def test_a_message_that_an_edit_only_moves_stays_open(store, mount):
    chat = store.add(long_chat())
    mounted = mount()
    path = mounted.session(chat) / "messages/0003-user.md"
    before = path.read_bytes()
    with open(path, "rb", buffering=0) as file:
        do(mounted.session(chat), "strip")
        for _ in range(2):
            file.seek(0)
            assert file.readall() == before
            time.sleep(1.1)
        file.seek(0)
        assert file.readall() == before


def test_a_replaced_attachment_is_not_mixed(store, mount):
    chat = store.add(Chat("Shot", [Turn("see", files=[File("a.png", "image/png", b"aaa" * 9000)])]))
    mounted = mount()
    path = mounted.session(chat) / "attachments/0001-a.png"
    with open(path, "rb", buffering=0) as file:
        file.read(5000)
        store.execute("UPDATE session_message SET data = replace(data, 'YWFh', 'YmJi')")
        wait_for(lambda: subprocess.run(["grep", "-qs", "bbb", path], check=False).returncode == 0)
        assert rest_or_stale(file) is None


def test_tail_follows_growth_and_reopens_a_replaced_transcript(store, mount, tmp_path):
    chat = long_chat(created=int(time.time() * 1000))
    store.add(chat)
    mounted, seen = mount(), tmp_path / "seen"
    command = ["tail", "-F", "-n+1", "-s0.02", mounted.session(chat.id) / "transcript.md"]
    with seen.open("wb") as out, subprocess.Popen(command, stdout=out) as tail:
        try:
            for number in range(2):
                first = transcript(mounted, chat.id)
                wait_for(lambda: seen.read_text() == first)
                store.append(chat, Turn(f"more {number}", [Say("grown")]))
                wait_for(lambda: transcript(mounted, chat.id) != first)
            first = transcript(mounted, chat.id)
            wait_for(lambda: seen.read_text() == first)
            do(mounted.root, "content", "none")
            wait_for(lambda: seen.read_text() == first + transcript(mounted, chat.id))
        finally:
            tail.terminate()


def test_a_running_transcript_is_followed_after_its_text_has_left_the_cache(store, mount):
    others = [store.add(Chat("Big", [Turn(f"{n} " * 1_500_000)])) for n in range(4)]
    turn = Turn("ask", [Say("first"), Call("shell", "make", pending=True)])
    chat = Chat("Live", [turn], created=int(time.time() * 1000))
    store.add(chat)
    mounted = mount()
    with open(mounted.session(chat.id) / "transcript.md", "rb", buffering=0) as file:
        start = file.readall()
        assert b"first" in start and b"make" not in start
        for other in others:
            transcript(mounted, other)
        store.append(chat, Turn("again", [Say("second")]))
        wait_for(lambda: "second" in transcript(mounted, chat.id))
        assert (start + file.readall()).decode() == transcript(mounted, chat.id)
