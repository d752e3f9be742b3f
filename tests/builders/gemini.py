"""Gemini CLI's chats: a log of edits to a list of messages."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from builders.history import Builder, Call, Chat, Part, Say, Think, Turn
from builders.logs import Json, Log, responses, stable_uuid

MODEL = "gemini-2.5-pro"
TOKENS = {"input": 120, "output": 45, "cached": 30, "thoughts": 10, "tool": 0, "total": 175}
TOOLS = {
    "shell": ("run_shell_command", "command"),
    "read": ("read_file", "file_path"),
    "edit": ("replace", "file_path"),
}


def function_response(call: Json, **response: str) -> Json:
    return {"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}


class ChatLog(Log):
    """`messages` is the latest version of every message written, by id."""

    def __init__(self, path: Path, chat: Chat, kind: str) -> None:
        super().__init__(path, str(chat.id), chat.created)
        self.messages: dict[str, Json] = {}
        started = self.tick()
        self.time -= 1000
        self.header = {
            "sessionId": chat.id,
            "projectHash": hashlib.sha256(chat.directory.encode()).hexdigest(),
            "startTime": started,
            "lastUpdated": started,
            "kind": kind,
        }
        self.pending.append(self.header)

    def put(self, message: Json) -> Json:
        self.messages[message["id"]] = message
        self.pending += [message, {"$set": {"lastUpdated": self.now()}}]
        return message

    def message(self, kind: str, content: Any, **fields: Any) -> Json:
        fields = {"id": self.new_id(), "type": kind, "content": content} | fields
        return self.put({"timestamp": fields.get("timestamp") or self.tick()} | fields)

    def reply(self, content: Any, **fields: Any) -> Json:
        return self.message("gemini", content, **{"tokens": TOKENS, "model": MODEL} | fields)

    def turn(self, turn: Turn) -> None:
        typed = [{"text": turn.prompt}]
        files = [
            {"inlineData": {"data": base64.b64encode(file.data).decode(), "mimeType": file.mime}}
            for file in turn.files
        ]
        if files:
            heading = {"text": "\n--- Content from referenced files ---"}
            self.message("user", [*typed, heading, *files], displayContent=typed)
        else:
            self.message("user", typed)
        for response in responses(turn.reply):
            # A message holds its thoughts, then one text.
            start = 0
            for end in range(1, len(response)):
                if isinstance(response[end - 1], Say) and not isinstance(response[end], Call):
                    self._respond(response[start:end])
                    start = end
            self._respond(response[start:])

    def _respond(self, parts: list[Part]) -> None:
        thoughts = [{"subject": "", "description": p.text} for p in parts if isinstance(p, Think)]
        text = "".join(part.text for part in parts if isinstance(part, Say))
        message = self.reply(text, thoughts=thoughts)
        calls = [part for part in parts if isinstance(part, Call)]
        if not calls:
            return
        scheduled = [self._schedule(call) for call in calls]
        self.put(message | {"toolCalls": scheduled})
        ended = [s if c.pending else self._finish(c, s) for c, s in zip(calls, scheduled)]
        if ended != scheduled:
            self.put(message | {"toolCalls": ended})
        if not any(call.pending for call in calls):
            self.message("user", [call["result"][0] for call in ended])

    def _schedule(self, call: Call) -> Json:
        name, field = TOOLS[call.kind]
        call_id = f"{name}_{self.new_id()}"
        return {"id": call_id, "name": name, "args": {field: call.subject}, "status": "scheduled"}

    def _finish(self, call: Call, stored: Json) -> Json:
        output = call.output
        if call.kind == "shell":
            code = f"\nExit Code: {call.exit_code}" if call.exit_code else ""
            output = f"Output: {output}{code}\nProcess Group PGID: 77"
            output = f"<untrusted_context>\n{output}\n</untrusted_context>"
        result = [function_response(stored, output=output)]
        return stored | {"status": "success", "result": result, "resultDisplay": call.output}


class GeminiBuilder(Builder):
    agent = "gemini"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.root = home / ".gemini"
        self.logs: dict[str | None, ChatLog] = {}
        self.slugs: dict[str, str] = {}

    def add(self, chat: Chat) -> str:
        return self._add(chat, None)

    def append(self, chat: Chat, turn: Turn) -> None:
        chat.turns.append(turn)
        self.logs[chat.id].turn(turn)
        self.logs[chat.id].flush()

    def _project(self, directory: str) -> Path:
        if directory not in self.slugs:
            base = re.sub("[^a-z0-9]+", "-", Path(directory).name.lower()).strip("-")[:200]
            slug = base or "project"
            if slug in self.slugs.values():
                slug += f"-{len(self.slugs)}"
            self.slugs[directory] = slug
            (self.root / "tmp" / slug).mkdir(parents=True, exist_ok=True)
            (self.root / "tmp" / slug / ".project_root").write_bytes(directory.encode())
            (self.root / "projects.json").write_text(json.dumps({"projects": self.slugs}))
        return self.root / "tmp" / self.slugs[directory]

    def _add(self, chat: Chat, parent: Chat | None) -> str:
        chat.id = chat.id or stable_uuid(self.agent, len(self.logs))
        chats = self._project(chat.directory) / "chats"
        if parent:
            log = ChatLog(chats / str(parent.id) / f"{chat.id}.jsonl", chat, "subagent")
        else:
            minute = datetime.fromtimestamp(chat.created // 1000, timezone.utc)
            path = chats / f"session-{minute:%Y-%m-%dT%H-%M}-{chat.id[:8]}.jsonl"
            if path.exists():
                path = path.with_stem(f"{path.stem[:24]}-{len(self.logs)}-{chat.id[:8]}")
            log = ChatLog(path, chat, "main")
        self.logs[chat.id] = log
        for turn in chat.turns:
            log.turn(turn)
        if chat.title is not None:
            log.pending.append({"$set": {"summary": chat.title}})
        log.flush()
        for child in chat.children:
            self._add(child, chat)
        return chat.id
