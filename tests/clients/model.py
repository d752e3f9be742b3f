"""A model server on loopback that plays scripted turns and records what it is asked."""

from __future__ import annotations

import json
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from builders.history import Say
from protocols import GenerateContent, Output, Protocol, Request, ToolUse

TITLE = "A scripted title"
SUMMARY = "## Objective\nA scripted summary."

ASKS_FOR_SUMMARY = re.compile(
    r"## (Objective|Goal)|<analysis>|CHECKPOINT COMPACTION|state_snapshot"
)


@dataclass
class Meanwhile:
    """A part of a reply: the stream stands still while `action` runs, so the session is busy."""

    action: Callable[[], object]


@dataclass
class Script:
    """The reply to one prompt: a step for each request, since a run of calls ends a response."""

    prompt: str
    steps: deque[list[Output | Meanwhile]]
    requests: list[Request] = field(default_factory=list)


class Model(ThreadingHTTPServer):
    def __init__(self, protocol: Protocol) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.protocol = protocol
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []  # all of them, those for titles and summaries too
        self.scripts: list[Script] = []
        self.failures: list[BaseException] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def expect(self, prompt: str, reply: list[Output | Meanwhile]) -> Script:
        steps: deque[list[Output | Meanwhile]] = deque([[]])
        for previous, part in zip([None, *reply], reply):
            if isinstance(previous, ToolUse) and not isinstance(part, ToolUse):
                steps.append([])
            steps[-1].append(part)
        self.scripts.append(Script(prompt, steps))
        return self.scripts[-1]

    def check(self) -> None:
        """Raises, in the test's own thread, what went wrong while answering."""
        if self.failures:
            raise self.failures.pop(0)

    def script_for(self, request: Request) -> Script | None:
        """History is sent again each time, so the latest prompt that has steps left decides."""
        for text in reversed(request.texts("user")):
            for script in self.scripts:
                if script.steps and script.prompt in text:
                    return script
        return None

    def answer(self, request: Request) -> Iterator[Output]:
        self.requests.append(request)
        script = self.script_for(request) if request.body.get("tools") else None
        if not script:
            asks_for_summary = ASKS_FOR_SUMMARY.search(request.texts("user")[-1])
            yield Say(SUMMARY if asks_for_summary else TITLE)
            return
        script.requests.append(request)
        for part in script.steps.popleft():
            if not isinstance(part, Meanwhile):
                yield part
                continue
            try:
                part.action()
            except BaseException as failure:  # pytest's own failures are no Exceptions
                self.failures.append(failure)


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if re.search("count_?tokens", self.path, re.IGNORECASE):
            self.send_json({"input_tokens": 100, "totalTokens": 100})
            return
        protocol = self.server.protocol
        outputs = self.server.answer(Request(list(protocol.read(body)), body))
        if self.path.endswith(":generateContent"):
            parts = [{"text": output.text} for output in outputs if isinstance(output, Say)]
            self.send_json(GenerateContent.chunk(parts, finishReason="STOP"))
            return
        self.begin("text/event-stream")
        for event in protocol.stream(outputs):
            if isinstance(event, dict) and "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"data: {data}\n\n".encode())

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def send_json(self, value: object) -> None:
        self.begin("application/json")
        self.wfile.write(json.dumps(value).encode())
