"""The names in the mount, and how its files behave under ordinary tools."""

import errno
import json
import os
import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from builders.cursor_transcript import CursorTranscript, encode, line, text_block
from builders.history import DEFAULT_TIME, Call, Chat, File, Say, Think, Turn
from mounting import wait_for
from reading import contents, facts, timeline, transcript

DAY = 86_400_000
HELLO = [Turn("Hello", [Say("Hi.")])]


@pytest.fixture
def chat(store):
    reply = [
        Think("Read it first."),
        Call("read", "/home/dev/shop/src/tax.js", "const rate = 0.1\n"),
        Call("shell", "npm test", "1 failing\n", 1),
        Say("The rate is wrong."),
    ]
    files = [File("shot.png", "image/png", bytes(range(256))), File("-", "text/plain", b"")]
    turns = [Turn("=Why\tdoes it fail?", reply, files), Turn("Thanks", [Say("Welcome.")])]
    store.add(Chat("消費税の計算", list(HELLO), directory="/home/dev/経理 tools"))
    store.add(Chat(None))
    return store.add(Chat("Tax", turns, children=[Chat("Helper", list(HELLO))]))


def test_costly_names_open_but_are_not_listed(chat, mount):
    mounted = mount()
    session = mounted.session(chat)
    unlisted = [
        mounted / "status.json",
        mounted / "sessions.jsonl",
        session.parent / "sessions.jsonl",
        *(session / "messages" / name for name in ["first", "last", "2", "0002-assistant.json"]),
    ]
    for path in unlisted:
        assert path.read_bytes() and path.name not in os.listdir(path.parent)
    assert {"README", "status", "control", "recent", "by-id", "workspaces"} <= set(
        os.listdir(mounted.root)
    )


def test_attachments_and_subsessions_are_listed_only_where_there_are_any(store, chat, mount):
    plain = store.add(Chat("Plain", list(HELLO)))
    mounted = mount()
    full, bare = (set(os.listdir(mounted.session(session))) for session in (chat, plain))
    assert bare >= {"transcript.md", "session.json", "timeline.tsv", "messages"}
    assert full - bare == {"attachments", "subsessions"}
    assert not (mounted.session(plain) / "attachments").exists()
    assert not (mounted.session(plain) / "subsessions").exists()


def test_shortcuts_lead_to_messages_and_other_names_do_not(chat, mount):
    messages = mount().session(chat) / "messages"
    assert [os.readlink(messages / name) for name in ["first", "last", "3", "0002"]] == [
        "0001-user.md",
        "0004-assistant.md",
        "0003-user.md",
        "0002-assistant.md",
    ]
    for name in ["0", "5", "4294967297", "1-user.md", "0001-assistant.md", "0001-user.txt"]:
        assert not os.path.lexists(messages / name)


def test_session_json_sums_up_the_session(chat, mount):
    mounted = mount()
    described = facts(mounted, chat)
    assert described["path"] == str(mounted.session(chat))
    assert described["models"] == ["model-large"]
    assert described["tokens"]["output"] == 90
    assert described["files_read"] == ["/home/dev/shop/src/tax.js"]
    assert described["resume"] == f"cd /home/dev/shop && opencode --session {chat}"
    counts = {"prompts": 2, "replies": 2, "tool_calls": 2, "attachments": 2, "subsessions": 1}
    assert counts.items() <= described["counts"].items()


def test_the_resume_command_quotes_what_history_gave(store, mount):
    chat = store.add(Chat("Odd", list(HELLO), directory="/tmp/it's $(here)", id="a;b"))
    mounted = mount()
    stubs = 'cd() { echo "$1"; }; opencode() { echo "$2"; }; '
    assert mounted.run(stubs + facts(mounted, chat)["resume"]).stdout == "/tmp/it's $(here)\na;b\n"


def test_the_timeline_points_into_the_transcript(chat, mount):
    mounted = mount()
    lines = transcript(mounted, chat).split("\n")
    rows = [(r["kind"], r["excerpt"], lines[int(r["line"]) - 1]) for r in timeline(mounted, chat)]
    assert rows[:4] == [
        ("user", "'=Why does it fail?", "## 1 · User · 2026-03-01 12:00:01"),
        ("tool", "read src/tax.js", "- `read src/tax.js`"),
        ("tool", "shell: npm test (exit 1)", "- `shell: npm test (exit 1)`"),
        ("assistant", "The rate is wrong.", "The rate is wrong."),
    ]


