"""Makes up conversations with the proportions of real ones: nearly all of it is tool output."""

from __future__ import annotations

import math

from bench.history.corpus import Corpus
from builders.history import DEFAULT_TIME, Call, Chat, File, Part, Say, Think, Turn

DAY = 86_400_000
PROJECTS = "shop-api web infra billing mobile docs search etl auth cli 在庫管理 dotfiles".split()
COMMANDS = ("git show", "grep -rn", "make", "npm test --", "pytest -k", "cargo test")


def part_length(part: Part) -> int:
    return len(part.output if isinstance(part, Call) else part.text)


def turn_length(turn: Turn) -> int:
    return len(turn.prompt) + sum(map(part_length, turn.reply))


class Author:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.rng = corpus.rng

    def length(self, median: int, most: int, spread: float = 1.0) -> int:
        return min(most, 20 + int(self.rng.lognormvariate(math.log(median), spread)))

    def session_lengths(self, total: int) -> list[int]:
        """Two huge sessions, then a long tail of small ones."""
        lengths = [min(total // share, 40_000_000) for share in (10, 20)]
        left = total - sum(lengths)
        while left > 0:
            lengths.append(self.length(50_000, min(left, total // 20), spread=1.5))
            left -= lengths[-1]
        return lengths

    def call(self) -> Call:
        path = f"src/{self.corpus.phrase(2, '/')}.{self.rng.choice(('py', 'c', 'ts'))}"
        roll = self.rng.random()
        if roll < 0.15:
            return Call("edit", path, self.corpus.passage("code", self.length(500, 5000)))
        kind = "prose" if self.rng.random() < 0.1 else "code"
        if roll < 0.6:
            return Call("read", path, self.corpus.passage(kind, self.length(5000, 50_000)))
        output = self.corpus.passage(kind, self.length(1200, 30_000, spread=1.4))
        return Call("shell", f"{self.rng.choice(COMMANDS)} {path}", output, int(roll > 0.95))

    def step(self, language: str) -> list[Part]:
        parts: list[Part] = []
        if self.rng.random() < 0.4:
            parts.append(Think(self.corpus.passage("prose", self.length(400, 8000))))
        if not parts or self.rng.random() < 0.3:
            parts.append(Say(self.corpus.passage(language, self.length(80, 1000))))
        return parts + [self.call() for _ in range(self.rng.choice((1, 1, 1, 2, 3)))]

    def turn(self, steps: int, language: str = "prose") -> Turn:
        """The reply takes `steps` model steps, of which the last is the answer."""
        reply = [part for _ in range(steps - 1) for part in self.step(language)]
        answer = self.corpus.passage(language, self.length(600, 8000))
        if self.rng.random() < 0.2:
            answer += f"\n\n```\n{self.corpus.passage('code', self.length(300, 3000))}\n```"
        return Turn(self.corpus.passage(language, self.length(150, 8000)), [*reply, Say(answer)])

    def screenshot(self) -> File:
        data = b"\x89PNG\r\n\x1a\n" + self.rng.randbytes(self.length(80_000, 1_000_000, 0.7))
        return File("screenshot.png", "image/png", data)

    def empty_chat(self) -> Chat:
        project = self.rng.choices(PROJECTS, [1 / rank for rank in range(1, len(PROJECTS) + 1)])[0]
        created = DEFAULT_TIME - self.rng.randrange(365 * DAY)
        return Chat(self.corpus.phrase(4).capitalize(), [], f"/home/dev/{project}", created)

    def fill(self, chat: Chat, length: int) -> Chat:
        """Adds about `length` characters of text."""
        language = "japanese" if self.rng.random() < 0.06 else "prose"
        while length > 0:
            turn = self.turn(self.rng.randint(1, min(12, 1 + length // 4000)), language)
            if self.rng.random() < 0.015:
                turn.files.append(self.screenshot())
            chat.turns.append(turn)
            length -= turn_length(turn)
        return chat

    def chat(self, length: int) -> Chat:
        """About `length` characters, sub-sessions included."""
        chat = self.empty_chat()
        if length > 100_000 and self.rng.random() < 0.4:
            for number in range(1, self.rng.randint(2, 4)):
                created = chat.created + number * 9000
                child = Chat(self.corpus.phrase(3), [], chat.directory, created)
                share = min(length // 6, 300_000)
                chat.children.append(self.fill(child, share))
                length -= share
        return self.fill(chat, length)
