"""What tests read from a mount, and from the stores under it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from mounting import Mount


def texts(message: dict[str, Any], kind: str = "text") -> list[str]:
    return [part["text"] for part in message["parts"] if part["type"] == kind]


def tools(message: dict[str, Any]) -> list[dict[str, Any]]:
    return [part for part in message["parts"] if part["type"] == "tool"]


def transcript(mounted: Mount, session_id: str | None) -> str:
    return (mounted.session(session_id) / "transcript.md").read_bytes().decode()


def timeline(mounted: Mount, session_id: str | None) -> list[dict[str, str]]:
    text = (mounted.session(session_id) / "timeline.tsv").read_bytes().decode()
    header, *rows = (line.split("\t") for line in text.rstrip("\n").split("\n"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def facts(mounted: Mount, session_id: str | None) -> dict[str, Any]:
    return dict(json.loads((mounted.session(session_id) / "session.json").read_bytes()))


def ids(mounted: Mount) -> set[str]:
    return set(os.listdir(mounted / "by-id"))


def listed_sessions(directory: Path) -> list[str]:
    """The names of the sessions in a workspace, which alone start with a date."""
    return sorted(name for name in os.listdir(directory) if name[:4].isdigit())


def contents(directory: Path) -> dict[str, bytes]:
    """Every regular file below, but the side files that SQLite makes for any reader."""
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
        and not path.is_symlink()
        and not path.name.endswith("-shm")
        and not (path.name.endswith("-wal") and path.stat().st_size == 0)
    }