def test_attachments_of_one_name_are_all_kept(store, mount):
    names = ["a.png", "a.png", "../../a.png", "C:\\Users\\a.png", "", "税" * 200 + ".png"]
    files = [File(name, "image/png", b"%d" % number) for number, name in enumerate(names)]
    chat = store.add(Chat("Shots", [Turn("See", files=files)]))
    found = contents(mount().session(chat) / "attachments")
    assert sorted(found.values()) == [file.data for file in files]
    assert all(name.endswith(".png") for name in found)


def test_recent_holds_the_fifty_sessions_last_active(store, mount):
    chats = [Chat(f"Chat {n}", list(HELLO), created=DEFAULT_TIME + n) for n in range(52)]
    for each in chats:
        store.add(each)
    mounted = mount()

    def recent():
        return [link.resolve() for link in sorted((mounted / "recent").iterdir())]

    assert recent() == [mounted.session(each.id) for each in chats[:1:-1]]
    store.append(chats[0], Turn("Back again"))
    wait_for(lambda: recent()[0] == mounted.session(chats[0].id))


def test_times_are_the_conversations_and_inodes_outlast_the_mount(chat, mount):
    first, second = (mount().session(chat) for _ in range(2))
    assert (first / "messages/0001-user.md").stat().st_mtime * 1000 == DEFAULT_TIME + 1000
    assert (first / "transcript.md").stat().st_mtime * 1000 == DEFAULT_TIME + 7000
    inodes = [{file.name: file.stat().st_ino for file in at.rglob("0*")} for at in (first, second)]
    assert inodes[0] == inodes[1]
    everything = [path.lstat().st_ino for path in first.parents[2].rglob("*")]
    assert len(set(everything)) == len(everything)


@pytest.mark.parametrize(
    "command",
    [
        "ls -lR",
        "find . -ls",
        "find -L . -type f",
        "du -s",
        "grep -r 'rate is wrong'",
        "rg 'rate is wrong' .",
    ],
)
def test_tools_walk_the_whole_mount_without_a_warning(chat, mount, command):
    result = mount().run(command)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout


@pytest.mark.parametrize(
    "command",
    [
        "set -o pipefail; mkdir ~/copy; tar c . | tar xm -C ~/copy",
        "cp -r . ~/copy",
        "rsync -a . ~/copy",
    ],
)
def test_a_copy_of_the_whole_mount_is_exact_and_stands_alone(chat, mount, command):
    mounted = mount()
    result = mounted.run(command)
    assert (result.returncode, result.stderr) == (0, "")
    copied = contents(mounted.home / "copy")
    assert copied == contents(mounted.root)
    assert all((mounted / name).stat().st_size == len(data) for name, data in copied.items())
    assert (mounted.home / "copy/by-id" / chat).resolve(strict=True).is_relative_to(mounted.home)


@pytest.mark.parametrize(
    "command",
    [
        "echo new > transcript.md",
        "echo new >> transcript.md",
        "echo new 1<> transcript.md",
        "echo new 1<> session.json",
        ": > messages/0001-user.md",
        "truncate -s 1 attachments/0001-shot.png",
        "sed -i s/rate/fee/ transcript.md",
        "touch transcript.md",
        "touch new",
        "mkdir new",
        "mkfifo new",
        "ln -s transcript.md new",
        "ln transcript.md new",
        "chmod 600 transcript.md",
        "mv transcript.md new",
        "rm -f transcript.md",
    ],
)
def test_changes_are_refused_and_leave_no_trace(chat, mount, command):
    mounted = mount()
    session = mounted.session(chat)
    before = contents(session)
    result = mounted.run(command, session)
    assert result.returncode and os.strerror(errno.EPERM) in result.stderr
    assert contents(session) == before


def replace_directly(store, old, new):
    store.execute("UPDATE session_message SET data = replace(data, ?, ?)", old, new)


def test_an_edit_that_leaves_no_marker_is_noticed(store, chat, mount):
    mounted = mount()
    session = mounted.session(chat)

    def readers_of(word):
        files = {**contents(session), "json": json.dumps(mounted.messages(chat)).encode()}
        return {name for name, data in files.items() if word in data}

    holders = readers_of(b"is wrong")
    assert holders == {"transcript.md", "timeline.tsv", "messages/0002-assistant.md", "json"}
    replace_directly(store, "is wrong", "is right")
    wait_for(lambda: readers_of(b"is right") == holders)


def test_a_session_that_the_agent_deletes_goes(store, chat, mount):
    mounted = mount()
    session = mounted.session(chat)
    assert contents(session)
    store.execute("DELETE FROM session_v2 WHERE ? IN (id, parent_id)", chat)
    wait_for(lambda: not session.exists() and not os.path.lexists(mounted / "by-id" / chat))


