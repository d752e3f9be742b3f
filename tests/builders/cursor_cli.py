"""The chats of Cursor's command line: a content-addressed store.db for each."""

from __future__ import annotations

import hashlib
import itertools
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

from builders.cursor_messages import tool_of, wrap_prompt
from builders.history import Builder, Call, Chat, Part, Say, Think, Turn, dumps, steps

MODEL = {"cursor": {"modelName": "composer-2"}}


def varint(number: int) -> bytes:
    low = number & 0x7F
    return bytes([low | 0x80]) + varint(number >> 7) if number > low else bytes([low])


def field(number: int, *values: bytes | str | int) -> bytes:
    """A protobuf field, once for each value."""
    out = []
    for value in values:
        if isinstance(value, int):
            out.append(varint(number << 3) + varint(value))
        else:
            data = value.encode(errors="replace") if isinstance(value, str) else value
            out.append(varint(number << 3 | 2) + varint(len(data)) + data)
    return b"".join(out)


class ChatStore:
    """One store.db. Blobs wait in memory until commit() names a root."""

    def __init__(self, folder: Path, **meta: Any) -> None:
        self.path = folder / "store.db"
        self.meta = {"agentId": folder.name, "name": "New Agent", "mode": "default", **meta}
        self.blobs: dict[str, bytes] = {}

    def put(self, blob: bytes | dict[str, Any]) -> bytes:
        """Returns the reference to the blob."""
        data = blob if isinstance(blob, bytes) else dumps(blob).encode()
        digest = hashlib.sha256(data).digest()
        self.blobs[digest.hex()] = data
        return digest

    def commit(self, root: bytes) -> None:
        self.meta["latestRootBlobId"] = self.put(root).hex()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(
                "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                "PRAGMA user_version = 1;"
                "CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY, data BLOB);"
                "CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT);"
            )
            database.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", self.blobs.items())
            meta = dumps(self.meta).encode().hex()
            database.execute("REPLACE INTO meta VALUES ('0', ?)", [meta])
            database.commit()
        self.blobs.clear()


def result_message(call: Call, call_id: str) -> dict[str, Any]:
    text = call.output
    if call.kind == "shell":
        text = f"Exit code: {call.exit_code}\n\nCommand output:\n\n```\n{text}\n```"
    block = {"type": "tool-result", "toolCallId": call_id, "toolName": tool_of(call)[0]}
    outcome = {"output": {"success": {"content": call.output}}, "isError": False}
    return {
        "role": "tool",
        "content": [
            {**block, "result": text, "experimental_content": [{"type": "text", "text": text}]}
        ],
        "id": call_id,
        "providerOptions": {"cursor": {"highLevelToolCallResult": outcome}},
    }


def content_block(part: Part, call_id: str) -> dict[str, Any]:
    if isinstance(part, Say):
        return {"type": "text", "text": part.text}
    if isinstance(part, Think):
        return {"type": "reasoning", "text": part.text, "providerOptions": MODEL, "signature": "x"}
    name, arguments = tool_of(part)
    return {"type": "tool-call", "toolCallId": call_id, "toolName": name, "args": arguments}


def step_blob(part: Part) -> bytes:
    """The second copy of a part, from which Cursor draws the screen."""
    if not isinstance(part, Call):
        return field(1 if isinstance(part, Say) else 3, field(1, part.text))
    if part.kind == "shell":
        result = field(2 if part.exit_code else 1, field(3, part.exit_code) + field(5, part.output))
    else:
        result = field(1, field(1, part.output))
    call = field(1, field(1, part.subject)) + (b"" if part.pending else field(2, result))
    return field(2, field({"shell": 1, "read": 8, "edit": 12}[part.kind], call))


class Conversation:
    """A chat's store, with the lists from which each new root is made."""

    def __init__(self, store: ChatStore, chat: Chat) -> None:
        self.store = store
        self.chat = chat
        self.clock = chat.created
        self.calls = itertools.count()
        self.turns: list[bytes] = []
        self.pending: list[bytes] = []
        context = f"<user_info>\nOS Version: linux\nWorkspace Path: {chat.directory}\n</user_info>"
        self.messages = [
            store.put({"role": "system", "content": "You are a coding assistant."}),
            store.put({"role": "user", "content": context}),
        ]

    def add_turn(self, turn: Turn) -> None:
        put = self.store.put
        self.messages += map(put, self.pending)
        self.pending = []
        content: list[Any] = [{"type": "text", "text": wrap_prompt(turn.prompt, self.clock)}]
        for file in turn.files:
            image = {"__type": "Uint8Array", "hex": file.data.hex()}
            content.append(
                {"type": "image", "image": image, "mimeType": file.mime, "filename": file.name}
            )
        self.add_message({"role": "user", "content": content})
        for step in steps(turn.reply):
            self.add_step(step)
        shown = [put(step_blob(part)) for part in turn.reply]
        self.turns.append(put(field(1, field(1, put(field(1, turn.prompt))) + field(2, *shown))))

    def add_step(self, step: list[Part]) -> None:
        parts = [(part, f"tool_{next(self.calls)}") for part in step]
        message = {"role": "assistant", "content": [content_block(*pair) for pair in parts]}
        calls = [(part, call_id) for part, call_id in parts if isinstance(part, Call)]
        if calls and all(call.pending for call, _ in calls):
            self.pending.append(dumps(message).encode())
            return
        self.add_message(message)
        for call, call_id in calls:
            if not call.pending:
                self.add_message(result_message(call, call_id))

    def add_message(self, message: dict[str, Any]) -> None:
        self.messages.append(self.store.put(message))
        self.clock += 1000

    def save(self) -> None:
        root = field(1, *self.messages) + field(4, *self.pending) + field(8, *self.turns)
        self.store.commit(root)
        side = {"schemaVersion": 1, "cwd": self.chat.directory, "title": self.chat.title}
        times = {"createdAtMs": self.chat.created, "updatedAtMs": self.clock}
        draft = self.store.path.with_name("meta.json.tmp")
        draft.write_bytes(dumps({**side, **times}).encode())
        draft.replace(draft.with_suffix(""))


class CursorCli(Builder):
    agent = "cursor"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.numbers = itertools.count()
        self.conversations: dict[str | None, Conversation] = {}

    def folder(self, directory: str) -> Path:
        """Where the chats of a working directory go."""
        return self.home / ".cursor/chats" / hashlib.md5(directory.encode()).hexdigest()

    def add(self, chat: Chat) -> str:
        return self.create(chat)

    def append(self, chat: Chat, turn: Turn) -> None:
        self.conversations[chat.id].add_turn(turn)
        self.conversations[chat.id].save()
        chat.turns.append(turn)

    def create(self, chat: Chat, **meta: Any) -> str:
        chat.id = chat.id or str(uuid.uuid5(uuid.NAMESPACE_OID, f"cursor-cli {next(self.numbers)}"))
        store = ChatStore(
            self.folder(chat.directory) / chat.id,
            name=chat.title or "New Agent",
            createdAt=chat.created,
            **meta,
        )
        conversation = self.conversations[chat.id] = Conversation(store, chat)
        for turn in chat.turns:
            conversation.add_turn(turn)
        conversation.save()
        for child in chat.children:
            self.create(child, subagentInfo={"parentAgentId": chat.id})
        return chat.id
