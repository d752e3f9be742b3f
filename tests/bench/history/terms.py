"""Rare terms, and their planting. Each planting is a line of its own, and so one hit."""

from __future__ import annotations

import re

from bench.history.corpus import Corpus
from builders.history import Call, Chat, Say

COUNT = 60
# For each term, whatever the size of the history.
PLANTINGS = {"conversation": 8, "tools": 16}


def invent(corpus: Corpus) -> list[str]:
    """Most are made of real words, since an n-gram filter rules out gibberish too easily."""
    japanese = sorted(set(re.findall("[一-龥]{2}", corpus.cut("japanese", 200_000))))
    shapes = (
        lambda: corpus.phrase(3, "_"),
        lambda: corpus.phrase(3),
        lambda: corpus.phrase(3).title().replace(" ", ""),
        lambda: f"{corpus.rng.getrandbits(48):012x}",
        lambda: "".join(corpus.rng.sample(japanese, 3)),
    )
    return [shapes[number % len(shapes)]() for number in range(COUNT)]


def plant(corpus: Corpus, chat: Chat, term: str, place: str) -> bool:
    """False where the chat has no such place. Prompts are spared, as one may become a title."""
    parts = [part for each in (chat, *chat.children) for turn in each.turns for part in turn.reply]
    if place == "tools":
        field, hosts = "output", [part for part in parts if isinstance(part, Call)]
    else:
        field, hosts = "text", [part for part in parts if isinstance(part, Say)]
    if not hosts:
        return False
    host = corpus.rng.choice(hosts)
    lines = getattr(host, field).split("\n")
    lines.insert(corpus.rng.randint(0, len(lines)), f"{corpus.phrase(2)} {term} {corpus.phrase(3)}")
    setattr(host, field, "\n".join(lines))
    return True
