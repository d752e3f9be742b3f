"""Codex CLI, headless: a process for each turn."""

import json
import os
import pty
import select
import signal
import subprocess
import termios

from drivers.client import Client
from mounting import wait_for
from protocols import Json, Responses, ToolUse

# The default model would run its tools through a script, in another protocol.
SETTINGS = """\
model = "gpt-5.5"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
daemon_auto_start = false
daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects."{project}"]
trust_level = "trusted"
"""

UP, DOWN = b"\x1b[A", b"\x1b[B"


class Codex(Client):
    agent = "codex"
    protocol = Responses()
    program = "codex/node_modules/@openai/codex/bin/codex.js"
    lacks = frozenset({"children"})

    def configure(self) -> dict[str, str]:
        self.write(".codex/config.toml", SETTINGS.format(url=self.model.url, project=self.project))
        return {"MOCK_KEY": "none"}

    def shell(self, command: str) -> ToolUse:
        return ToolUse("exec_command", {"cmd": command, "login": False})

    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        verb = ["fork" if fork else "resume", session_id] if session_id else []
        return self.run_for("thread_id", "exec", *verb, "--json", "--skip-git-repo-check", prompt)

    def ask(self, method: str, parameters: Json) -> Json:
        """The result of one call to the server that Codex's user interfaces read from."""
        hello = {
            "clientInfo": {"name": "convofs-tests", "version": "1"},
            "capabilities": {"experimentalApi": True},
        }
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "initialized"},
            {"id": 2, "method": method, "params": parameters},
        ]
        with subprocess.Popen(
            ["timeout", "60", self.executable, "app-server"],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
            server.communicate()
        assert "result" in reply, reply
        return dict(reply["result"])

    def view(self, session_id: str) -> list[list[str]]:
        """The types of the items that the interface shows, turn by turn."""
        thread = self.ask("thread/read", {"threadId": session_id, "includeTurns": True})["thread"]
        return [[item["type"] for item in turn["items"]] for turn in thread["turns"]]

    def recall(self, first: str, *words: str) -> None:
        """Starts the terminal interface, where each press of Up must bring back the next word."""
        keyboard, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (40, 120))
        screen = bytearray()

        def shows(text: str) -> bool:
            if select.select([keyboard], [], [], 0.05)[0]:
                screen.extend(os.read(keyboard, 65536))
                os.write(keyboard, b"\x1b[1;1R" * screen.count(b"\x1b[6n"))
                screen[:] = screen.replace(b"\x1b[6n", b"")
            return text.encode() in screen

        def starts_over() -> bool:
            """Keys do nothing until the history has loaded, of which there is no sign."""
            os.write(keyboard, DOWN + UP)
            return any(shows(first) for _ in range(20))

        with subprocess.Popen(
            [self.executable, "--model", "unheard-of"],  # for a known one it advertises another
            cwd=self.project,
            env=self.environment | {"TERM": "xterm"},
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        ) as interface:
            try:
                wait_for(lambda: shows("unheard-of"))
                wait_for(starts_over)
                for word in words:
                    os.write(keyboard, UP)
                    wait_for(lambda: shows(word))
            finally:
                os.killpg(interface.pid, signal.SIGKILL)
                os.close(keyboard)
                os.close(terminal)

    def offers(self, session_id: str) -> bool:
        threads = self.ask("thread/list", {"sourceKinds": ["exec"]})["data"]
        return any(thread["id"] == session_id for thread in threads)

    def delete(self, session_id: str) -> None:
        self.run("delete", "--force", session_id)
