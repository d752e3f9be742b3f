"""One home directory with the history of every agent."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bench.history import terms
from bench.history.chats import Author
from bench.history.corpus import Corpus
from builders.codex import Codex
from builders.formats import BUILDERS
from builders.history import Builder, Chat
from builders.opencode import OpenCode1

# Each format's share of the stored bytes, and the bytes that it stores for a character of text.
FORMATS = {
    "opencode-2": (0.25, 1.55),
    "cursor": (0.25, 5.35),
    "claude": (0.22, 2.8),
    "opencode-1": (0.12, 5.25),
    "codex": (0.11, 2.8),
    "gemini": (0.046, 4.6),
    "cursor-transcript": (0.004, 0.165),
}

Planting = tuple[str, str]  # a term and its place


@dataclass
class Written:
    sessions: int = 0  # sub-sessions included
    planted: Counter[Planting] = field(default_factory=Counter)
    typical: list[str] = field(default_factory=list)  # the ids of sessions of middling length


def share_plantings(rare_terms: list[str], rng: Random) -> dict[str, list[Planting]]:
    shared: dict[str, list[Planting]] = {name: [] for name in FORMATS}
    for place, count in terms.PLANTINGS.items():
        names = [n for n in FORMATS if place != "tools" or "tool_output" not in BUILDERS[n].lacks]
        for term in rare_terms:
            for name in rng.choices(names, [FORMATS[name][0] for name in names], k=count):
                shared[name].append((term, place))
    return shared


def open_builder(name: str, home: Path) -> Builder:
    """The two versions of OpenCode share a directory, as release channels do."""
    return OpenCode1(home, "opencode-stable.db") if name == "opencode-1" else BUILDERS[name](home)


def store(builder: Builder, chat: Chat) -> None:
    builder.add(chat)
    for each in (chat, *chat.children):
        each.turns.clear()  # some builders keep the chat
        if isinstance(builder, Codex):
            os.utime(builder.path(each), (builder.threads[each.id].time / 1000,) * 2)


def write(corpus: Corpus, home: Path, name: str, size: int, plantings: list[Planting]) -> Written:
    """Writes one format's share of a history of `size` bytes."""
    author, written = Author(corpus), Written()
    share, inflation = FORMATS[name]
    lengths = author.session_lengths(int(size * share / inflation))
    corpus.rng.shuffle(lengths)
    due = defaultdict(list)
    hosts = corpus.rng.choices(range(len(lengths)), lengths, k=len(plantings))
    for number, planting in zip(hosts, plantings):
        due[number].append(planting)
    with closing(open_builder(name, home)) as builder:
        for number, length in enumerate(lengths):
            chat = author.chat(length)
            written.planted.update(each for each in due[number] if terms.plant(corpus, chat, *each))
            store(builder, chat)
            written.sessions += 1 + len(chat.children)
            if 30_000 < length < 300_000:
                written.typical.append(str(chat.id))
    return written
