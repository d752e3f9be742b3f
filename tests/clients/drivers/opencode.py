"""OpenCode 1's server and OpenCode 2's service, over HTTP."""

from __future__ import annotations

import base64
import json
import socket
import subprocess
import urllib.request
from abc import abstractmethod
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from drivers.client import TIMEOUT, Client
from mounting import wait_for
from protocols import ChatCompletions, Json, ToolUse

DISABLED = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS SHARE CLAUDE_CODE FREE_MODELS"
LIMIT = {"context": 200_000, "output": 8000}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class OpenCode(Client):
    agent = "opencode"
    protocol = ChatCompletions()

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.database = home / ".local/share/opencode/opencode.db"
        self.server: subprocess.Popen[bytes] | None = None
        self.url = ""
        self.headers = {"Content-Type": "application/json"}

    @abstractmethod
    def settings(self) -> Json:
        """The part of opencode.json that differs between the versions."""

    @abstractmethod
    def serve(self) -> None:
        """Starts the server, and returns once it answers."""

    def configure(self) -> dict[str, str]:
        common = {"model": "mock/m1", "share": "disabled", "lsp": False, "formatter": False}
        self.write(".config/opencode/opencode.json", common | self.settings())
        disabled = {f"OPENCODE_DISABLE_{name}": "1" for name in DISABLED.split()}
        return disabled | {"DO_NOT_TRACK": "1", "npm_config_offline": "true"}

    def spawn(self, *arguments: str) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.server = subprocess.Popen(
            [self.executable, "serve", "--port", str(port), *arguments],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
        )

    def answers(self, path: str) -> bool:
        assert self.server and self.server.poll() is None, "the server has exited"
        try:
            return self.call("GET", path, timeout=2) is not None
        except OSError:
            return False

    def call(self, method: str, path: str, body: Json | None = None, timeout: int = TIMEOUT) -> Any:
        if not self.server:
            self.serve()
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, self.headers, method=method)
        with urllib.request.urlopen(request, timeout=timeout) as response:
            return json.loads(response.read() or "null")

    def stop(self) -> None:
        if not self.server:
            return
        server, self.server = self.server, None
        server.terminate()
        try:
            server.wait(TIMEOUT)
        finally:
            server.kill()


class OpenCode1(OpenCode):
    program = "oc1/node_modules/opencode-linux-x64/bin/opencode"

    def settings(self) -> Json:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "none"},
            "models": {"m1": {"reasoning": True, "tool_call": True, "limit": LIMIT}},
        }
        return {"provider": {"mock": provider}, "permission": {"*": "allow"}}

    def configure(self) -> dict[str, str]:
        # Unless its plugin package looks installed, the client tries to fetch it.
        manifest = {"dependencies": {"@opencode-ai/plugin": "*"}}
        self.write(".config/opencode/package.json", manifest)
        self.write(".config/opencode/package-lock.json", {"packages": {"": manifest}})
        (self.home / ".config/opencode/node_modules").mkdir(exist_ok=True)
        return super().configure()

    def serve(self) -> None:
        self.spawn()
        wait_for(lambda: self.answers("/global/health"), TIMEOUT)

    def sessions(self, method: str, path: str = "", body: Json | None = None) -> Any:
        return self.call(method, f"/session{path}?{urlencode({'directory': self.project})}", body)

    def shell(self, command: str) -> ToolUse:
        return ToolUse("bash", {"command": command})

    def delegate(self, prompt: str) -> ToolUse:
        task = {"subagent_type": "general", "description": "Look into it", "prompt": prompt}
        return ToolUse("task", task)

    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        if fork or not session_id:
            session_id = self.sessions("POST", f"/{session_id}/fork" if fork else "", {})["id"]
        message = {"parts": [{"type": "text", "text": prompt}]}
        self.sessions("POST", f"/{session_id}/message", message)
        return session_id

    def offers(self, session_id: str) -> bool:
        return any(session["id"] == session_id for session in self.sessions("GET"))

    def delete(self, session_id: str) -> None:
        self.sessions("DELETE", f"/{session_id}")


class OpenCode2(OpenCode):
    program = "oc2/node_modules/@opencode/cli-linux-x64/bin/opencode"

    def settings(self) -> Json:
        capabilities = {"tools": True, "input": ["text"], "output": ["text"]}
        provider = {
            "package": "aisdk:@ai-sdk/openai-compatible",
            "settings": {"baseURL": f"{self.model.url}/v1", "apiKey": "none"},
            "models": {"m1": {"capabilities": capabilities, "limit": LIMIT}},
        }
        allow_all = {"action": "*", "resource": "*", "effect": "allow"}
        return {"providers": {"mock": provider}, "permissions": [allow_all], "warming": False}

    def serve(self) -> None:
        announcement = self.home / ".local/state/opencode/service.json"
        announcement.unlink(missing_ok=True)
        self.spawn("--service")
        service = json.loads(wait_for(announcement.read_text, TIMEOUT))
        login = base64.b64encode(f"opencode:{service['password']}".encode())
        self.headers["Authorization"] = f"Basic {login.decode()}"
        wait_for(lambda: self.answers("/api/session"), TIMEOUT)

    def shell(self, command: str) -> ToolUse:
        return ToolUse("shell", {"command": command})

    def delegate(self, prompt: str) -> ToolUse:
        task = {"agent": "general", "description": "Look into it", "prompt": prompt}
        return ToolUse("subagent", task)

    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        if fork:
            session_id = self.call("POST", f"/api/session/{session_id}/fork", {})["data"]["id"]
        elif not session_id:
            new = {
                "location": {"directory": str(self.project)},
                "model": {"providerID": "mock", "id": "m1"},
            }
            session_id = self.call("POST", "/api/session", new)["data"]["id"]
        self.call("POST", f"/api/session/{session_id}/prompt", {"text": prompt, "files": []})
        self.call("POST", f"/api/experimental/session/{session_id}/wait")
        return session_id

    def offers(self, session_id: str) -> bool:
        listing = self.call("GET", "/api/session?limit=200")["data"]
        return any(session["id"] == session_id for session in listing)

    def delete(self, session_id: str) -> None:
        self.call("DELETE", f"/api/session/{session_id}")
