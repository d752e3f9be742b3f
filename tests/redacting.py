"""A key that has leaked into history, and a search of the disk for it."""

from __future__ import annotations

import subprocess
from pathlib import Path

from builders.cursor_cli import CursorCli
from builders.cursor_ide import CursorBuilder
from builders.history import Builder, Call, Chat, Say, Think, Turn
from editing import Outcome, plan, send

KEY = "sk-live-9f3b7c41d8e2a6509b17"
MARKER = "[redacted".ljust(len(KEY) - 1, "*") + "]"


def leaky_chat(title: str = f"Use {KEY}", directory: str = "/home/dev/shop") -> Chat:
    call = Call("shell", f"curl -H 'Key: {KEY}' shop.example", f'{{"{KEY}": "{KEY}"}}')
    reply = [Think(f"They gave {KEY}."), call, Say(f"I used {KEY}.")]
    child = Chat("Check", [Turn(f"Check {KEY}.", [Say("It is valid.")])], directory)
    return Chat(title, [Turn(f"My key is {KEY}, keep it.", reply)], directory, children=[child])


def keeps_blobs(builder: Builder) -> bool:
    """Whether the format has all its text in blobs that are named by their content."""
    return isinstance(builder, CursorCli)


def finish(builder: Builder) -> None:
    """Closes the store. Cursor's editor is left as if it had collected its blobs."""
    if isinstance(builder, CursorBuilder):
        with builder.database as database:
            database.execute("DELETE FROM cursorDiskKV WHERE key GLOB 'agentKv:blob:*'")
    builder.close()


def redact(directory: Path, text: str) -> Outcome:
    return send(directory, "redact", plan(directory, "redact", text))


def places(text: str, *directories: Path) -> list[str]:
    """The files that hold these bytes. Opening a database here would drop this process's locks."""
    command = ["grep", "-rlF", "-e", text, *map(str, directories)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    return sorted(result.stdout.splitlines())
