"""The chats of Cursor's command line and of ACP editors: store.db in each of its shapes."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from builders.cursor_cli import ChatStore, CursorCli, field, step_blob
from builders.history import Call, Chat, File, Say, Think, Turn, dumps
from cursor_reading import parts, sketch
from mounting import wait_for

REPLY = [Think("hm"), Call("shell", "make", "no rule", 2), Call("read", "a.c", "int"), Say("ok")]


@pytest.fixture
def store(home):
    """An unwritten chat "a" of /home/dev/shop, with no meta.json."""
    return ChatStore(CursorCli(home).folder("/home/dev/shop") / "a")


def said(store, *texts):
    """References to messages that alternate between the user and the assistant."""
    roles = ["user", "assistant"] * len(texts)
    return [store.put({"role": role, "content": text}) for role, text in zip(roles, texts)]


def test_messages_have_their_reasoning_results_and_images(home, mount):
    image = File("shot.png", "image/png", bytes(range(256)))
    chat = CursorCli(home).add(Chat(None, [Turn("Build it", REPLY, [image])]))
    mounted = mount()
    context, *conversation = sketch(mounted, chat)
    assert context[0] == "context" and context[1][0].startswith("injected: <user_info>")
    assert conversation == [
        ("user", ["Build it", "attachment: shot.png"]),
        ("assistant", ["reasoning: hm", "tool: Shell", "tool: Read", "ok"]),
    ]
    shell, read = parts(mounted, chat, "tool")
    assert (shell["exit_code"], read["input"], read["output"]) == (2, {"path": "a.c"}, "int")
    assert (mounted.session(chat) / "attachments/0001-shot.png").read_bytes() == image.data
    described = json.loads((mounted.session(chat) / "session.json").read_bytes())
    assert (described["title"], described["models"]) == ("Build it", ["composer-2"])
    assert f"--resume={chat}" in described["resume"]
    assert mounted.run("grep -r 'coding assistant' workspaces").returncode == 1


def test_a_result_names_its_failure_image_and_sub_agent(store, mount):
    def result(call_id, outcome, **more):
        block = {"type": "tool-result", "toolCallId": call_id, "result": call_id, **more}
        options = {"cursor": {"highLevelToolCallResult": outcome}}
        return store.put({"content": [block], "role": "tool", "providerOptions": options})

    calls = [{"type": "tool-call", "toolCallId": name, "toolName": name} for name in "AB"]
    image = {"type": "image", "data": "UE5H", "mimeType": "image/png"}
    messages = [
        store.put({"role": "assistant", "content": calls}),
        result("B", {"isError": True}),
        result("A", {"output": {"success": {"agentId": "kid"}}}, experimental_content=[image]),
    ]
    store.commit(field(1, *messages))
    ChatStore(store.path.parent.with_name("kid"), subagentInfo={"parentAgentId": "a"}).commit(b"")
    mounted = mount()
    first, second = parts(mounted, "a", "tool")
    assert (first["output"], first["subsession"], second["state"]) == ("A", "kid", "failed")
    assert [file.read_bytes() for file in mounted.session("a").glob("attachments/*")] == [b"PNG"]
    assert mounted.session("kid").parent.parent == mounted.session("a")


def test_a_call_that_waits_is_pending(home, mount):
    chat = CursorCli(home).add(Chat("t", [Turn("go", [Call("shell", "rm x", pending=True)])]))
    assert [tool["state"] for tool in parts(mount(), chat, "tool")] == ["pending"]


def test_turns_are_read_where_there_are_no_messages(store, mount):
    put = store.put
    steps = [put(step_blob(part)) for part in REPLY]
    refusal = field(2, field(7, field(1, "no")))
    novel = put(field(2, field(99, field(1, field(4, "unheard of")) + refusal)))
    turns = [
        field(1, field(1, put(field(1, "Build it"))) + field(2, *steps, novel)),
        field(2, field(1, put(field(1, "ls"))) + field(2, put(field(1, "a.c") + field(3, 1)))),
        field(1, field(1, put(field(18, put(b"a long prompt"))))),
    ]
    store.commit(field(8, *map(put, turns)) + field(9, "file:///c%3A/my%20shop"))
    mounted = mount()
    assert sketch(mounted, "a") == [
        ("user", ["Build it"]),
        ("assistant", ["reasoning: hm", "tool: Shell", "tool: Read", "ok", "tool: tool"]),
        ("user", ["tool: Shell"]),
        ("user", ["a long prompt"]),
    ]
    tools = parts(mounted, "a", "tool")
    assert [(*t["input"].values(), t["output"], t["exit_code"], t["state"]) for t in tools] == [
        ("make", "no rule", 2, "completed"),
        ("a.c", "int", None, "completed"),
        ("unheard of", "no", None, "failed"),
        ("ls", "a.c", 1, "completed"),
    ]
    assert mounted.sessions()[0]["directory"] == "c:/my shop"


def test_inputs_that_have_no_names_are_all_in_the_json(store, mount):
    call = store.put(field(2, field(99, field(1, field(4, "one", "two", "three")))))
    store.commit(field(8, store.put(field(1, field(2, call)))))
    [tool] = parts(mount(), "a", "tool")
    assert tool["input"] == {"text": "one", "text#2": "two", "text#3": "three"}


def test_history_before_each_summary_stays_in_order(store, mount):
    def archive(messages, text):
        options = {"cursor": {"isSummary": True}}
        summary = store.put({"role": "user", "content": f"[{text}]", "providerOptions": options})
        return summary, store.put(field(1, *messages) + field(2, text) + field(4, summary))

    [context] = said(store, "<user_info>\n</user_info>")
    summary, first = archive(said(store, "yes", "one"), "So far")
    summary, second = archive([summary, *said(store, "yes", "two")], "Since")
    messages = field(1, context, summary, *said(store, "yes", "three"))
    store.commit(messages + field(11, second) + field(13, first, second))
    assert [(role, *texts) for role, texts in sketch(mount(), "a")] == [
        ("context", "injected: <user_info>\n</user_info>"),
        ("user", "yes"),
        ("assistant", "one"),
        ("compaction", "So far"),
        ("user", "yes"),
        ("assistant", "two"),
        ("compaction", "Since"),
        ("user", "yes"),
        ("assistant", "three"),
    ]


def test_damaged_blobs_are_skipped_and_the_rest_is_read(store, mount):
    first, last = said(store, "first", "last")
    damaged = [bytes(32), b"short", store.put(b"{torn"), store.put({"role": 7})]
    store.commit(field(1, first, *damaged, last) + field(13, store.put(b"\x0a\xff")))
    mounted = mount()
    assert [part["text"] for part in parts(mounted, "a", "text")] == ["first", "last"]
    assert len(parts(mounted, "a", "skipped")) == 5


def test_a_damaged_database_is_named_and_the_others_are_served(home, store, mount):
    good = CursorCli(home).add(Chat("Good", [Turn("hi")]))
    store.commit(b"\xff\xff")
    junk = store.path.parent.with_name("junk") / "store.db"
    junk.parent.mkdir()
    junk.write_bytes(b"not a database" * 100)
    mounted = mount()
    assert [session["id"] for session in mounted.sessions()] == [good]
    problems = "\n".join(mounted.status()["problems"])
    assert "/a/store.db" in problems and "/junk/store.db" in problems


def test_acp_sessions_and_plain_metadata_are_read(home, mount):
    store = ChatStore(home / ".config/cursor/acp-sessions/a")
    store.commit(field(1, *said(store, "hi")))
    store.path.with_name("meta.json").write_text('\ufeff{"cwd": "/srv/x", "title": "From Zed"}')
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("UPDATE meta SET value = ?", [dumps(store.meta)])
    mounted = mount()
    assert [(s["title"], s["directory"]) for s in mounted.sessions()] == [("From Zed", "/srv/x")]
    assert sketch(mounted, "a") == [("user", ["hi"])]


def test_the_folders_hash_leads_to_a_known_directory(home, store, mount):
    CursorCli(home).add(Chat("Known", directory="/home/dev/shop"))
    store.commit(field(1, *said(store, "hi")))
    assert {session["directory"] for session in mount().sessions()} == {"/home/dev/shop"}


@pytest.mark.parametrize("level", range(5))
def test_commits_that_are_only_in_the_log_show(store, mount, level):
    store.commit(field(1, *said(store, "hi")))
    with closing(sqlite3.connect(store.path)) as agent:
        agent.execute("SELECT * FROM meta").fetchall()  # while it is open, nothing checkpoints
        mounted = mount("--source", [store.path, *store.path.parents][level])
        assert sketch(mounted, "a") == [("user", ["hi"])]
        store.commit(field(1, *said(store, "hi", "hello")))
        wait_for(lambda: sketch(mounted, "a")[1:] == [("assistant", ["hello"])])


def test_a_blob_edited_in_place_is_read_afresh(store, mount):
    store.commit(field(1, *said(store, "hi", "secret")))
    mounted = mount()
    assert sketch(mounted, "a")[1] == ("assistant", ["secret"])
    with closing(sqlite3.connect(store.path)) as database, database:
        edit = "UPDATE blobs SET data = replace(data, ?1, 'XXXXXX') WHERE instr(data, ?1)"
        database.execute(edit, [b"secret"])
    wait_for(lambda: sketch(mounted, "a")[1] == ("assistant", ["XXXXXX"]))


def open_files(mounted):
    return [os.readlink(link) for link in Path(f"/proc/{mounted.process.pid}/fd").iterdir()]


def test_reading_changes_nothing_and_leaves_nothing_open(home, mount):
    def digests():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in home.rglob("*.db")}

    builder = CursorCli(home)
    for number in range(20):
        builder.add(Chat(f"Chat {number}", [Turn("hi", [Say("hello")])]))
    for side_file in home.rglob("meta.json"):
        side_file.unlink()  # so that times come from the files
    before = digests()
    mounted = mount()
    listed = mounted.sessions()
    assert mounted.run("grep -rl hello workspaces | wc -l").stdout.strip() == "60"
    late = builder.add(Chat("Late"))
    wait_for(lambda: mounted.session(late))
    wait_for(lambda: not any("store.db" in path for path in open_files(mounted)))
    assert [session for session in mounted.sessions() if session["id"] != late] == listed
    assert before.items() < digests().items()
