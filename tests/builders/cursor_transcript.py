"""Cursor's agent-transcripts, in the current layout."""

from __future__ import annotations

import itertools
import json
import os
import uuid
from pathlib import Path
from typing import Any

from builders.cursor_messages import slug, tool_of, wrap_prompt
from builders.history import Builder, Call, Chat, Part, Say, Think, Turn, dumps, steps


def line(role: str, *blocks: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "message": {"content": list(blocks)}}


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def encode(records: list[dict[str, Any]]) -> bytes:
    return "".join(f"{dumps(record)}\n" for record in records).encode()


def reply_line(step: list[Part]) -> dict[str, Any]:
    texts = [part.text for part in step if isinstance(part, Say)]
    if any(isinstance(part, Think) for part in step):
        texts.append("[REDACTED]")
    blocks = [text_block("\n\n".join(texts))] if texts else []
    for name, arguments in (tool_of(part) for part in step if isinstance(part, Call)):
        blocks.append({"type": "tool_use", "name": name, "input": arguments})
    return line("assistant", *blocks)


class CursorTranscript(Builder):
    agent = "cursor"
    lacks = frozenset(
        {"titles", "reasoning", "tool_output", "exit_codes", "pending", "files", "grandchildren"}
    )

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.numbers = itertools.count()
        self.paths: dict[str | None, Path] = {}
        self.clocks: dict[str | None, int] = {}

    def folder(self, directory: str) -> Path:
        """Where the transcripts of a working directory go."""
        return self.home / ".cursor/projects" / slug(directory) / "agent-transcripts"

    def add(self, chat: Chat) -> str:
        chat.id = chat.id or self.new_id()
        folder = self.folder(chat.directory) / chat.id
        self.create(chat, folder, folder / "subagents")
        trust = {"trustedAt": "2026-03-01T12:00:00.000Z", "workspacePath": chat.directory}
        marker = folder.parent.parent / ".workspace-trusted"
        if not marker.exists():
            marker.write_text(json.dumps(trust, indent=2))
        return chat.id

    def append(self, chat: Chat, turn: Turn) -> None:
        self.write(chat, [turn])
        chat.turns.append(turn)

    def new_id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"cursor-transcript {next(self.numbers)}"))

    def create(self, chat: Chat, folder: Path, subagents: Path) -> None:
        chat.id = chat.id or self.new_id()
        folder.mkdir(parents=True, exist_ok=True)
        self.paths[chat.id] = folder / f"{chat.id}.jsonl"
        self.clocks[chat.id] = chat.created
        self.write(chat, chat.turns)
        for child in chat.children:
            self.create(child, subagents, subagents)

    def write(self, chat: Chat, turns: list[Turn]) -> None:
        records = []
        for turn in turns:
            replies = [reply_line(step) for step in steps(turn.reply)]
            records.append(line("user", text_block(wrap_prompt(turn.prompt, self.clocks[chat.id]))))
            records += [*replies, {"type": "turn_ended", "status": "success"}]
            self.clocks[chat.id] += 1000 * (1 + len(replies))
        with self.paths[chat.id].open("ab") as file:
            file.write(encode(records))
        # The file's own time is the only record of when the chat was last active.
        os.utime(self.paths[chat.id], ns=(self.clocks[chat.id] * 1_000_000,) * 2)
