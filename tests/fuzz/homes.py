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
from builders.cursor_transcript import CursorTranscript
from builders.formats import BUILDERS
from builders.gemini import GeminiBuilder
from builders.history import Builder, Call, Chat, File, Turn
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
    builder.logs[chat.id].compact("so far")
    builder.append(chat, Turn("go on"))


def codex(kind: type[CodexLegacy], home: Path) -> None:
    with closing(kind(home)) as builder:
        chat = add_seed(builder)
        builder.fork(chat, Chat(None, [Turn("fork")]), turns=1)
        builder.undo(chat, 1)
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
    "cursor-txt": cursor_plain,
    "gemini": gemini,
    "gemini-document": gemini_document,
}
