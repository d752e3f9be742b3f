"""Claude Code's transcripts: a tree of rows, one content block to a row."""

from __future__ import annotations

import base64
import json
import re
from pathlib import Path
from typing import Any

from builders.history import Builder, Call, Chat, Part, Say, Think, Turn
from builders.logs import Json, Log, responses, stable_uuid

MODEL = "claude-sonnet-4-6"
USAGE = {
    "input_tokens": 120,
    "cache_creation_input_tokens": 7,
    "cache_read_input_tokens": 30,
    "output_tokens": 45,
}
TOOLS = {
    "shell": ("Bash", "command"),
    "read": ("Read", "file_path"),
    "edit": ("Edit", "file_path"),
}


def folder_name(directory: str) -> str:
    slug = re.sub("[^A-Za-z0-9]", lambda m: "--" if ord(m[0]) > 0xFFFF else "-", directory)
    return slug if len(slug) <= 200 else f"{slug[:200]}-{stable_uuid(directory)[:6]}"


class Transcript(Log):
    """Each row hangs from `leaf` and becomes it. Set `leaf` back to rewind."""

    def __init__(self, path: Path, chat: Chat, main: Transcript | None) -> None:
        super().__init__(path, str(chat.id), chat.created)
        self.main: Transcript = main or self
        self.leaf: str | None = None
        self.common: Json = {
            "isSidechain": main is not None,
            **({"agentId": chat.id} if main else {}),
            "userType": "external",
            "cwd": chat.directory,
            "sessionId": self.main.id,
            "version": "2.1.358",
            "gitBranch": "main",
        }

    def note(self, kind: str, **fields: Any) -> None:
        """A record that is not on the tree."""
        self.pending.append({"type": kind, **fields, "sessionId": self.main.id})

    def row(self, kind: str, **fields: Any) -> str:
        row = {"parentUuid": self.leaf, "type": kind, "uuid": self.new_id()}
        row |= {"timestamp": self.tick() if "message" in fields else self.now()}
        row |= self.common | fields
        self.pending.append(row)
        self.leaf = str(row["uuid"])
        return self.leaf

    def user(self, content: Any, **fields: Any) -> str:
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks: Json, **message: Any) -> str:
        stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        defaults = {"id": f"msg_{self.new_id()}", "role": "assistant", "model": MODEL}
        rest = {"content": blocks, "stop_reason": stop, "usage": USAGE}
        return self.row("assistant", message=defaults | rest | message)

    def result(self, call_id: str, content: Any, is_error: bool = False, **fields: Any) -> str:
        block = {"tool_use_id": call_id, "type": "tool_result", "content": content}
        return self.user([block | {"is_error": is_error}], **fields)

    def compact(self, summary: str) -> None:
        self.row(
            "system",
            subtype="compact_boundary",
            parentUuid=None,
            logicalParentUuid=self.leaf,
            content="Conversation compacted",
            compactMetadata={"trigger": "manual", "preTokens": 0},
        )
        self.user(summary, isCompactSummary=True, isVisibleInTranscriptOnly=True)

    def turn(self, turn: Turn) -> None:
        is_first = self.leaf is None
        files = [
            {
                "type": "image" if file.mime.startswith("image/") else "document",
                "source": {
                    "type": "base64",
                    "media_type": file.mime,
                    "data": base64.b64encode(file.data).decode(),
                },
            }
            for file in turn.files
        ]
        self.user([{"type": "text", "text": turn.prompt}, *files] if files else turn.prompt)
        if is_first:
            snapshot = {"type": "prompt_snapshot", "systemPrompt": ["Vendor prompt. " * 100]}
            self.row("attachment", attachment=snapshot)
        for parts in responses(turn.reply):
            self._respond(parts)
        if self.main is self:
            self.note("last-prompt", lastPrompt=turn.prompt[:200], leafUuid=self.leaf)

    def _block(self, part: Part) -> Json:
        if isinstance(part, Say):
            return {"type": "text", "text": part.text}
        if isinstance(part, Think):
            return {"type": "thinking", "thinking": part.text, "signature": "c2lnbmF0dXJl"}
        name, field = TOOLS[part.kind]
        call_id = f"toolu_{self.new_id()}"
        return {"type": "tool_use", "id": call_id, "name": name, "input": {field: part.subject}}

    def _respond(self, parts: list[Part]) -> None:
        message_id = f"msg_{self.new_id()}"
        stop = "tool_use" if isinstance(parts[-1], Call) else "end_turn"
        blocks = [self._block(part) for part in parts]
        rows = [self.assistant(block, id=message_id, stop_reason=stop) for block in blocks]
        for part, block, row in zip(parts, blocks, rows):
            if isinstance(part, Call) and not part.pending:
                self.leaf = row  # so parallel calls branch
                self._finish(part, block["id"])

    def _finish(self, call: Call, call_id: str) -> None:
        if call.exit_code:
            text = f"Exit code {call.exit_code}\n{call.output}"
            self.result(call_id, text, True, toolUseResult=f"Error: {text}")
        elif call.kind == "shell":
            copy = {"stdout": call.output, "stderr": "", "interrupted": False}
            self.result(call_id, call.output, toolUseResult=copy)
        else:
            file = {"filePath": call.subject, "content": call.output}
            self.result(call_id, call.output, toolUseResult={"type": "text", "file": file})


class ClaudeBuilder(Builder):
    agent = "claude"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.root = home / ".claude"
        self.logs: dict[str | None, Transcript] = {}

    def add(self, chat: Chat) -> str:
        return self._add(chat, None)

    def append(self, chat: Chat, turn: Turn) -> None:
        chat.turns.append(turn)
        self._write(chat, [turn])

    def _add(self, chat: Chat, parent: Transcript | None) -> str:
        fresh = stable_uuid(self.agent, len(self.logs))
        chat.id = chat.id or ("a" + fresh.replace("-", "")[:16] if parent else fresh)
        if parent:
            path = parent.main.path.with_suffix("") / "subagents" / f"agent-{chat.id}.jsonl"
            meta = {"agentType": "general-purpose", "description": chat.title}
            if parent.main is not parent:
                meta["parentAgentId"] = parent.id
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".meta.json").write_text(json.dumps(meta))
        else:
            path = self.root / "projects" / folder_name(chat.directory) / f"{chat.id}.jsonl"
        log = self.logs[chat.id] = Transcript(path, chat, parent.main if parent else None)
        if not chat.turns:
            log.tick()
            log.row("attachment", attachment={"type": "date", "date": log.now()[:10]})
        self._write(chat, chat.turns)
        for child in chat.children:
            self._add(child, log)
        return chat.id

    def _write(self, chat: Chat, turns: list[Turn]) -> None:
        log = self.logs[chat.id]
        for turn in turns:
            log.turn(turn)
        if chat.title is not None and log.main is log:
            log.note("custom-title", customTitle=chat.title)
        log.flush()
