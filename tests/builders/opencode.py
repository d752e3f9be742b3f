"""OpenCode: version 1 as a database or a JSON tree, and version 2."""

from __future__ import annotations

import base64
import hashlib
import json
import sqlite3
from abc import abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from builders import opencode_schema
from builders.history import Builder, Call, Chat, Part, Say, Think, Turn, dumps, steps

Json = dict[str, Any]

DATA = ".local/share/opencode"
CREDENTIAL = "sk-never-to-be-shown"
MODEL = "model-large"
TOKENS = {"input": 120, "output": 30, "reasoning": 0, "cache": {"read": 900, "write": 0}}
SNAPSHOT = "5e" * 20


def project_id(directory: str) -> str:
    return hashlib.sha1(directory.encode()).hexdigest()


def is_pending(parts: list[Part]) -> bool:
    return any(isinstance(part, Call) and part.pending for part in parts)


def finish(step: list[Part]) -> str:
    return "tool-calls" if isinstance(step[-1], Call) else "stop"


def tool_input(call: Call, path_field: str) -> Json:
    if call.kind == "shell":
        return {"command": call.subject}
    edit = {"oldString": "before", "newString": "after"} if call.kind == "edit" else {}
    return {path_field: call.subject, **edit}


class OpenCode(Builder):
    agent = "opencode"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.data = home / DATA
        self.clocks: dict[str | None, int] = {}
        self.count = 0

    def new_id(self, prefix: str, time: int) -> str:
        """Ids of one millisecond sort in the order they were made."""
        self.count += 1
        salt = hashlib.sha1(f"{type(self).__name__}{self.count}".encode()).hexdigest()[:6]
        return f"{prefix}_{time * 4096 % 2**48:012x}{self.count:08x}{salt}"

    def tick(self, chat: Chat) -> int:
        self.clocks[chat.id] += 1000
        return self.clocks[chat.id]

    def add(self, chat: Chat) -> str:
        with self.transaction():
            return self.add_family(chat, None)

    def add_family(self, chat: Chat, parent: str | None) -> str:
        chat.id = chat.id or self.new_id("ses", -chat.created)
        self.clocks[chat.id] = chat.created
        self.put_session(chat, parent)
        for turn in chat.turns:
            self.put_turn(chat, turn)
        self.touch(chat)
        for child in chat.children:
            self.add_family(child, chat.id)
        return chat.id

    def append(self, chat: Chat, turn: Turn) -> None:
        with self.transaction():
            self.put_turn(chat, turn)
            chat.turns.append(turn)
            self.touch(chat)

    def transaction(self) -> AbstractContextManager[Any]:
        return nullcontext()

    @abstractmethod
    def put_session(self, chat: Chat, parent: str | None) -> None:
        """Stores the session and its project, with no messages."""

    @abstractmethod
    def put_turn(self, chat: Chat, turn: Turn) -> None:
        """Stores the messages of one turn."""

    @abstractmethod
    def touch(self, chat: Chat) -> None:
        """Brings the session's own record up to date with its messages."""


class Version1(OpenCode):
    """The messages and parts that the database and the tree share."""

    @abstractmethod
    def put_message(self, chat: Chat, info: Json, parts: list[Json]) -> str:
        """Stores a message that has no ids yet, and returns its id."""

    @staticmethod
    def title(chat: Chat) -> str:
        return "New session - 2026-03-01T12:00:00.000Z" if chat.title is None else chat.title

    def put_turn(self, chat: Chat, turn: Turn) -> None:
        files = [
            {
                "type": "file",
                "mime": file.mime,
                "filename": file.name,
                "url": f"data:{file.mime};base64,{base64.b64encode(file.data).decode()}",
            }
            for file in turn.files
        ]
        info = {
            "role": "user",
            "time": {"created": self.tick(chat)},
            "agent": "build",
            "model": {"providerID": "provider", "modelID": MODEL},
            "summary": {"diffs": []},
        }
        prompt = self.put_message(chat, info, [{"type": "text", "text": turn.prompt}, *files])
        for step in steps(turn.reply):
            self.put_step(chat, prompt, step)

    def put_step(self, chat: Chat, prompt: str, step: list[Part]) -> None:
        time = self.tick(chat)
        info: Json = {
            "parentID": prompt,
            "role": "assistant",
            "mode": "build",
            "agent": "build",
            "path": {"cwd": chat.directory, "root": chat.directory},
            "cost": 0,
            "tokens": TOKENS,
            "modelID": MODEL,
            "providerID": "provider",
            "time": {"created": time},
        }
        parts: list[Json] = [{"type": "step-start", "snapshot": SNAPSHOT}]
        parts += [self.part(part, time) for part in step]
        if not is_pending(step):
            info["time"]["completed"] = time
            info["finish"] = finish(step)
            parts.append({"type": "step-finish", "reason": finish(step), "tokens": TOKENS})
        self.put_message(chat, info, parts)

    def part(self, part: Part, time: int) -> Json:
        span = {"start": time, "end": time}
        if isinstance(part, Say):
            return {"type": "text", "text": part.text, "time": span}
        if isinstance(part, Think):
            signed = {"anthropic": {"signature": "c2lnbmF0dXJl" * 8}}
            return {"type": "reasoning", "text": part.text, "time": span, "metadata": signed}
        state: Json = {"status": "running", "input": tool_input(part, "filePath")}
        if part.pending:
            state["time"] = {"start": time}
        else:
            copy: Json = {"preview": part.output[:2000]}
            if part.kind == "shell":
                copy = {"output": part.output[-30000:], "exit": part.exit_code}
            state.update(status="completed", output=part.output, title=part.subject, time=span)
            state["metadata"] = {**copy, "truncated": False}
        name = "bash" if part.kind == "shell" else part.kind
        return {"type": "tool", "tool": name, "callID": self.new_id("call", time), "state": state}


