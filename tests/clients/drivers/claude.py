"""Claude Code, headless: a process for each turn."""

from drivers.client import Client
from protocols import Messages, ToolUse


class Claude(Client):
    agent = "claude"
    protocol = Messages()
    program = "claude/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
    lacks = frozenset({"children", "delete"})

    def configure(self) -> dict[str, str]:
        # Answers to what the terminal interface asks at its first start.
        answers = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["none"], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(".claude.json", answers)
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "none",
            "ANTHROPIC_MODEL": Messages.MODEL,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def shell(self, command: str) -> ToolUse:
        return ToolUse("Bash", {"command": command, "description": "Run a command"})

    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        options = ["--output-format", "stream-json", "--verbose", "--allowedTools", "Bash"]
        if session_id:
            options += ["--resume", session_id]
        if fork:
            options += ["--fork-session"]
        return self.run_for("session_id", "-p", prompt, *options)

    def offers(self, session_id: str) -> bool:
        """There is no listing, so this resumes the session without saving the turn."""
        probe = ["-p", "Still there?", "--resume", session_id, "--no-session-persistence"]
        result = self.run(*probe, check=False)
        assert result.returncode == 0 or "No conversation found" in result.stderr, result.stderr
        return result.returncode == 0
