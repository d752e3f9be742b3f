"""Putting into a store what no agent would."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path

from editing import SQLITE_SIDE_FILES

DATABASE_SUFFIXES = (".db", ".vscdb", ".sqlite")


def databases(home: Path) -> list[Path]:
    return sorted(path for path in home.rglob("*") if path.suffix in DATABASE_SUFFIXES)


def plain_files(home: Path) -> list[Path]:
    others = DATABASE_SUFFIXES + SQLITE_SIDE_FILES
    return [path for path in home.rglob("*") if path.is_file() and not path.name.endswith(others)]


def tables(database: sqlite3.Connection) -> list[str]:
    listed = database.execute("PRAGMA main.table_list").fetchall()
    return [name for _, name, kind, *_ in listed if kind == "table" and "sqlite_" not in name]


def replace_in_database(path: Path, old: str, new: str) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        for table in tables(database):
            for _, column, *_ in database.execute(f'PRAGMA table_info("{table}")').fetchall():
                replaced = f'replace("{column}", :old, :new)'
                database.execute(
                    f'UPDATE "{table}" SET "{column}" = iif(typeof("{column}") = \'blob\', '
                    f'CAST({replaced} AS BLOB), {replaced}) WHERE instr("{column}", :old)',
                    {"old": old, "new": new},
                )


def replace_everywhere(home: Path, old: str, new: str) -> None:
    """In the content of every file and row. Files keep their names and times."""
    for path in databases(home):
        replace_in_database(path, old, new)
    for path in plain_files(home):
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def count_stored(home: Path, text: str) -> int:
    """The copies of a text in files and rows."""
    values: list[object] = [path.read_bytes() for path in plain_files(home)]
    for path in databases(home):
        with closing(sqlite3.connect(path)) as database:
            for table in tables(database):
                values += chain(*database.execute(f'SELECT * FROM "{table}"'))
    stored = (value.encode() if isinstance(value, str) else value for value in values)
    return sum(value.count(text.encode()) for value in stored if isinstance(value, bytes))