def running_chat(updated):
    turn = Turn("Build", [Say("Building."), Call("shell", "make", pending=True)])
    return Chat("Build", [turn], created=updated - 2000)


def test_a_running_call_waits_outside_the_transcript_but_is_in_the_timeline(store, mount):
    chat = store.add(running_chat(int(time.time() * 1000)))
    mounted = mount()
    before = transcript(mounted, chat)
    assert "make" not in before
    assert timeline(mounted, chat)[-1]["excerpt"] == "shell: make (pending)"
    replace_directly(store, '"running"', '"completed"')
    store.execute("UPDATE session_v2 SET time_suspended = NULL")
    wait_for(lambda: transcript(mounted, chat).endswith("- `shell: make`\n"))
    assert transcript(mounted, chat).startswith(before)


def test_a_killed_run_is_shown_after_a_day_without_a_new_mount(store, mount):
    chat = store.add(running_chat(int(time.time() * 1000) - DAY + 1500))
    mounted = mount()
    wait_for(lambda: "make (pending)" in transcript(mounted, chat))


def test_resuming_a_killed_run_takes_nothing_back_from_the_transcript(store, mount):
    chat = running_chat(DEFAULT_TIME)
    store.add(chat)
    mounted = mount()
    before = transcript(mounted, chat.id)
    store.clocks[chat.id] = int(time.time() * 1000)
    with store.transaction():
        store.put_message(chat, "user", {"text": "Go on"})
        store.touch(chat)
    wait_for(lambda: transcript(mounted, chat.id) != before)
    assert transcript(mounted, chat.id).startswith(before)


def test_a_session_far_larger_than_the_caches_reads_the_same_as_its_parts(store, mount):
    def output(number):
        return f"line of turn {number} 税\n" * (9000 + number)

    def turn(number):
        return Turn(f"ask {number}", [Call("shell", "make", output(number)), Say(f"done {number}")])

    chat = Chat("Huge", [turn(number) for number in range(300)])
    store.add(chat)
    mounted = mount("-o", "content=all")
    session = mounted.session(chat.id)
    assert (session / "transcript.md").stat().st_size > 55_000_000
    store.append(chat, turn(300))
    wait_for(lambda: (session / "messages/0602-assistant.md").exists())

    for number in random.Random(1).sample(range(301), 301):
        text = (session / f"messages/{2 * number + 2:04}-assistant.md").read_text()
        assert text.endswith(f"```\n{output(number)}```\n\n## Text\n\ndone {number}\n")
    turns = transcript(mounted, chat.id).split("\n---\n")[1:]
    assert len(turns) == 301
    for number, text in enumerate(turns):
        assert f"\nask {number}\n" in text
        assert text.endswith(f"```\n{output(number)}```\n\ndone {number}\n")


def test_readers_of_a_busy_session_only_ever_see_a_start_of_its_transcript(store, mount):
    def turn(number):
        return Turn(f"ask {number}", [Call("shell", "make", f"{number}\n" * 9000), Say("done")])

    chat = Chat("Busy", [turn(number) for number in range(30)], created=int(time.time() * 1000))
    store.add(chat)
    mounted = mount("-o", "content=all")
    file = mounted.session(chat.id) / "transcript.md"
    seen = {}

    def read_to_the_end():
        data = file.read_bytes()
        seen[zlib.crc32(data)] = len(data)
        return b"ask 99\n" in data

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(wait_for, read_to_the_end) for _ in range(3)]
        for number in range(30, 100):
            store.append(chat, turn(number))
            time.sleep(0.02)
        assert all(reader.result() for reader in readers)
    whole = transcript(mount("-o", "content=all"), chat.id).encode()
    wait_for(lambda: file.read_bytes() == whole)
    assert {zlib.crc32(whole[:length]) for length in seen.values()} == set(seen)


def test_more_files_than_the_kernel_is_left_to_hold_all_list_and_read(home, mount):
    builder, prompts = CursorTranscript(home), 130_000
    chat = builder.add(Chat("Long", list(HELLO)))
    builder.paths[chat].write_bytes(encode([line("user", text_block("Again"))]) * prompts)
    messages = mount().session(chat) / "messages"
    with (messages / "0001-user.md").open() as early:
        assert [len(set(os.listdir(messages))) for _ in range(2)] == [prompts] * 2
        assert early.read().endswith("Again\n")
    assert (messages / "0002-user.md").read_text().endswith("Again\n")
