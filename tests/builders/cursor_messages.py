"""What Cursor's transcripts and its command-line chats have in common."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from builders.history import Call


def slug(directory: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", directory).strip("-")


def wrap_prompt(prompt: str, time: int) -> str:
    """A prompt as the model is given it."""
    at = datetime.fromtimestamp(time / 1000, timezone.utc)
    stamp = f"{at:%A, %b} {at.day}, {at.year}, {at.hour % 12 or 12}:{at:%M %p} (UTC)"
    return f"<timestamp>{stamp}</timestamp>\n<user_query>\n{prompt}\n</user_query>"


def tool_of(call: Call) -> tuple[str, dict[str, str]]:
    """Cursor's name for the tool, and its arguments."""
    if call.kind == "shell":
        return "Shell", {"command": call.subject}
    if call.kind == "read":
        return "Read", {"path": call.subject}
    return "StrReplace", {"path": call.subject, "old_string": "before", "new_string": "after"}
