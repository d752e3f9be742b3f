"""The stores that fuzzing starts from. They are small, since each run reads a whole one."""

import struct
from collections.abc import Callable
from contextlib import closing
from functools import partial
from json import dumps
from pathlib import Path

from builders.claude import ClaudeBuilder
from builders.codex import Codex, CodexLegacy
from builders.cursor_cli import Conversation, CursorCli, field
from builders.cursor_ide import rich_text
from builders.cursor_rows import CursorRows, call, prompt, reply
from builders.cursor_transcript import CursorTranscript
from builders.formats import BUILDERS
from builders.gemini import GeminiBuilder
from builders.history import DEFAULT_TIME, Builder, Call, Chat, File, Turn
from builders.opencode import OpenCode1, OpenCode2
from editing import worked

PLAIN_TRANSCRIPT = """user:
<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>
<user_query>
ask
</user_query>

assistant:
[Thinking] a thought
  goes on
looking
[Tool call] Write
  path: a.txt
  contents: one
two

[Tool result] Write
  done
answer
```yaml
user:
  name: dev
```

user:
more
"""


def add_seed(builder: Builder) -> Chat:
    turns = [worked(builder, "café"), Turn("more")]
    if "tools" not in builder.lacks:
        turns[1].reply = [Call("edit", "/home/dev/shop/a.c", "no", exit_code=1)]
    if "files" not in builder.lacks:
        turns[1].files = [File("a.png", "image/png", b"\x89PNG")]
    children = [] if "children" in builder.lacks else [Chat("Helper", [Turn("help")])]
    chat = Chat("Seed", turns, children=children)
    builder.add(chat)
    return chat


def usual(kind: type[Builder], home: Path) -> None:
    with closing(kind(home)) as builder:
        add_seed(builder)


def claude(home: Path) -> None:
    builder = ClaudeBuilder(home)
    chat = add_seed(builder)
    log = builder.logs[chat.id]
    saved = log.path.with_suffix("") / "tool-results/a.txt"
    saved.parent.mkdir()
    saved.write_text("all of it")
    log.assistant({"type": "tool_use", "id": "a", "name": "Bash", "input": {}})
    result = log.result("a", f"<persisted-output>\nFull output saved to: {saved}\n")
    log.compact("so far")
    log.pending[-2]["compactMetadata"]["preservedMessages"] = {"uuids": [result]}
    builder.append(chat, Turn("go on"))
    (builder.root / "sessions").mkdir()
    (builder.root / "sessions/0.json").write_text(dumps({"pid": 0, "sessionId": chat.id}))


def codex(kind: type[CodexLegacy], home: Path) -> None:
    with closing(kind(home)) as builder:
        chat = add_seed(builder)
        builder.fork(chat, Chat(None, [Turn("fork")]), turns=1)
        builder.undo(chat, 1)
        builder.write(chat, "response_item", {"type": "function_call", "call_id": "a"})
        item = {"type": "SubAgentActivity", "id": "a", "kind": "started", "agent_thread_id": "b"}
        builder.write(chat, "event_msg", {"type": "item_completed", "item": item})
        builder.compact(chat, "so far")


def codex_compressed(home: Path) -> None:
    """One frame is a raw block with no checksum, so that a change to it still unpacks."""
    with closing(CodexLegacy(home)) as builder:
        chat = add_seed(builder)
        builder.compress(chat.children[0])
        text = builder.path(chat).read_bytes()
        header = struct.pack("<IBBI", 0xFD2FB528, 0, 0x50, len(text) << 3 | 1)[:-1]
        builder.compress(chat).write_bytes(header + text)


def cursor_cli(reshape: Callable[[Conversation], bytes], home: Path) -> None:
    builder = CursorCli(home)
    conversation = builder.conversations[add_seed(builder).id]
    conversation.store.commit(reshape(conversation) + field(9, "file:///home/dev/shop"))


