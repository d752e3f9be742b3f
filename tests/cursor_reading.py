"""Short forms of a mounted session, for comparing with what a Cursor store should give."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from mounting import Mount


def label(part: dict[str, Any]) -> str:
    text = part.get("text", part.get("name"))
    return str(text) if part["type"] == "text" else f"{part['type']}: {text}"


def sketch(mounted: Mount, session_id: str) -> list[tuple[str, list[str]]]:
    """Each message as its role and its parts: plain text as it is, any other as "type: text"."""
    messages = mounted.messages(session_id)
    return [(message["role"], [label(part) for part in message["parts"]]) for message in messages]


def parts(mounted: Mount, session_id: str, kind: str) -> list[dict[str, Any]]:
    messages = mounted.messages(session_id)
    return [part for message in messages for part in message["parts"] if part["type"] == kind]


def utc(time: str) -> datetime:
    return datetime.fromisoformat(time).astimezone(timezone.utc).replace(tzinfo=None)
