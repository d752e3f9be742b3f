"""Extreme shapes, each alone in an OpenCode 2 store. A writer returns the id of a session."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from bench.history.chats import Author
from bench.history.corpus import Corpus
from builders.history import Call, Chat, Say, Turn
from builders.opencode import OpenCode2

WIDE_SESSIONS = 5000
LONG_STEPS = 17_500
STEPS_PER_TURN = 5
HUGE_BYTES = 100_000_000


def wide(author: Author, builder: OpenCode2) -> str:
    for _ in range(WIDE_SESSIONS):
        chat = author.empty_chat()
        chat.directory = "/home/dev/wide"
        chat.turns.append(author.turn(2))
        builder.add(chat)
    return str(chat.id)


def long(author: Author, builder: OpenCode2) -> str:
    def turn() -> Turn:
        reply = []
        for _ in range(STEPS_PER_TURN - 1):
            output = author.corpus.passage("code", author.length(600, 10_000))
            reply += [Say(author.corpus.phrase(8)), Call("shell", "make check", output)]
        return Turn(author.corpus.phrase(12), [*reply, Say(author.corpus.passage("prose", 300))])

    return builder.add(Chat("Long", [turn() for _ in range(LONG_STEPS // STEPS_PER_TURN)]))


def huge(author: Author, builder: OpenCode2) -> str:
    chat = Chat("Huge")
    builder.add(chat)
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    while builder.execute(size)[0][0] < HUGE_BYTES:
        builder.append(chat, author.turn(author.rng.randint(1, 12)))
    return str(chat.id)


SHAPES = {"wide": wide, "long": long, "huge": huge}


def write(corpus: Corpus, home: Path, name: str) -> str:
    with closing(OpenCode2(home)) as builder:
        return SHAPES[name](Author(corpus), builder)
