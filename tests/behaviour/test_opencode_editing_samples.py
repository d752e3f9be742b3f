"""Editing stores that real OpenCode clients wrote."""

import json
import sqlite3
from contextlib import closing

import pytest

from builders.opencode import DATA
from editing import database_rows, do, holders, send, snapshot

DATABASES = ["opencode-1", "opencode-2", "opencode-2-media", "opencode-1-then-2"]
SAMPLES = [*DATABASES, "opencode-json-tree"]


def texts(mounted, session):
    return [
        (each["number"], each["role"], [part for part in each["parts"] if part["type"] == "text"])
        for each in mounted.messages(session)
    ]


@pytest.mark.parametrize("name", SAMPLES)
def test_deleting_every_session_leaves_no_message_and_restore_brings_all_back(name, sample, mount):
    home = sample(name) / "home"
    before = snapshot(home)
    mounted = mount("--home", home)
    sessions = mounted.sessions()
    for session in sessions:
        if not session.get("parent"):
            do(mounted.session(session["id"]), "delete")
    after = snapshot(home)
    assert mounted.sessions() == []
    assert [holders(after, session["id"]) for session in sessions] == [[]] * len(sessions)
    assert not holders(after, "tool-output/tool_") and not after.get(f"{DATA}/opencode.db:blob")

    do(mounted.root, "restore", "all")
    assert snapshot(home) == before


@pytest.mark.parametrize("name", SAMPLES)
def test_stripping_everything_keeps_the_text_and_restore_brings_all_back(name, sample, mount):
    home = sample(name) / "home"
    before = snapshot(home)
    mounted = mount("--home", home)
    said = {each["id"]: texts(mounted, each["id"]) for each in mounted.sessions()}
    do(mounted.root, "strip")
    assert {session: texts(mounted, session) for session in said} == said
    assert not holders(snapshot(home), "tool-output/tool_")
    assert "stripped 0 sessions" in send(mounted.root, "strip", "run").text

    do(mounted.root, "restore", "all")
    assert snapshot(home) == before


@pytest.mark.parametrize("name", DATABASES)
def test_a_compaction_adds_one_message_and_restore_takes_it_away(name, sample, mount):
    folder = sample(name)
    database = folder / "home" / DATA / "opencode.db"
    session = json.loads((folder / "labels.json").read_text())["compacted"]
    before = database_rows(database)
    mounted = mount("--home", folder / "home")
    said = texts(mounted, session)
    (folder / "summary").write_text("All is well.")
    do(mounted.session(session), "compact", f"run summary={folder}/summary")

    *earlier, (_, role, [summary]) = texts(mounted, session)
    assert (earlier, role, summary["text"].strip()) == (said, "compaction", "All is well.")
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
    do(mounted.root, "restore", "all")
    assert database_rows(database) == before


@pytest.mark.parametrize("name", DATABASES)
def test_erase_names_the_forks_that_keep_a_copy(name, sample, mount):
    folder = sample(name)
    labels = json.loads((folder / "labels.json").read_text())
    outcome = do(mount("--home", folder / "home").session(labels["main"]), "delete", "run erase")
    assert labels["fork_used"] in outcome.text and labels["compacted"] not in outcome.text
