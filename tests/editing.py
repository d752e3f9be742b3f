"""Giving commands to control files, and comparing stores before and after."""

from __future__ import annotations

import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from builders.history import Builder, Call, Chat, Part, Say, Think, Turn
from mounting import Mount, wait_for

SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass
class Outcome:
    error: str | None  # the name of the write's errno, such as "EBUSY"
    text: str

    def value(self, key: str) -> str:
        """What follows "KEY: " on its one line, as for "id" and "trash"."""
        prefix = f"{key}: "
        (line,) = (line for line in self.text.splitlines() if line.startswith(prefix))
        return line.removeprefix(prefix)


def send(directory: Path, verb: str, line: str) -> Outcome:
    """Writes to `directory/control/verb`, and reads on, since a delete takes the name away."""
    with open(directory / "control" / verb, "r+b", buffering=0) as file:
        error = None
        try:
            file.write(line.encode() + b"\n")
        except OSError as failure:
            error = errno.errorcode[failure.errno]
        file.seek(0)
        return Outcome(error, file.readall().decode())


def do(directory: Path, verb: str, line: str = "run") -> Outcome:
    """The same for a command that must succeed."""
    outcome = send(directory, verb, line)
    assert outcome.error is None, outcome.text
    return outcome


def plan(directory: Path, verb: str, arguments: str = "") -> str:
    """Makes a plan, and returns the command that confirms it."""
    return "confirm " + do(directory, verb, f"plan {arguments}").value("id")


def offering(mounted: Mount, session_id: str | None, verb: str) -> Path:
    """The session's directory. Skips the test if its format has no such control file."""
    session = mounted.session(session_id)
    if verb not in os.listdir(session / "control"):
        pytest.skip(f"the format offers no {verb}")
    return session


def trash(mounted: Mount) -> list[str]:
    """The names in trash/, oldest first."""
    return os.listdir(mounted / "trash")


def trash_directory(mounted: Mount) -> Path:
    return mounted.home / ".local/share/convofs/trash"


@contextmanager
def jobs_held(mounted: Mount) -> Iterator[None]:
    """Keeps every job waiting for its turn, as an edit by another mount would."""
    trash_directory(mounted).mkdir(parents=True, exist_ok=True)
    directory = os.open(trash_directory(mounted), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        yield
    finally:
        os.close(directory)


def await_job(mounted: Mount) -> dict[str, Any]:
    """The one job that is under way, once there is one."""
    (job,) = wait_for(lambda: mounted.status()["jobs"])
    return dict(job)


def worked(builder: Builder, word: str) -> Turn:
    """A turn with reasoning and a tool call where the format has them. Each text has the word."""
    reply: list[Part] = [Say(f"looking {word}"), Say(f"answer {word}")]
    if "tools" not in builder.lacks:
        reply.insert(1, Call("shell", f"command {word}", f"output {word}"))
    if "reasoning" not in builder.lacks:
        reply.insert(0, Think(f"thought {word}"))
    return Turn(f"ask {word}", reply)


def add_chat(builder: Builder, *words: str, **facts: Any) -> Chat:
    """Stores a chat with such a turn for each word."""
    chat = Chat(f"About {words[0]}", [worked(builder, word) for word in words], **facts)
    builder.add(chat)
    return chat


def add_family(builder: Builder, word: str) -> Chat:
    """The same with a child and a grandchild, where the format has them."""
    children: list[Chat] = []
    for generation in ("grandchildren", "children"):
        if not builder.lacks & {generation, "children"}:
            turns = [worked(builder, f"{word} {generation}")]
            children = [Chat("Helper", turns, children=children)]
    return add_chat(builder, word, children=children)


def family_ids(chat: Chat) -> set[str | None]:
    return {chat.id}.union(*map(family_ids, chat.children))


def resume(builder: Builder, chat: Chat, word: str) -> None:
    """The agent starts, adds a turn to the chat, and exits."""
    builder.reopen()
    builder.append(chat, worked(builder, word))
    builder.close()


def stripped_numbers(mounted: Mount, session_id: str | None) -> list[int]:
    """The replies that have neither a tool call nor reasoning."""
    return [
        message["number"]
        for message in mounted.messages(session_id)
        if message["role"] == "assistant"
        and not any(part["type"] in ("tool", "reasoning") for part in message["parts"])
    ]


def columns(table: str) -> str:
    """Where in the file a table starts is not content."""
    return "type, name, sql" if table == "sqlite_schema" else "*"


def database_rows(path: Path) -> dict[str, list[str]]:
    """Each table's rows, sorted. A full-text index is compared by content, not by its layout."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="surrogateescape")
        tables = database.execute("PRAGMA main.table_list").fetchall()
        return {
            name: sorted(map(repr, database.execute(f'SELECT {columns(name)} FROM "{name}"')))
            for _, name, kind, *_ in tables
            if kind in ("table", "virtual")
        }


def snapshot(home: Path) -> dict[str, Any]:
    """All that is below `home`, comparably: a database by its rows, any other file by its bytes.

    Databases are told by name. Opening one to look would drop the locks of a builder's connection.
    """
    found: dict[str, Any] = {}
    for path in sorted(home.rglob("*")):
        name = str(path.relative_to(home))
        if path.is_symlink():
            found[name] = ("link", os.readlink(path))
        elif path.is_dir():
            found[name] = "directory"
        elif path.suffix in (".db", ".vscdb", ".sqlite"):
            found |= {f"{name}:{table}": rows for table, rows in database_rows(path).items()}
        elif not name.endswith(SQLITE_SIDE_FILES):
            found[name] = (oct(path.stat().st_mode), path.read_bytes())
    return found


def holders(state: dict[str, Any], text: str) -> list[str]:
    """The files and tables of a snapshot that have this ASCII text in their name or content."""
    return [name for name, content in state.items() if text in name or text in repr(content)]
