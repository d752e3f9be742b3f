"""Reading usage.tsv, and history that is large enough to measure."""

from __future__ import annotations

import csv
import io
from pathlib import Path
from random import Random
from typing import Any

from builders.history import Call, Chat, Say, Think, Turn

CONTENTS = ("text", "tools", "reasoning", "attachments", "other")


def usage(directory: Path) -> list[dict[str, Any]]:
    table = io.StringIO((directory / "usage.tsv").read_text())
    return [
        row | {name: int(row[name]) for name in ("bytes", *CONTENTS)}
        for row in csv.DictReader(table, delimiter="\t")
    ]


def total(rows: list[dict[str, Any]], kind: str | None = None) -> int:
    return sum(row["bytes"] for row in rows if kind in (None, row["kind"]))


def bytes_below(directory: Path, *but: str) -> int:
    """The size of all files, but for those whose paths match one of these patterns."""
    files = (path for path in directory.rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files if not any(map(path.match, but)))


def busy_chat(title: str, turns: int = 20, output: int = 20_000) -> Chat:
    """Mostly tool output, of any length up to `output`."""
    random = Random(title)

    def words(most: int) -> str:
        return random.randbytes(random.randint(10, most // 2)).hex()

    def turn() -> Turn:
        calls = [Call("shell", f"make {words(40)}", words(output)) for _ in range(3)]
        return Turn(words(200), [Think(words(1000)), *calls, Say(words(600))])

    return Chat(title, [turn() for _ in range(turns)])
