"""Codex CLI, headless: a process for each turn."""

import json
import subprocess

from drivers.client import Client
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

    def offers(self, session_id: str) -> bool:
        threads = self.ask("thread/list", {"sourceKinds": ["exec"]})["data"]
        return any(thread["id"] == session_id for thread in threads)

    def delete(self, session_id: str) -> None:
        self.run("delete", "--force", session_id)
