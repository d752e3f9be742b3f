"""What the builders of append-only JSON Lines files share."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from builders.history import Call, Part

Json = dict[str, Any]


def stable_uuid(*seed: object) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(repr(seed).encode()).digest()[:16], version=4))


def responses(reply: list[Part]) -> Iterator[list[Part]]:
    """Cuts a reply into the model's responses: one ends after each run of calls."""
    start = 0
    for end in range(1, len(reply) + 1):
        if end == len(reply) or (
            isinstance(reply[end - 1], Call) and not isinstance(reply[end], Call)
        ):
            yield reply[start:end]
            start = end


class Log:
    """One session's file. Records collect in `pending` until flush()."""

    def __init__(self, path: Path, session_id: str, created: int) -> None:
        self.path = path
        self.id = session_id
        self.time = created - 1000
        self.pending: list[Json] = []
        self._ids = 0

    def new_id(self) -> str:
        self._ids += 1
        return stable_uuid(self.id, self._ids)

    def now(self) -> str:
        moment = datetime.fromtimestamp(self.time // 1000, timezone.utc)
        return f"{moment:%Y-%m-%dT%H:%M:%S}.{self.time % 1000:03}Z"

    def tick(self) -> str:
        self.time += 1000
        return self.now()

    def flush(self) -> None:
        lines = "".join(
            json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n"
            for record in self.pending
        )
        self.pending.clear()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            # As JavaScript does, this writes a lone surrogate as an escape.
            file.write(lines.encode(errors="backslashreplace"))
        os.utime(self.path, ns=(self.time * 10**6, self.time * 10**6))
