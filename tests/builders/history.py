"""A conversation as its user would describe it, and the interface that writes one to a store."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Union

# 2026-03-01T12:00:00Z: long enough ago that nothing counts as running.
DEFAULT_TIME = 1_772_366_400_000


def dumps(value: Any) -> str:
    """JSON as JavaScript writes it: only a lone surrogate and control characters are escaped."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


@dataclass
class Say:
    text: str


@dataclass
class Think:
    text: str


@dataclass
class Call:
    """A tool call. Each builder uses its agent's own tool and field names for the kind."""

    kind: Literal["shell", "read", "edit"]
    subject: str  # the command or the path
    output: str = ""
    exit_code: int = 0
    pending: bool = False


@dataclass
class File:
    name: str
    mime: str
    data: bytes


Part = Union[Say, Think, Call]


@dataclass
class Turn:
    """A prompt and the whole reply. Builders end a stored step after each run of calls."""

    prompt: str
    reply: list[Part] = field(default_factory=list)
    files: list[File] = field(default_factory=list)


@dataclass
class Chat:
    title: str | None
    turns: list[Turn] = field(default_factory=list)
    directory: str = "/home/dev/shop"
    created: int = DEFAULT_TIME  # each stored record comes a second after the one before
    children: list[Chat] = field(default_factory=list)  # sub-sessions
    id: str | None = None  # the builder fills this in where it is not given


def steps(reply: list[Part]) -> Iterator[list[Part]]:
    """A model step ends after each run of calls."""
    step: list[Part] = []
    for part in reply:
        if step and isinstance(step[-1], Call) and not isinstance(part, Call):
            yield step
            step = []
        step.append(part)
    if step:
        yield step


class Builder(ABC):
    """Writes one format under a home directory, as the agent itself would.

    Every call is visible to other processes when it returns. The same calls give the same ids.
    """

    agent: ClassVar[str]  # the agent's word in names
    # What the format cannot store, of: "titles", "reasoning", "tool_output", "exit_codes",
    # "pending", "files", "children", "grandchildren", "tools", "start_time".
    lacks: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, home: Path) -> None:
        self.home = home

    @abstractmethod
    def add(self, chat: Chat) -> str:
        """Stores the chat and its children, sets their ids, and returns the chat's."""

    @abstractmethod
    def append(self, chat: Chat, turn: Turn) -> None:
        """Stores one more turn of a chat that was added, and adds it to `chat.turns`."""

    def close(self) -> None:
        """Lets go of the store, as when the agent exits."""

    def reopen(self) -> None:
        """Takes it up again after close()."""
