"""Reading search/, and a brute-force search of the mounted files to compare it with."""

from __future__ import annotations

import json
import re
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from builders.claude import ClaudeBuilder
from builders.history import Chat, Say, Turn
from mounting import Mount, wait_for

MARK = "[\u0300-\u036f\u3099]"


class Hit(NamedTuple):
    path: str  # from the top of the mount
    line: int
    column: int


@dataclass
class Query:
    text: str
    scope: str = ""  # a workspace or a session, from the top of the mount
    tools: bool = False
    words: bool = False
    since: str | None = None
    until: str | None = None

    def terms(self) -> list[str]:
        return fold(self.text).split() if self.words else [fold(self.text)]

    def directory(self, mounted: Mount) -> Path:
        names = ["+tools"] * self.tools + ["+words"] * self.words
        names += [f"+{key}={day}" for key in ("since", "until") if (day := getattr(self, key))]
        name = re.sub("[%/+.]", lambda match: f"%{ord(match[0]):02X}", self.text)
        return mounted.root.joinpath(self.scope, "search", *names, name)


def saying(*replies: str, **fields: Any) -> Chat:
    return Chat("A", [Turn("Go", [Say(reply)]) for reply in replies], **fields)


def write_endless_history(home: Path) -> str:
    """Minutes of scanning in two megabytes, after a newest session, whose id is returned."""
    claude = ClaudeBuilder(home)
    original = claude.logs[claude.add(saying(*["e\u0301" * 20_000] * 32))].path
    for number in range(1000):
        original.with_stem(f"{number:08}-0000-4000-8000-{number:012}").hardlink_to(original)
    newest = saying("\n".join(["early"] * 250), created=int(time.time() + 60) * 1000)
    return claude.add(newest)


def lines_of(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]


def hits_in(mounted: Mount, path: Path) -> list[Hit]:
    """Those of a results.txt or an all.txt."""
    pattern = re.compile(rf"{re.escape(str(mounted.root))}/(.+?):(\d+):(\d+): ")
    matches = map(pattern.match, lines_of(path))
    return [Hit(match[1], int(match[2]), int(match[3])) for match in matches if match]


def pages(directory: Path) -> Iterator[Path]:
    yield directory
    while (directory / "next").is_symlink():
        directory = (directory / "next").resolve()
        yield directory


def paged_hits(mounted: Mount, directory: Path) -> list[Hit]:
    return [hit for page in pages(directory) for hit in hits_in(mounted, page / "results.txt")]


def excerpts(directory: Path) -> list[str]:
    return [json.loads(line)["excerpt"] for line in lines_of(directory / "all.jsonl")]


def wait_for_filter(mounted: Mount) -> None:
    def is_whole() -> bool:
        state = mounted.status()["filter"]
        return bool(state["sessions"] == state["of"] and not state["building"])

    wait_for(is_whole, patience=120, interval=0.05)


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFD", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFC", folded)


class Line(NamedTuple):
    """A line of history, and where in a file it starts."""

    start: Hit
    text: str
    folded: str
    is_conversation: bool
    first_day: str
    last_day: str

    def hit(self, terms: list[str]) -> Hit:
        match = min(self.folded.index(term) for term in terms if term in self.folded)
        before = ""
        for plain, cluster in re.findall(f"([ -~]+)(?!{MARK})|(.{MARK}*)", self.text):
            if match < len(fold(plain + cluster)):
                before += plain[:match]
                break
            match -= len(fold(plain + cluster))
            before += plain + cluster
        if self.start.path.endswith(".json"):
            before = json.dumps(before, ensure_ascii=False)[1:-1]
        return self.start._replace(column=self.start.column + len(before.encode()))


def history_in(part: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each text of a part, after the label that the message file gives it."""
    if part["type"] == "tool":
        yield "\n## Tool: ", part["name"]
        for name, value in part["input"].items():
            label = f"\n{name}:" + ("\n" if "\n" in value else " ")
            yield "```\n" if name == "text" else label, value
        yield from (("```\n", part[key]) for key in ("output", "error") if part[key])
    elif part["type"] not in ("attachment", "skipped"):
        yield "\n\n", part["text"].strip("\n")


def message_lines(mounted: Mount, path: str) -> Iterator[Line]:
    """The .json says what is history, and the .md where it is."""
    message = json.loads((mounted / path).with_suffix(".json").read_bytes())
    markdown = (mounted / path).read_bytes().decode()
    day, offset = message["time"][:10], 0
    for part in message["parts"]:
        for label, text in history_in(part):
            offset = markdown.index(label + text, offset) + len(label)
            first = markdown.count("\n", 0, offset) + 1
            column = len(markdown[markdown.rfind("\n", 0, offset) + 1:offset].encode()) + 1
            for index, line in enumerate(text.split("\n")):
                start = Hit(path, first + index, 1 if index else column)
                yield Line(start, line, fold(line), part["type"] == "text", day, day)
            offset += len(text.rstrip("\n"))


def session_lines(mounted: Mount, path: str) -> Iterator[Line]:
    described = (mounted / path / "session.json").read_bytes().decode()
    facts = json.loads(described)
    if title := facts["title"]:
        above, _, before = described.partition('"title": "')[0].rpartition("\n")
        start = Hit(f"{path}/session.json", above.count("\n") + 2, len(before + '"title": "') + 1)
        yield Line(start, title, fold(title), True, facts["created"][:10], facts["updated"][:10])
    for file in sorted((mounted / path / "messages").iterdir()):
        yield from message_lines(mounted, f"{path}/messages/{file.name}")


class BruteForce:
    """Every line of every session, read once."""

    def __init__(self, mounted: Mount) -> None:
        paths = (Path(session["path"]).relative_to(mounted.root) for session in mounted.sessions())
        self.sessions = {str(path): list(session_lines(mounted, str(path))) for path in paths}

    def search(self, query: Query) -> list[Hit]:
        return sorted(line.hit(query.terms()) for line in self.lines(query))

    def lines(self, query: Query) -> list[Line]:
        found: list[Line] = []
        for path, lines in self.sessions.items():
            if query.scope and not f"{path}/".startswith(f"{query.scope}/"):
                continue
            matching = [
                {
                    line
                    for line in lines
                    if term in line.folded
                    and (line.is_conversation or query.tools)
                    and line.last_day >= (query.since or "0")
                    and line.first_day <= (query.until or "9")
                }
                for term in query.terms()
            ]
            if all(matching):
                found += set().union(*matching)
        return found