class Database(OpenCode):
    schema: str
    session_table = "session"
    directory_table: str | None = None
    has_events = True

    def __init__(self, home: Path, name: str | Path = "opencode.db") -> None:
        super().__init__(home)
        self.path = self.data / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, check_same_thread=False)
        self.db.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
            f"BEGIN; {self.schema}"
            f"INSERT OR IGNORE INTO credential VALUES ('key', 'API', '{CREDENTIAL}', 0, 0); COMMIT"
        )
        # Apart from the ids of any earlier builder of this database.
        self.count = self.db.execute("PRAGMA page_count").fetchone()[0] * 1000
        self.sequences: dict[str | None, int] = {}

    def close(self) -> None:
        self.db.close()

    def reopen(self) -> None:
        self.db = sqlite3.connect(self.path, check_same_thread=False)

    def transaction(self) -> AbstractContextManager[Any]:
        return self.db

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        """One statement in a transaction of its own, as another program might run it."""
        with self.db:
            return self.db.execute(sql, parameters).fetchall()

    def insert(self, table: str, verb: str = "INSERT", /, **row: Any) -> None:
        marks = ", ".join("?" * len(row))
        self.db.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])

    def next_sequence(self, chat: Chat) -> int:
        self.sequences[chat.id] = self.sequences.get(chat.id, 0) + 1
        return self.sequences[chat.id]

    def put_session_row(self, chat: Chat, parent: str | None, title: str | None) -> None:
        project = project_id(chat.directory)
        times = {"time_created": chat.created, "time_updated": chat.created}
        place = {"worktree": chat.directory, "vcs": "git", "sandboxes": "[]"}
        self.insert("project", "INSERT OR IGNORE", id=project, **place, **times)
        if self.directory_table:
            clone = {"project_id": project, "directory": chat.directory, "time_created": 0}
            self.insert(self.directory_table, "INSERT OR IGNORE", **clone)
        # A lone surrogate cannot be bound as text.
        stored = title and title.encode(errors="replace").decode()
        names = {"slug": "calm-river", "directory": chat.directory, "title": stored, "version": "0"}
        self.insert(
            self.session_table, id=chat.id, project_id=project, parent_id=parent, **names, **times
        )
        if self.has_events:
            self.insert("event_sequence", "INSERT OR IGNORE", aggregate_id=chat.id, seq=0)

    def touch(self, chat: Chat) -> None:
        self.db.execute(
            f"UPDATE {self.session_table} SET time_updated = ? WHERE id = ?",
            (self.clocks[chat.id], chat.id),
        )
        if self.has_events:
            self.db.execute(
                "UPDATE event_sequence SET seq = ? WHERE aggregate_id = ?",
                (self.sequences.get(chat.id, 0), chat.id),
            )


class OpenCode1(Version1, Database):
    schema = opencode_schema.V1
    directory_table: str | None = "project_directory"

    def put_session(self, chat: Chat, parent: str | None) -> None:
        self.put_session_row(chat, parent, self.title(chat))
        self.put_event(chat, "session.created.1", "info", dumps({"title": self.title(chat)}))

    def put_message(self, chat: Chat, info: Json, parts: list[Json]) -> str:
        time = info["time"]["created"]
        message = self.new_id("msg", time)
        row = {"session_id": chat.id, "time_created": time, "time_updated": time}
        self.insert("message", id=message, data=dumps(info), **row)
        self.put_event(chat, "message.updated.1", "info", dumps({"id": message, **info}))
        for part in parts:
            part_id, data = self.new_id("prt", time), dumps(part)
            self.insert("part", id=part_id, message_id=message, data=data, **row)
            ids = f'{{"id":"{part_id}","messageID":"{message}",'
            if part["type"] == "tool":
                started = {"status": "running", "input": part["state"].get("input")}
                started_data = dumps({**part, "state": started})
                self.put_event(chat, "message.part.updated.1", "part", ids + started_data[1:])
            self.put_event(chat, "message.part.updated.1", "part", ids + data[1:])
        return message

    def put_event(self, chat: Chat, kind: str, field: str, copy: str) -> None:
        """Version 1 keeps a whole copy of a message or part for each time it wrote one."""
        if self.has_events:
            sequence = self.next_sequence(chat)
            data = f'{{"sessionID":{json.dumps(chat.id)},"{field}":{copy}}}'
            event = f"evt_{chat.id}_{sequence}"
            self.insert("event", id=event, aggregate_id=chat.id, seq=sequence, type=kind, data=data)