def with_archive(conversation: Conversation) -> bytes:
    put, messages = conversation.store.put, conversation.messages
    summary = put({"role": "user", "content": "so far"})
    archive = put(field(1, *messages[2:6]) + field(2, "so far") + field(4, summary))
    pending = dumps({"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "a"}]})
    return field(1, *messages[:2], summary, *messages[6:]) + field(4, pending) + field(13, archive)


def with_only_turns(conversation: Conversation) -> bytes:
    put = conversation.store.put
    shell = field(1, put(field(1, "ls"))) + field(2, put(field(1, "a.c") + field(3, 1)))
    return field(8, *conversation.turns, put(field(2, shell)))


def cursor_oddities(home: Path) -> None:
    said = dumps({"content": [{"type": "text", "text": "a"}, {"type": "image", "data": "AA=="}]})
    diff = {"precomputedDiff": {"lines": [{"type": "added", "content": "a"}]}, "isPruned": True}
    with closing(CursorRows(home)) as builder:
        builder.put_chat(
            "seed",
            prompt("", 1, richText=rich_text("ask"), images=[{"data": {"0": 137}, "uuid": "a"}]),
            call("mcp", rawArgs={"a": "b"}, params={"c": "d"}, result={"result": said}),
            call(None, tool=7, error={"modelVisibleErrorMessage": "no"}, additionalData=diff),
            reply("answer", 2, codeBlocks=[{"content": "code"}], errorDetails={"message": "no"}),
            reply("", 3, conversationSummary={"summary": "so far"}),
            status="generating",
        )
        builder.put_bubbles("seed", {"late": reply("not yet listed", 4)})
        pane = {"workbench.panel.aichat.view.seed": {"collapsed": False, "isHidden": False}}
        place = {"folder": "vscode-remote://ssh-remote%2B7b7d/home/dev/shop"}
        builder.put_workspace("a", place, {"workbench.panel.composerChatViewPane.a": pane})


def opencode_imported(home: Path) -> None:
    """Version 2 has the session of version 1 too, and one row of each rare kind."""
    with closing(OpenCode1(home)) as old:
        chat = add_seed(old)
        undone = Chat(None, [Turn("undone")])
        old.add(undone)
        [(message,)] = old.execute("SELECT id FROM message WHERE session_id = ?", undone.id)
        old.execute("DROP TABLE session_message")
        undo = dumps({"messageID": message, "partID": "prt_z"})
        old.execute("UPDATE session SET revert = ? WHERE id = ?", undo, undone.id)
    with closing(OpenCode2(home)) as new:
        new.add(chat := Chat(None, [Turn("ask")], id=chat.id))
        (new.data / "tool-output").mkdir()
        (new.data / "tool-output/a").write_text("all of it")
        cut = {"type": "text", "text": "[showing lines 1-2; full output saved to /tool-output/a]"}
        content = [cut, {"type": "file", "uri": "media:ab"}]
        state = {"status": "completed", "content": content, "metadata": {"truncated": True}}
        with new.transaction():
            tool = {"type": "tool", "name": "shell", "state": state}
            message = new.put_message(chat, "assistant", {"content": [tool], "finish": "stop"})
            new.put_message(chat, "shell", {"command": "ls", "output": {"truncated": True}})
            new.put_message(chat, "synthetic", {"text": "a reminder that nobody typed"})
            new.put_message(chat, "compaction", {"summary": "so far", "status": "completed"})
            new.put_message(chat, "idle", {"outcome": "failed", "error": {"message": "no"}})
        new.execute("INSERT INTO blob VALUES ('ab', 'image/png', 3, x'504e47', 1)")
        new.execute("INSERT INTO blob_ref VALUES (?, ?, 'ab', 1)", chat.id, message)
        progress = ['{"phase":"completed"}', DEFAULT_TIME, DEFAULT_TIME]
        new.execute("INSERT INTO kv VALUES ('migration.v1-v2', ?, ?, ?)", *progress)


def cursor_plain(home: Path) -> None:
    folder = CursorTranscript(home).folder("/home/dev/shop")
    folder.mkdir(parents=True)
    (folder / "seed.txt").write_text(PLAIN_TRANSCRIPT)


def gemini(home: Path) -> None:
    builder = GeminiBuilder(home)
    log = builder.logs[add_seed(builder).id]
    old = list(log.messages)
    log.message("user", "<state_snapshot>so far</state_snapshot>")
    copy = log.message("user", log.messages[old[0]]["content"])
    update = {"id": copy["id"], "content": "changed"}
    log.pending += [{"$patch": {"removeIds": old, "updates": [update]}}, {"$rewindTo": copy["id"]}]
    log.flush()


def gemini_document(home: Path) -> None:
    builder = GeminiBuilder(home)
    log = builder.logs[add_seed(builder).id]
    document = log.header | {"messages": list(log.messages.values())}
    log.path.with_suffix(".json").write_text(dumps(document, indent=1))
    log.path.unlink()


HOMES: dict[str, Callable[[Path], None]] = {
    **{name: partial(usual, kind) for name, kind in BUILDERS.items()},
    "claude": claude,
    "codex": partial(codex, Codex),
    "codex-legacy": partial(codex, CodexLegacy),
    "codex-zst": codex_compressed,
    "cursor-cli": partial(cursor_cli, with_archive),
    "cursor-cli-turns": partial(cursor_cli, with_only_turns),
    "cursor-oddities": cursor_oddities,
    "cursor-txt": cursor_plain,
    "gemini": gemini,
    "gemini-document": gemini_document,
    "opencode-imported": opencode_imported,
}
