"""Compares a mounted sample with its EXPECTED.json: what was typed, and what the model answered."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mounting import Mount

Json = dict[str, Any]


def parts_of(message: Json, kind: str) -> list[Json]:
    return [part for part in message["parts"] if part["type"] == kind]


def text_of(message: Json, kind: str = "text") -> str:
    return "\n".join(part["text"] for part in parts_of(message, kind))


def dialogue(mount: Mount, session_id: str | None) -> list[tuple[str, str]]:
    """Each message that someone spoke, as its name ("user", "user.undone"...) and its text."""
    return [
        (message["role"] + ".undone" * message["undone"], text_of(message))
        for message in mount.messages(session_id)
        if message["role"] != "context"
    ]


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """A tool's input as the mount names its fields."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from flatten(member, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from flatten(item, f"{name}[{index}]")
    else:
        yield name, value if isinstance(value, str) else json.dumps(value)


def check_tool(found: Json, expected: Json) -> None:
    assert found["name"] == expected["name"]
    if isinstance(expected["input"], str):
        assert expected["input"].strip() in [value.strip() for value in found["input"].values()]
    else:
        assert found["input"] == dict(flatten(expected["input"]))
    outcome = expected["outcome"]
    if outcome == "completed":
        assert found["state"] == "completed" and not found["exit_code"]
    elif outcome == "error":
        assert found["state"] == "failed" or found["exit_code"]
    elif outcome == "interrupted":
        assert found["state"] in ("cancelled", "pending")
    else:
        assert f"exit {found['exit_code']}" == outcome


def check_replies(messages: list[Json], replies: list[Json], without_cut_tools: bool) -> None:
    found = [
        part
        for message in messages
        for part in message["parts"]
        if part["type"] in ("reasoning", "text", "tool")
    ]
    expected: list[tuple[str, Any]] = []
    for reply in replies:
        expected += [(kind, reply[kind]) for kind in ("reasoning", "text") if kind in reply]
        expected += [
            ("tool", tool)
            for tool in reply.get("tools", [])
            if not (without_cut_tools and tool["outcome"] == "interrupted")
        ]
    assert [part["type"] for part in found] == [kind for kind, _ in expected]
    for part, (kind, value) in zip(found, expected):
        if kind == "tool":
            check_tool(part, value)
        elif kind == "reasoning":
            assert part["text"].endswith(value)  # some clients put a heading first
        else:
            assert part["text"] == value


def check_turns(mount: Mount, session_id: str, turns: list[Json], without_cut_tools: bool) -> None:
    messages = mount.messages(session_id)
    assert not [part for message in messages for part in parts_of(message, "skipped")]
    starts = [index for index, message in enumerate(messages) if message["role"] == "user"]
    assert len(starts) == len(turns), dialogue(mount, session_id)
    for turn, start, end in zip(turns, starts, [*starts[1:], len(messages)]):
        prompt = messages[start]
        answers = [message for message in messages[start:end] if message["role"] == "assistant"]
        assert text_of(prompt).removesuffix(f" @{turn.get('image')}") == turn["user"]
        assert {message["undone"] for message in [prompt, *answers]} == {"rewound" in turn}
        check_replies(answers, turn["replies"], without_cut_tools)
        files = [p["file"] for m in [prompt, *answers] for p in parts_of(m, "attachment")]
        assert bool(files) == ("image" in turn)
        for file in files:
            image = mount.session(session_id) / "attachments" / file
            assert image.read_bytes().startswith(b"\x89PNG")


def check_compaction(mount: Mount, expected: Json) -> None:
    spoken = dialogue(mount, expected["id"])
    places = [index for index, (role, _) in enumerate(spoken) if role == "compaction"]
    assert len(places) == ("summary" in expected)
    for place in places:
        assert expected["summary"] in spoken[place][1]
        prompts_before = [role for role, _ in spoken[:place]].count("user")
        assert prompts_before == expected["compacted_after_turn"]


def as_forked(turn: Json, is_lossy: bool) -> Json:
    """A lossy fork copies one chain of rows: no stranded reply, and one of any parallel calls."""
    replies = [
        reply | {"tools": reply.get("tools", [])[:1]}
        for reply in turn["replies"]
        if "off_chain" not in reply
    ]
    return turn | {"replies": replies} if is_lossy else turn


def check_sample(
    mount: Mount, sample: Path, *, without_cut_tools: bool = False, lossy_forks: bool = False
) -> None:
    """`without_cut_tools` is for a client that stores a tool call only once it has ended."""
    everything = json.loads((sample / "EXPECTED.json").read_bytes())["sessions"]
    stored = {session["id"]: session for session in everything if "absent_on_disk" not in session}
    listed = {session["id"]: session for session in mount.sessions()}
    assert {id_ for id_, session in listed.items() if not session["parent"]} == set(stored)

    for id_, expected in stored.items():
        assert listed[id_]["directory"] == expected["cwd"]
        assert listed[id_]["forked_from"] == expected.get("forked_from")
        assert (listed[id_]["state"] == "archived") == ("archived" in expected)
        if "title" in expected:
            assert listed[id_]["title"] == expected["title"]
        turns = expected["turns"]
        if "forked_from" in expected:
            inherited = stored[expected["forked_from"]]["turns"][: expected["inherits_turns"]]
            turns = [as_forked(turn, lossy_forks) for turn in inherited] + turns
        check_turns(mount, id_, turns, without_cut_tools)
        check_compaction(mount, expected)

        children = [child for child in listed.values() if child["parent"] == id_]
        assert len(children) == len(expected.get("subagents", []))
        for child, agent in zip(children, expected.get("subagents", [])):
            turn = {"user": agent["prompt"], "replies": agent["replies"]}
            check_turns(mount, child["id"], [turn], without_cut_tools)
    assert mount.status()["problems"] == []
