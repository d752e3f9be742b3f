"""Writes the Cursor editor's rows one by one, for shapes that no neutral chat describes."""

from __future__ import annotations

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from builders.cursor_ide import CursorChunksBuilder, Json, iso, open_state, put
from builders.history import DEFAULT_TIME


def at(second: int) -> int:
    return DEFAULT_TIME + 1000 * second


def reply(text: Any, second: int | None = None, **members: Any) -> Json:
    """A bubble, with a time only where one is given."""
    time = {} if second is None else {"createdAt": iso(at(second))}
    return {"type": 2, "text": text, **time, **members}


def prompt(text: Any, second: int | None = None, **members: Any) -> Json:
    return reply(text, second, type=1, **members)


def call(name: str | None, **data: Any) -> Json:
    """A tool's bubble. Its objects become JSON in strings, as Cursor stores them."""
    for member in {"rawArgs", "params", "result", "error"} & data.keys():
        if isinstance(data[member], dict):
            data[member] = json.dumps(data[member])
    return reply("", toolFormerData={"name": name, "status": "completed", **data})


def headers(bubbles: dict[str, Json]) -> list[Json]:
    return [{"bubbleId": name, "type": bubble["type"]} for name, bubble in bubbles.items()]


class CursorRows(CursorChunksBuilder):
    """Each method is one commit."""

    def put(self, key: str | None, value: Any, table: str = "cursorDiskKV") -> None:
        with self.database:
            put(self.database, table, key, value)

    def run(self, sql: str, *parameters: Any) -> None:
        with self.database:
            self.database.execute(sql, parameters)

    def put_bubbles(self, chat_id: str, bubbles: dict[str, Any]) -> None:
        with self.database:
            for name, bubble in bubbles.items():
                put(self.database, "cursorDiskKV", f"bubbleId:{chat_id}:{name}", bubble)

    def put_composer(self, chat_id: str, listed: dict[str, Json], **members: Any) -> None:
        composer = {"createdAt": at(0), "fullConversationHeadersOnly": headers(listed), **members}
        self.put(f"composerData:{chat_id}", composer)

    def put_chat(self, chat_id: str, *bubbles: Json, **members: Any) -> None:
        """Two commits, of bubbles named b0, b1 and so on, and of their list."""
        named = {f"b{number}": bubble for number, bubble in enumerate(bubbles)}
        self.put_bubbles(chat_id, named)
        self.put_composer(chat_id, named, **members)

    def put_entry(self, chat_id: str, workspace: str, head: Json, archived: bool = False) -> None:
        columns = "composerId, workspaceId, isArchived, value"
        sql = f"INSERT OR REPLACE INTO composerHeaders ({columns}) VALUES (?, ?, ?, ?)"
        self.run(sql, chat_id, workspace, archived, json.dumps(head))

    def put_workspace(self, name: str, description: Json | None, items: Json) -> Path:
        storage = self.user / "workspaceStorage" / name
        with closing(open_state(storage / "state.vscdb")) as database, database:
            for key, value in items.items():
                put(database, "ItemTable", key, value)
        if description:
            (storage / "workspace.json").write_text(json.dumps(description))
        return storage
