"""Every builder, by the name of its format. Tests that hold for all sources run over these."""

from builders import claude, cursor_ide, gemini
from builders.codex import Codex, CodexLegacy
from builders.cursor_cli import CursorCli
from builders.cursor_transcript import CursorTranscript
from builders.history import Builder
from builders.opencode import OpenCode1, OpenCode2, OpenCodeTree

BUILDERS: dict[str, type[Builder]] = {
    "claude": claude.ClaudeBuilder,
    "opencode-1": OpenCode1,
    "opencode-2": OpenCode2,
    "opencode-tree": OpenCodeTree,
    "cursor": cursor_ide.CursorBuilder,
    "cursor-chunks": cursor_ide.CursorChunksBuilder,
    "cursor-inline": cursor_ide.CursorInlineBuilder,
    "cursor-tabs": cursor_ide.CursorTabsBuilder,
    "gemini": gemini.GeminiBuilder,
    "codex": Codex,
    "codex-legacy": CodexLegacy,
    "cursor-cli": CursorCli,
    "cursor-transcript": CursorTranscript,
}
