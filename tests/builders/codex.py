"""Codex's rollouts, in the legacy and the paginated dialect."""

from __future__ import annotations

import base64
import itertools
import json
import os
import subprocess
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar

from builders.codex_databases import Databases
from builders.history import Builder, Call, Chat, Part, Say, Think, Turn, dumps

MODEL = "gpt-5.5"
INSTRUCTIONS = "Standing instructions for the model. " * 550
USAGE = {
    "input_tokens": 120,
    "cached_input_tokens": 30,
    "output_tokens": 45,
    "reasoning_output_tokens": 10,
    "total_tokens": 165,
}
SUMMARY_PREAMBLE = "Another language model started to solve this problem, and left this:"

Json = dict[str, Any]


def encode(value: Any) -> bytes:
    """One line. Half a surrogate pair becomes its JSON escape."""
    return dumps(value).encode(errors="backslashreplace") + b"\n"


def iso(time: int) -> str:
    moment = datetime.fromtimestamp(time // 1000, timezone.utc)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{time % 1000:03}Z"


def input_text(text: str) -> Json:
    return {"type": "input_text", "text": text}


@dataclass(frozen=True)
class Position:
    """The place before a line, as `history_base` names it."""

    thread_id: str  # really the rollout's
    end_ordinal_exclusive: int
    end_byte_offset: int


@dataclass
class Thread:
    """A chat's current rollout. Lines wait in `unwritten` until the builder flushes them."""

    chat: Chat
    id: str
    time: int
    rollout_id: str = ""
    path: Path = Path()
    ordinal: int = 0
    size: int = 0
    responses: int = 0
    turn_id: str = ""
    archived: bool = False
    turn_starts: list[Position] = field(default_factory=list)
    unwritten: list[bytes] = field(default_factory=list)

    def position(self) -> Position:
        return Position(self.rollout_id, self.ordinal, self.size)


class CodexLegacy(Builder):
    agent = "codex"
    history_mode: ClassVar[str] = "legacy"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.root = home / ".codex"
        self.databases = Databases(self.root)
        self.threads: dict[str | None, Thread] = {}
        self.serials = itertools.count(1)

    def add(self, chat: Chat) -> str:
        return self._store(self._start(chat))

    def append(self, chat: Chat, turn: Turn) -> None:
        chat.turns.append(turn)
        self._turn(self.threads[chat.id], turn)
        self._flush(self.threads[chat.id])

    def close(self) -> None:
        self.databases.close()

    def path(self, chat: Chat) -> Path:
        return self.threads[chat.id].path

    def write(self, chat: Chat, kind: str, payload: Any) -> None:
        """Appends any one line."""
        self._line(self.threads[chat.id], kind, payload)
        self._flush(self.threads[chat.id])

    def rename(self, chat: Chat, title: str) -> None:
        chat.title = title
        entry = {"id": chat.id, "thread_name": title, "updated_at": iso(chat.created)}
        with (self.root / "session_index.jsonl").open("ab") as index:
            index.write(encode(entry))
        self._flush(self.threads[chat.id])

    def fork(self, source: Chat, chat: Chat, turns: int) -> str:
        """Stores `chat` as going on from the first `turns` turns of `source`."""
        parent = self.threads[source.id]
        chat.created = max(chat.created, parent.time)
        thread = self._inherit(parent, chat, [*parent.turn_starts, parent.position()][turns])
        thread.responses = parent.responses
        return self._store(thread)

    def undo(self, chat: Chat, turns: int) -> None:
        self.write(chat, "event_msg", {"type": "thread_rolled_back", "num_turns": turns})

    def compact(self, chat: Chat, summary: str) -> None:
        message = f"{SUMMARY_PREAMBLE}\n{summary}"
        texts = [*(turn.prompt for turn in chat.turns), message]
        kept = [{"type": "message", "role": "user", "content": [input_text(t)]} for t in texts]
        self.write(chat, "compacted", {"message": message, "replacement_history": kept})

    def archive(self, chat: Chat) -> None:
        thread = self.threads[chat.id]
        folder = self.root / "archived_sessions"
        folder.mkdir(exist_ok=True)
        thread.path = thread.path.rename(folder / thread.path.name)
        thread.archived = True
        self._flush(thread)

    def compress(self, chat: Chat) -> Path:
        subprocess.run(["zstd", "-q", "--rm", self.path(chat)], check=True)
        return self.path(chat).with_suffix(".jsonl.zst")

    def _new_id(self, time: int) -> str:
        """A version 7 UUID, unlike those of the other dialect's builder."""
        dialect = len(self.history_mode)
        return f"{time >> 16:08x}-{time & 0xFFFF:04x}-7000-800{dialect}-{next(self.serials):012x}"

    def _start(self, chat: Chat, ordinal: int = 0, **header: Any) -> Thread:
        chat.id = chat.id or self._new_id(chat.created)
        thread = self.threads[chat.id] = Thread(chat, chat.id, chat.created, ordinal=ordinal)
        self._start_rollout(thread, chat.id, header)
        return thread

    def _start_rollout(self, thread: Thread, rollout_id: str, header: Json) -> None:
        started = iso(thread.time)
        ids = thread.id if rollout_id == thread.id else f"{thread.id}_{rollout_id}"
        name = f"rollout-{started[:19].replace(':', '-')}-{ids.replace('/', '-')}.jsonl"
        thread.path = self.root.joinpath("sessions", *started[:10].split("-"), name)
        thread.path.parent.mkdir(parents=True, exist_ok=True)
        thread.rollout_id, thread.size = rollout_id, 0
        usual = {"id": thread.id, "timestamp": started, "cwd": thread.chat.directory}
        usual |= {"source": "cli", "history_mode": self.history_mode}
        instructions = {"base_instructions": {"text": INSTRUCTIONS}}
        self._line(thread, "session_meta", usual | header | instructions)

    def _inherit(self, parent: Thread, chat: Chat, cut: Position) -> Thread:
        thread = self._start(chat, forked_from_id=parent.id)
        for line in parent.path.read_bytes()[: cut.end_byte_offset].splitlines():
            copied = json.loads(line)
            self._line(thread, copied["type"], copied["payload"])
        return thread

    def _store(self, thread: Thread) -> str:
        chat = thread.chat
        for turn in chat.turns:
            self._turn(thread, turn)
        self._flush(thread)
        if chat.title is not None:
            self.rename(chat, chat.title)
        for child in chat.children:
            source = {"subagent": {"thread_spawn": {"parent_thread_id": thread.id, "depth": 1}}}
            child_thread = self._start(child, source=source)
            self.databases.put("thread_spawn_edges", thread.id, child.id, "open")
            self._store(child_thread)
        return thread.id

    def _flush(self, thread: Thread) -> None:
        if thread.unwritten:
            with thread.path.open("ab") as file:
                file.write(b"".join(thread.unwritten))
            os.utime(thread.path, ns=((thread.time - 1000) * 10**6,) * 2)
        thread.unwritten.clear()
        chat = thread.chat
        prompt = chat.turns[0].prompt if chat.turns else ""
        place = (thread.id, str(thread.path), chat.created // 1000, thread.time // 1000)
        texts = (chat.directory, prompt, prompt, prompt, chat.title)
        state = (thread.responses * USAGE["total_tokens"], thread.archived, self.history_mode)
        self.databases.put("threads", *place, *texts, *state)
        self.databases.commit()

    def _line(self, thread: Thread, kind: str, payload: Any) -> None:
        ordinal = {"ordinal": thread.ordinal} if self.history_mode == "paginated" else {}
        line = encode({"timestamp": iso(thread.time), **ordinal, "type": kind, "payload": payload})
        thread.unwritten.append(line)
        thread.time += 1000
        thread.ordinal += 1
        thread.size += len(line)

    def _event(self, thread: Thread, kind: str, **fields: Any) -> None:
        self._line(thread, "event_msg", {"type": kind, **fields})

    def _item(self, thread: Thread, kind: str, **fields: Any) -> None:
        self._line(thread, "response_item", {"type": kind, **fields})

    def _turn(self, thread: Thread, turn: Turn) -> None:
        thread.turn_id = self._new_id(thread.time)
        thread.turn_starts.append(thread.position())
        self._event(thread, "task_started", turn_id=thread.turn_id)
        self._line(thread, "turn_context", {"cwd": thread.chat.directory, "model": MODEL})
        if len(thread.turn_starts) == 1:
            rules = "<permissions instructions>Ask first.</permissions instructions>"
            place = "<environment_context><shell>zsh</shell></environment_context>"
            self._item(thread, "message", role="developer", content=[input_text(rules)])
            self._item(thread, "message", role="user", content=[input_text(place)])
        self._prompt(thread, turn)
        for response in _responses(turn.reply):
            self._response(thread, response)
        if not any(isinstance(part, Call) and part.pending for part in turn.reply):
            said = [None, *(part.text for part in turn.reply if isinstance(part, Say))]
            self._end_turn(thread, said[-1])

    def _end_turn(self, thread: Thread, last: str | None) -> None:
        self._event(thread, "task_complete", turn_id=thread.turn_id, last_agent_message=last)

    def _prompt(self, thread: Thread, turn: Turn) -> None:
        content = []
        for number, file in enumerate(turn.files, 1):
            url = f"data:{file.mime};base64,{base64.b64encode(file.data).decode()}"
            image = {"type": "input_image", "image_url": url}
            content += [input_text(f"<image name=[Image #{number}]>"), image]
            content += [input_text("</image>")]
        self._item(thread, "message", role="user", content=[*content, input_text(turn.prompt)])
        paths = [f"{thread.chat.directory}/{file.name}" for file in turn.files]
        self._show_prompt(thread, turn.prompt, paths)

    def _response(self, thread: Thread, parts: list[Part]) -> None:
        finished = []
        for part in parts:
            if isinstance(part, Say):
                self._show_reply(thread, part.text)
                content = [{"type": "output_text", "text": part.text}]
                self._item(thread, "message", role="assistant", content=content)
            elif isinstance(part, Think):
                self._show_reasoning(thread, part.text)
                summary = [{"type": "summary_text", "text": part.text}]
                self._item(thread, "reasoning", summary=summary, encrypted_content="gAAAAB" * 100)
            else:
                call_id = self._call(thread, part)
                finished += [] if part.pending else [(call_id, part)]
        thread.responses += 1
        self._count_response(thread)
        for call_id, call in finished:
            self._output(thread, call_id, call)
        self._count_tokens(thread)

    def _call(self, thread: Thread, call: Call) -> str:
        call_id = f"call_{next(self.serials):024x}"
        if call.kind == "edit":
            patch = f"*** Begin Patch\n*** Update File: {call.subject}\n@@\n-a\n+b\n*** End Patch\n"
            self._item(thread, "custom_tool_call", call_id=call_id, name="apply_patch", input=patch)
        else:
            name, key = ("exec_command", "cmd") if call.kind == "shell" else ("read_file", "path")
            arguments = dumps({key: call.subject})
            self._item(thread, "function_call", call_id=call_id, name=name, arguments=arguments)
        return call_id

    def _output(self, thread: Thread, call_id: str, call: Call) -> None:
        kind, output = "function_call_output", call.output
        if call.kind == "edit":
            kind, output = "custom_tool_call_output", self._patch_output(call)
        elif call.kind == "shell":
            header = "Chunk ID: 6c9d17\nWall time: 0.1 seconds\nProcess exited with code"
            output = f"{header} {call.exit_code}\nOriginal token count: 9\nOutput:\n{output}"
        self._item(thread, kind, call_id=call_id, output=output)

    def _count_tokens(self, thread: Thread) -> None:
        total = {name: count * thread.responses for name, count in USAGE.items()}
        info = {"total_token_usage": total, "last_token_usage": USAGE}
        self._event(thread, "token_count", info=info)

    def _count_response(self, thread: Thread) -> None:
        self._count_tokens(thread)

    def _patch_output(self, call: Call) -> str:
        return dumps({"output": call.output, "metadata": {"exit_code": call.exit_code}})

    def _show_prompt(self, thread: Thread, text: str, paths: list[str]) -> None:
        self._event(thread, "user_message", message=text, images=[], local_images=paths)

    def _show_reply(self, thread: Thread, text: str) -> None:
        self._event(thread, "agent_message", message=text)

    def _show_reasoning(self, thread: Thread, text: str) -> None:
        self._event(thread, "agent_reasoning", text=text)


class Codex(CodexLegacy):
    history_mode = "paginated"

    def undo(self, chat: Chat, turns: int) -> None:
        thread = self.threads[chat.id]
        cut = thread.turn_starts[-turns]
        del thread.turn_starts[-turns:]
        thread.ordinal = cut.end_ordinal_exclusive
        self._start_rollout(thread, self._new_id(thread.time), {"history_base": vars(cut)})
        self._flush(thread)

    def _inherit(self, parent: Thread, chat: Chat, cut: Position) -> Thread:
        ordinal = cut.end_ordinal_exclusive
        thread = self._start(chat, ordinal, forked_from_id=parent.id, history_base=vars(cut))
        thread.turn_starts = [s for s in parent.turn_starts if s.end_ordinal_exclusive < ordinal]
        return thread

    def _flush(self, thread: Thread) -> None:
        state = (thread.rollout_id, thread.size, thread.ordinal)
        self.databases.put("thread_history_projection_state", *state)
        super()._flush(thread)

    def _end_turn(self, thread: Thread, last: str | None) -> None:
        super()._end_turn(thread, last)
        turn, start = (thread.rollout_id, thread.turn_id), thread.turn_starts[-1]
        begins = (start.end_ordinal_exclusive, start.end_byte_offset)
        ends = (thread.ordinal - 1, thread.size)
        self.databases.put("thread_turns", *turn, *begins, "completed", *ends)
        self.databases.put("turns", None, *turn, thread.ordinal - 1)
        self.databases.put("thread_read_receipts", thread.id, thread.turn_id, thread.turn_id)

    def _show(self, thread: Thread, kind: str, item_id: str = "", **fields: Any) -> None:
        item = {"type": kind, "id": item_id or self._new_id(thread.time), **fields}
        row_kind = kind[0].lower() + kind[1:]
        place = (thread.rollout_id, thread.turn_id, item["id"], thread.ordinal, thread.time)
        self.databases.put("thread_items", *place, dumps(item | {"type": row_kind}), row_kind)
        self._event(thread, "item_completed", turn_id=thread.turn_id, item=item)

    def _output(self, thread: Thread, call_id: str, call: Call) -> None:
        status = "failed" if call.exit_code else "completed"
        if call.kind == "edit":
            result = {"changes": {call.subject: {"type": "update"}}, "stdout": call.output}
            self._show(thread, "FileChange", call_id, status=status, **result)
        elif call.kind == "shell":
            command = ["/bin/bash", "-lc", call.subject]
            ended = {"aggregated_output": call.output, "exit_code": call.exit_code}
            self._show(thread, "CommandExecution", call_id, status=status, command=command, **ended)
        super()._output(thread, call_id, call)

    def _count_response(self, thread: Thread) -> None:
        self._line(thread, "token_usage_record", {"model": MODEL, "usage": USAGE})

    def _patch_output(self, call: Call) -> str:
        return f"Exit code: {call.exit_code}\nWall time: 0 seconds\nOutput:\n{call.output}"

    def _show_prompt(self, thread: Thread, text: str, paths: list[str]) -> None:
        images = [{"type": "local_image", "path": path} for path in paths]
        self._show(thread, "UserMessage", content=[*images, {"type": "text", "text": text}])

    def _show_reply(self, thread: Thread, text: str) -> None:
        self._show(thread, "AgentMessage", content=[{"type": "Text", "text": text}])

    def _show_reasoning(self, thread: Thread, text: str) -> None:
        self._show(thread, "Reasoning", summary_text=[text])


def _responses(reply: list[Part]) -> list[list[Part]]:
    """A response of the model ends with its run of calls."""
    responses: list[list[Part]] = []
    for part in reply:
        if not responses or (isinstance(responses[-1][-1], Call) and not isinstance(part, Call)):
            responses.append([])
        responses[-1].append(part)
    return responses
