"""The tables of OpenCode's database, as each generation of the client lays them out."""

TIMES = "time_created integer NOT NULL, time_updated integer NOT NULL"


def owned_by(table: str) -> str:
    return f"text NOT NULL REFERENCES {table}(id) ON DELETE CASCADE"


def session_table(name: str, *more_columns: str) -> str:
    return f"""
CREATE TABLE IF NOT EXISTS {name} (
    id text PRIMARY KEY, project_id {owned_by("project")}, parent_id text, slug text NOT NULL,
    directory text NOT NULL, title text, version text NOT NULL, summary_diffs text, revert text,
    {", ".join([TIMES, "time_compacting integer", "time_archived integer", *more_columns])});
CREATE INDEX IF NOT EXISTS {name}_project_idx ON {name} (project_id);
CREATE INDEX IF NOT EXISTS {name}_parent_idx ON {name} (parent_id);
"""


def directory_table(name: str) -> str:
    return f"""
CREATE TABLE IF NOT EXISTS {name} (
    project_id {owned_by("project")}, directory text NOT NULL, strategy text,
    time_created integer NOT NULL, PRIMARY KEY (project_id, directory));
"""


def session_message_table(sessions: str) -> str:
    return f"""
CREATE TABLE IF NOT EXISTS session_message (
    id text PRIMARY KEY, session_id {owned_by(sessions)}, type text NOT NULL,
    seq integer NOT NULL, {TIMES}, data text NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS session_message_seq_idx ON session_message (session_id, seq);
CREATE INDEX IF NOT EXISTS session_message_type_idx ON session_message (session_id, type, seq);
CREATE INDEX IF NOT EXISTS session_message_time_idx
    ON session_message (session_id, time_created, id);
"""


LATER_COLUMNS = (
    "workspace_id text",
    "path text",
    "agent text",
    "model text",
    "cost real NOT NULL DEFAULT 0",
    "tokens_input integer NOT NULL DEFAULT 0",
    "tokens_output integer NOT NULL DEFAULT 0",
)
V2_COLUMNS = (
    *LATER_COLUMNS,
    "fork_session_id text",
    "fork_boundary text",
    "time_suspended integer",
    "time_busy integer",
)

ALWAYS = f"""
CREATE TABLE IF NOT EXISTS project (
    id text PRIMARY KEY, worktree text NOT NULL, vcs text, name text, {TIMES},
    sandboxes text NOT NULL);
CREATE TABLE IF NOT EXISTS credential (
    id text PRIMARY KEY, label text NOT NULL, value text NOT NULL, {TIMES});
"""

EVENTS = """
CREATE TABLE IF NOT EXISTS event_sequence (
    aggregate_id text PRIMARY KEY, seq integer NOT NULL, owner_id text);
CREATE TABLE IF NOT EXISTS event (
    id text PRIMARY KEY,
    aggregate_id text NOT NULL REFERENCES event_sequence(aggregate_id) ON DELETE CASCADE,
    seq integer NOT NULL, type text NOT NULL, data text NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS event_aggregate_seq_idx ON event (aggregate_id, seq);
"""

V1_MESSAGES = f"""
CREATE TABLE IF NOT EXISTS message (
    id text PRIMARY KEY, session_id {owned_by("session")}, {TIMES}, data text NOT NULL);
CREATE INDEX IF NOT EXISTS message_session_idx ON message (session_id, time_created, id);
CREATE TABLE IF NOT EXISTS part (
    id text PRIMARY KEY, message_id {owned_by("message")}, session_id text NOT NULL, {TIMES},
    data text NOT NULL);
CREATE INDEX IF NOT EXISTS part_message_idx ON part (message_id, id);
CREATE INDEX IF NOT EXISTS part_session_idx ON part (session_id);
CREATE TABLE IF NOT EXISTS session_share (
    session_id {owned_by("session")} PRIMARY KEY, id text NOT NULL, secret text NOT NULL,
    url text NOT NULL, {TIMES});
"""

V2_SIDE_TABLES = f"""
CREATE TABLE IF NOT EXISTS session_part (
    message_id {owned_by("session_message")}, session_id {owned_by("session_v2")},
    ordinal integer NOT NULL, type text NOT NULL, call_id text, {TIMES}, data text NOT NULL,
    PRIMARY KEY (message_id, ordinal));
CREATE TABLE IF NOT EXISTS blob (
    hash text PRIMARY KEY, mime text NOT NULL, bytes integer NOT NULL, data blob NOT NULL,
    time_created integer NOT NULL);
CREATE TABLE IF NOT EXISTS blob_ref (
    session_id {owned_by("session_v2")}, message_id text NOT NULL,
    hash text NOT NULL REFERENCES blob(hash) ON DELETE CASCADE, seq integer NOT NULL,
    PRIMARY KEY (session_id, message_id, hash));
CREATE TABLE IF NOT EXISTS kv (key text PRIMARY KEY, value text NOT NULL, {TIMES});
"""

EARLY_V1 = ALWAYS + session_table("session") + V1_MESSAGES
V1 = (
    ALWAYS
    + EVENTS
    + session_table("session", *LATER_COLUMNS)
    + V1_MESSAGES
    + directory_table("project_directory")
    + session_message_table("session")
)
PREVIEW = ALWAYS + EVENTS + session_table("session", *V2_COLUMNS) + session_message_table("session")
V2 = (
    ALWAYS
    + EVENTS
    + session_table("session_v2", *V2_COLUMNS)
    + session_message_table("session_v2")
    + directory_table("worktree")
    + V2_SIDE_TABLES
)
