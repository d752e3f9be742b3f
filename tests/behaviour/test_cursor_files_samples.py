"""Public samples of Cursor's transcripts and store.db, against what their notes say of them."""

import json
from datetime import datetime

import pytest

from builders.cursor_cli import ChatStore
from cursor_reading import parts, sketch, utc

EDGES = "cursor-history/fixtures/transcripts"


@pytest.fixture
def public(sample):
    return sample("cursor-public")


@pytest.mark.parametrize(
    "name, prompts, replies, tools, notices, created",
    [
        ("entireio-cli/real_session_tool_use.jsonl", 1, 1, 7, 0, datetime(2026, 8, 24, 20, 1)),
        ("agi-cli/cursor-session.jsonl", 1, 1, 5, 0, datetime(2026, 8, 2, 10, 51)),
        ("agentsview/legacy-timestamps.txt", 2, 2, 0, 0, datetime(2026, 7, 2, 15, 11)),
        ("confab-web/main.jsonl", 3, 3, 13, 1, None),
        ("confab-web/subagent.jsonl", 1, 1, 7, 0, None),
        (f"{EDGES}/error-only.jsonl", 0, 0, 0, 1, None),
        (f"{EDGES}/user-only.jsonl", 1, 0, 0, 0, None),
        (f"{EDGES}/error-line.jsonl", 1, 1, 0, 1, None),
        (f"{EDGES}/multi-parts.jsonl", 0, 1, 2, 0, None),
    ],
)
def test_transcripts_have_their_counts(
    public, mount, name, prompts, replies, tools, notices, created
):
    mounted = mount("--source", public / name)
    [session] = mounted.sessions()
    roles = [role for role, _ in sketch(mounted, session["id"])]
    assert (roles.count("user"), roles.count("assistant")) == (prompts, replies)
    counts = [len(parts(mounted, session["id"], kind)) for kind in ["tool", "notice", "skipped"]]
    assert counts == [tools, notices, 0]
    assert created in (None, utc(session["created"]))
    assert mounted.run(r"grep -rE 'REDACTED|user_query|<timestamp>' workspaces").returncode == 1


def test_the_captured_transcript_reads_as_it_was_typed(public, mount):
    mounted = mount("--source", public / "entireio-cli/real_session_tool_use.jsonl")
    assert sketch(mounted, "real_session_tool_use")[0] == ("user", ["ls"])
    names = [tool["name"] for tool in parts(mounted, "real_session_tool_use", "tool")]
    assert names == ["Shell", "Write", "Read", "StrReplace", "Glob", "Grep", "Shell"]


def test_an_empty_transcript_is_an_empty_session(public, mount):
    folder = (public / EDGES).rename(public / "agent-transcripts")
    assert sketch(mount("--source", folder), "empty") == []


def test_transcripts_join_the_editors_database(public, mount):
    gnomon = public / "gnomon"
    mounted = mount("--source", gnomon / "state.vscdb", "--source", gnomon / "projects")
    assert sorted((session["id"], session["parent"]) for session in mounted.sessions()) == [
        ("demo-session", None),
        ("jsonl-only-session", None),
        ("old-only-session", None),
        ("sub-explore-1", "demo-session"),
    ]
    assert mounted.run("grep -r 'Reading the file' workspaces").returncode == 1
    assert len(sketch(mounted, "sub-explore-1")) == len(sketch(mounted, "jsonl-only-session")) == 2
    assert len(parts(mounted, "jsonl-only-session", "tool")) == 4


def test_ids_times_and_results_are_tolerated(public, mount):
    mounted = mount("--source", public / "moraine/projects")
    [session] = mounted.sessions()
    prompt, reply = mounted.messages(session["id"])
    assert utc(prompt["time"]) == datetime(2026, 2, 16, 12, 0, 10)
    assert [part["type"] for part in reply["parts"]] == ["text", "tool", "reasoning", "text"]
    assert (reply["model"], reply["parts"][1]["output"][:9]) == ("cursor-small", "fn main()")


def test_a_root_of_json_messages(public, mount):
    mounted = mount("--source", public / "agent-chorus")
    [session] = mounted.sessions()
    assert (session["title"], session["directory"]) == ("Fixture session", "/workspace/demo")
    assert [(role, texts[-1]) for role, texts in sketch(mounted, session["id"])] == [
        ("user", "First question please."),
        ("assistant", "Hello from the cursor IDE fixture. agent-context is the answer."),
        ("user", "Second question?"),
        ("assistant", "tool: Read"),
    ]


def test_a_root_of_turns(public, home, mount):
    fixture = json.loads((public / "session-migrate/basic.json").read_bytes())
    store = ChatStore(home / ".cursor/chats/0" / fixture["agent_id"])
    store.blobs = {blob["id"]: bytes.fromhex(blob["data_hex"]) for blob in fixture["blobs"]}
    store.commit(store.blobs[fixture["latest_root_blob_id"]])
    assert sketch(mount(), fixture["agent_id"]) == [
        ("user", ["CURSOR_CLEANROOM_USER_ALPHA"]),
        ("assistant", ["CURSOR_CLEANROOM_ASSISTANT_OMEGA"]),
    ]
