"""The databases beside Codex's rollouts, which hold copies of their text and offsets into them."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Any

# The columns that hold text, a path or a position; Codex has more.
TABLES = {
    "threads": (
        "state_5",
        """id TEXT PRIMARY KEY, rollout_path TEXT NOT NULL, created_at INTEGER NOT NULL,
        updated_at INTEGER NOT NULL, cwd TEXT NOT NULL, title TEXT NOT NULL,
        first_user_message TEXT NOT NULL, preview TEXT NOT NULL, name TEXT,
        tokens_used INTEGER NOT NULL, archived INTEGER NOT NULL, history_mode TEXT NOT NULL""",
    ),
    "thread_spawn_edges": (
        "state_5",
        """parent_thread_id TEXT NOT NULL, child_thread_id TEXT NOT NULL PRIMARY KEY,
        status TEXT NOT NULL""",
    ),
    "thread_read_receipts": (
        "state_5",
        "thread_id TEXT PRIMARY KEY NOT NULL, revision TEXT NOT NULL, last_published_turn TEXT",
    ),
    "thread_turns": (
        "thread_history_1",
        """thread_id TEXT NOT NULL, turn_id TEXT NOT NULL, rollout_ordinal INTEGER NOT NULL,
        rollout_byte_offset INTEGER, status TEXT NOT NULL, rollout_end_ordinal INTEGER,
        rollout_end_byte_offset INTEGER, PRIMARY KEY (thread_id, turn_id)""",
    ),
    "thread_items": (
        "thread_history_1",
        """thread_id TEXT NOT NULL, turn_id TEXT NOT NULL, item_id TEXT NOT NULL,
        rollout_ordinal INTEGER NOT NULL, created_at_ms INTEGER NOT NULL, item_json TEXT NOT NULL,
        item_type TEXT NOT NULL, PRIMARY KEY (thread_id, turn_id, item_id)""",
    ),
    "thread_history_projection_state": (
        "thread_history_1",
        """thread_id TEXT PRIMARY KEY, next_rollout_byte_offset INTEGER NOT NULL,
        next_rollout_ordinal INTEGER NOT NULL""",
    ),
    "turns": (
        "turn_metadata_1",
        """id INTEGER PRIMARY KEY, rollout TEXT NOT NULL, turn_id TEXT NOT NULL,
        position INTEGER NOT NULL, UNIQUE (rollout, turn_id)""",
    ),
    "facts": (
        "turn_metadata_1",
        """turn INTEGER NOT NULL, ordinal INTEGER NOT NULL, fact_index INTEGER NOT NULL,
        item_id TEXT, payload BLOB, PRIMARY KEY (turn, ordinal, fact_index)""",
    ),
}

# Codex has indexes on JSON, which some releases of SQLite distrust.
INDEXES = {
    "thread_history_1": """CREATE INDEX IF NOT EXISTS observed
        ON thread_items (thread_id, json_extract(item_json, '$.observed_at_ms'))""",
}


class Databases:
    """Collects rows and writes them in one transaction for each database."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.connections: dict[str, sqlite3.Connection] = {}
        self.rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def put(self, table: str, *row: Any) -> None:
        self.rows[table].append(row)

    def commit(self) -> None:
        for table, rows in self.rows.items():
            marks = ", ".join("?" * len(rows[0]))
            self._connect(TABLES[table][0]).executemany(
                f"INSERT OR REPLACE INTO {table} VALUES ({marks})", map(_storable, rows)
            )
        self.rows.clear()
        for connection in self.connections.values():
            connection.commit()

    def close(self) -> None:
        while self.connections:
            self.connections.popitem()[1].close()

    def _connect(self, name: str) -> sqlite3.Connection:
        if name not in self.connections:
            connection = self.connections[name] = sqlite3.connect(self.root / f"{name}.sqlite")
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
            for table, (database, columns) in TABLES.items():
                if database == name:
                    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
            connection.executescript(INDEXES.get(name, ""))
        return self.connections[name]


def _storable(row: tuple[Any, ...]) -> list[Any]:
    """SQLite's binding refuses half a surrogate pair."""
    return [
        value.encode(errors="replace").decode() if isinstance(value, str) else value
        for value in row
    ]
