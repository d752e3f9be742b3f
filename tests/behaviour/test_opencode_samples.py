"""Stores written by real OpenCode clients, against each client's own listing of its messages."""

import base64
import json
import re
import sqlite3
from contextlib import closing

import pytest

from builders.opencode import DATA

SAMPLES = [
    "opencode-1",
    "opencode-2",
    "opencode-2-media",
    "opencode-1-then-2",
    "opencode-json-tree",
]
SUBAGENT_PREAMBLE = "You are a subagent spawned by another session.\n"
RAN_BY_USER = "The following tool was executed by the user"


def clean(text):
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text).replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "\ufffd", text)


def flatten(value, name=""):
    if isinstance(value, dict):
        items = [(f"{name}.{key}" if name else key, item) for key, item in value.items()]
    elif isinstance(value, list):
        items = [(f"{name}[{index}]", item) for index, item in enumerate(value)]
    else:
        text = clean(value) if isinstance(value, str) else json.dumps(value)
        return {name: text} if name or text else {}
    return {path: text for key, item in items for path, text in flatten(item, key).items()}


class Pieces(list):
    """Equal to a tool's output if that has these pieces, in order, and only labels besides."""

    def __eq__(self, output):
        for piece in self:
            before, found, output = output.partition(piece)
            if not found or before.strip() not in ("", "diff:"):
                return False
        return not output.strip()


class Client:
    """Works out what the mount should show from what the client says it has."""

    def __init__(self, sample):
        self.sample = sample
        self.data = sample / "home" / DATA
        self.labels = json.loads((sample / "labels.json").read_bytes())

    def ids(self):
        return {file.name.split(".")[0] for file in (self.sample / "expected").iterdir()}

    def load(self, session):
        """The session's own record, and its messages."""
        export = json.loads((self.sample / f"expected/{session}.json").read_bytes())
        listing = self.sample / f"expected/{session}.messages.json"
        messages = json.loads(listing.read_bytes()) if listing.exists() else export["messages"]
        return export["info"], messages

    def file(self, item):
        uri = item.get("url") or item.get("uri") or f"data:,{item['data']}"
        if uri.startswith("media:"):
            with closing(sqlite3.connect(self.data / "opencode.db")) as db:
                rows = db.execute("SELECT data FROM blob WHERE hash = ?", [uri[6:]]).fetchall()
            return ("attachment", item["mime"], rows[0][0])
        data = base64.b64decode(uri.split(",")[1]) if uri.startswith("data:") else None
        return ("attachment", item["mime"], data)

    def output(self, text):
        saved = re.search(r"(?i)full output saved to:? \S*/opencode/([^\s\]]+)", text)
        return clean((self.data / saved[1]).read_text() if saved else text)

    def tool(self, item):
        state = item["state"]
        metadata = state.get("metadata", {})
        content = state.get("content", [{"text": state.get("output", metadata.get("output", ""))}])
        texts = [self.output(piece["text"]) for piece in content if piece.get("text")]
        diffs = [file["patch"] for file in metadata.get("files", [])]
        texts += [metadata["diff"]] if "diff" in metadata else diffs
        error = state.get("error", "")
        error = error["message"] if isinstance(error, dict) else error
        name = item.get("tool") or item["name"]
        files = [piece for piece in content + state.get("attachments", []) if "mime" in piece]
        call = ("tool", name, flatten(state["input"]), Pieces(texts), error, metadata.get("exit"))
        return [call, *map(self.file, files)]

    def parts(self, item):
        if item["type"] == "tool":
            return self.tool(item)
        if item["type"] == "file":
            return [self.file(item)]
        if not item.get("text", "").strip():
            return []
        kind = "injected" if item.get("synthetic") else item["type"]
        return [(kind, clean(item["text"]))]

    def version1_step(self, message):
        info = message["info"]
        parts = [part for item in message["parts"] for part in self.parts(item)]
        if "error" in info:
            parts.append(("notice", info["error"]["data"]["message"]))
        if info["role"] == "user":
            return "user" if parts else None, parts
        return "compaction" if info.get("summary") else "assistant", parts

    def version2_step(self, message):
        kind = message["type"]
        if kind == "user":
            text = clean(message["text"])
            parts = [("text", text.removeprefix(SUBAGENT_PREAMBLE))]
            if text.startswith(SUBAGENT_PREAMBLE):
                parts.insert(0, ("injected", SUBAGENT_PREAMBLE))
            return kind, parts + [self.file(file) for file in message.get("files", [])]
        if kind == "assistant":
            parts = [part for item in message["content"] for part in self.parts(item)]
            notices = [("notice", message["error"]["message"])] if "error" in message else []
            return kind, parts + notices
        if kind == "compaction":
            return kind, [("text", message["summary"])]
        if kind == "shell":
            command, output = {"command": message["command"]}, message["output"]["output"]
            return "user", [("tool", "shell", command, output, "", message["exit"])]
        if kind == "idle":
            return None, []
        return "user" if message["text"] == RAN_BY_USER else None, [("injected", message["text"])]

    def turns(self, session):
        info, messages = self.load(session)
        turns, undone = [], False
        for message in messages:
            step = self.version1_step if "info" in message else self.version2_step
            role, parts = step(message)
            undone |= message.get("info", message)["id"] == info.get("revert", {}).get("messageID")
            if turns and turns[-1][2] == [("injected", RAN_BY_USER)]:
                role = None
            if role and not (role == "assistant" and turns[-1][0] == role):
                turns.append((role, undone, []))
            turns[-1][2].extend(parts)
        return turns


def shown_part(directory, part):
    if part["type"] == "attachment":
        data = (directory / "attachments" / part["file"]).read_bytes() if part["file"] else None
        return ("attachment", part["mime"], data)
    if part["type"] != "tool":
        return (part["type"], part["text"])
    output, error = part["output"] or "", part["error"] or ""
    return ("tool", part["name"], part["input"], output, error, part["exit_code"])


@pytest.fixture(params=SAMPLES)
def client(request, sample):
    return Client(sample(request.param))


def test_messages_are_the_clients_own(client, mount):
    mounted = mount("--home", client.sample / "home")
    assert {session["id"] for session in mounted.sessions()} == client.ids()
    for session in client.ids():
        directory = mounted.session(session)
        shown = [
            (turn["role"], turn["undone"], [shown_part(directory, part) for part in turn["parts"]])
            for turn in mounted.messages(session)
        ]
        assert shown == client.turns(session), session
    assert mounted.status()["problems"] == []


def test_sessions_are_the_clients_own(client, mount):
    sessions = {each["id"]: each for each in mount("--home", client.sample / "home").sessions()}
    for session, shown in sessions.items():
        info, messages = client.load(session)
        assert shown["parent"] == info.get("parentID")
        assert shown["directory"] == info.get("location", info)["directory"]
        assert (shown["state"] == "archived") == ("archived" in info["time"])
        assert shown["title"] == info.get("title") or not messages

    labels = ["main", "worktree", "subdir", "no_git"]
    main, worktree, subfolder, other = (sessions[client.labels[x]]["workspace"] for x in labels)
    assert main == worktree == subfolder != other