class OpenCodeEarly1(OpenCode1):
    schema = opencode_schema.EARLY_V1
    directory_table = None
    has_events = False


class OpenCode2(Database):
    schema = opencode_schema.V2
    session_table = "session_v2"
    directory_table: str | None = "worktree"

    def put_session(self, chat: Chat, parent: str | None) -> None:
        self.put_session_row(chat, parent, chat.title)

    def put_message(self, chat: Chat, kind: str, data: Json) -> str:
        """`data` gets its time here. An unfinished one brings a `time` of its own."""
        time = self.tick(chat)
        message = self.new_id("msg", time)
        ended = {"streamed": time, "completed": time} if kind == "assistant" else {}
        data = {**data, "time": {"created": time, **data.get("time", ended)}}
        self.next_sequence(chat)  # the client's numbers have gaps
        row = {"seq": self.next_sequence(chat), "time_created": time, "time_updated": time}
        self.insert(
            "session_message", id=message, session_id=chat.id, type=kind, data=dumps(data), **row
        )
        return message

    def put_turn(self, chat: Chat, turn: Turn) -> None:
        files = [
            {
                "data": base64.b64encode(file.data).decode(),
                "mime": file.mime,
                "source": {"type": "inline"},
                "name": file.name,
            }
            for file in turn.files
        ]
        self.put_message(chat, "user", {"text": turn.prompt, "files": files})
        for step in steps(turn.reply):
            self.put_step(chat, step)
        if not is_pending(turn.reply):
            self.put_message(chat, "idle", {"outcome": "succeeded"})

    def put_step(self, chat: Chat, step: list[Part]) -> None:
        time = self.clocks[chat.id] + 1000
        data: Json = {
            "agent": "build",
            "model": {"id": MODEL, "providerID": "provider", "variant": "default"},
            "content": [self.item(part, time) for part in step],
            "snapshot": {"start": SNAPSHOT},
        }
        if is_pending(step):
            data["time"] = {"streamed": time}
        else:
            data.update(finish=finish(step), cost=0, tokens=TOKENS)
        self.put_message(chat, "assistant", data)

    def item(self, part: Part, time: int) -> Json:
        span = {"created": time, "completed": time}
        if isinstance(part, Say):
            return {"type": "text", "text": part.text}
        if isinstance(part, Think):
            signed = {"signature": "c2lnbmF0dXJl" * 8}
            return {"type": "reasoning", "text": part.text, "native": signed, "time": span}
        state: Json = {"status": "running", "input": tool_input(part, "path"), "metadata": {}}
        if not part.pending:
            ended = {"exit": part.exit_code} if part.kind == "shell" else {}
            state.update(status="completed", content=[{"type": "text", "text": part.output}])
            state["metadata"] = {"truncated": False, **ended}
        call = self.new_id("call", time)
        return {"type": "tool", "id": call, "name": part.kind, "state": state, "time": span}

    def touch(self, chat: Chat) -> None:
        super().touch(chat)
        is_running = chat.turns and is_pending(chat.turns[-1].reply)
        self.db.execute(
            f"UPDATE {self.session_table} SET time_suspended = ? WHERE id = ?",
            (self.clocks[chat.id] if is_running else None, chat.id),
        )


class OpenCodePreview(OpenCode2):
    schema = opencode_schema.PREVIEW
    session_table = "session"
    directory_table = None


class OpenCodeTree(Version1):
    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.path = self.data / "storage"
        (self.path / "session").mkdir(parents=True, exist_ok=True)
        self.parents: dict[str | None, str | None] = {}

    def write(self, relative: str, value: Json) -> None:
        file = self.path / f"{relative}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(value, ensure_ascii=False, indent=2)
        file.write_text(text, encoding="utf-8", errors="backslashreplace")

    def put_session(self, chat: Chat, parent: str | None) -> None:
        project = project_id(chat.directory)
        place = {"worktree": chat.directory, "vcs": "git", "sandboxes": []}
        self.write(f"project/{project}", {"id": project, **place})
        self.parents[chat.id] = parent

    def put_message(self, chat: Chat, info: Json, parts: list[Json]) -> str:
        time = info["time"]["created"]
        message = self.new_id("msg", time)
        self.write(f"message/{chat.id}/{message}", {"id": message, "sessionID": chat.id, **info})
        for part in parts:
            ids = {"id": self.new_id("prt", time), "sessionID": chat.id, "messageID": message}
            self.write(f"part/{message}/{ids['id']}", {**ids, **part})
        return message

    def touch(self, chat: Chat, **more: Any) -> None:
        session = {
            "id": chat.id,
            "slug": "calm-river",
            "projectID": project_id(chat.directory),
            "directory": chat.directory,
            "title": self.title(chat),
            "time": {"created": chat.created, "updated": self.clocks[chat.id]},
            **({"parentID": self.parents[chat.id]} if self.parents[chat.id] else {}),
            **more,
        }
        self.write(f"session/{session['projectID']}/{chat.id}", session)
