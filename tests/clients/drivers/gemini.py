"""Gemini CLI, headless: a process for each turn."""

import os
import time

from drivers.client import Client
from protocols import GenerateContent, ToolUse

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"name": "gemini-2.5-pro"},
}


class Gemini(Client):
    agent = "gemini"
    protocol = GenerateContent()
    program = "gemini/node_modules/@google/gemini-cli/bundle/gemini.js"
    lacks = frozenset({"children", "resends_reasoning"})

    def configure(self) -> dict[str, str]:
        self.write(".gemini/settings.json", SETTINGS)
        return {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "NODE_COMPILE_CACHE": "/tmp/node-compile-cache",
        }

    def shell(self, command: str) -> ToolUse:
        return ToolUse("run_shell_command", {"command": command, "description": "Run a command"})

    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        options = ["--yolo", "-o", "stream-json"]
        if session_id and fork:
            [file] = self.home.glob(f".gemini/tmp/*/chats/session-*{session_id[:8]}.jsonl")
            options += ["--session-file", str(file)]
        elif session_id:
            options += ["--resume", session_id]
        return self.run_for("session_id", "-p", prompt, *options)

    def offers(self, session_id: str) -> bool:
        return session_id in self.run("--list-sessions").stdout

    def delete(self, session_id: str) -> None:
        self.run("--delete-session", session_id)

    def stop(self) -> None:
        """Nothing runs between turns, but a chat counts as live until it has been quiet a while."""
        earlier = time.time() - 60
        for chat in self.home.glob(".gemini/tmp/*/chats/**/*.jsonl"):
            os.utime(chat, (earlier, earlier))
