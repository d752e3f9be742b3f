"""The Cursor editor's state.vscdb files, in each of their four generations of message order."""

from __future__ import annotations

import base64
import hashlib
import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from urllib.parse import quote

from builders.history import Builder, Call, Chat, File, Part, Say, Think, Turn, dumps

Json = dict[str, Any]

USER_DIRECTORY = ".config/Cursor/User"
TABS_KEY = "workbench.panel.aichat.view.aichat.chatdata"
MODEL = "composer-2"
# Neither may ever show in a mount or a backup.
ACCESS_TOKEN = "eyJhbGciOiJub25lIn0.cursor-sign-in-token"
ENCRYPTION_KEY = "Y3Vyc29yLWJsb2ItZW5jcnlwdGlvbi1rZXktMDAwMDA="

# Every bubble carries lists like these, nearly always empty.
EMPTY_LISTS = """
    approximateLintErrors lints codebaseContextChunks commits pullRequests attachedCodeChunks
    assistantSuggestedDiffs gitDiffs interpreterResults images attachedFolders attachedFoldersNew
    userResponsesToSuggestedCodeBlocks suggestedCodeBlocks diffsForCompressingFiles relevantFiles
    toolResults notepads capabilities multiFileLinterErrors diffHistories recentLocationsHistory
    recentlyViewedFiles fileDiffTrajectories docsReferences webReferences aiWebSearchResults
    attachedFoldersListDirResults humanChanges summarizedComposers cursorRules contextPieces
    editTrailContexts allThinkingBlocks diffsSinceLastApply deletedFiles supportedTools todos
    attachedFileCodeChunksMetadataOnly consoleLogs uiElementPicked knowledgeItems externalLinks
    documentationSelections projectLayouts capabilityContexts mcpDescriptors workspaceUris
""".split()
SCAFFOLDING: Json = {
    "_v": 3,
    **{name: [] for name in EMPTY_LISTS},
    "isAgentic": False,
    "existedSubsequentTerminalCommand": False,
    "existedPreviousTerminalCommand": False,
    "unifiedMode": 2,
    "conversationState": "~",
    "tokenCount": {"inputTokens": 0, "outputTokens": 0},
    "text": "",
}

# For each kind: the tool's name and number, and the names of its subject and its output.
TOOLS = {
    "shell": ("run_terminal_command_v2", 15, "command", "output"),
    "read": ("read_file_v2", 40, "targetFile", "contents"),
    "edit": ("edit_file_v2", 38, "relativeWorkspacePath", "resultForModel"),
}


def iso(time: int) -> str:
    moment = datetime.fromtimestamp(time / 1000, timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def open_state(path: Path) -> sqlite3.Connection:
    """Opens or creates a state.vscdb, global or a workspace's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, check_same_thread=False)
    database.executescript(
        """
        PRAGMA synchronous = OFF;
        PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        """
    )
    return database


def put(database: sqlite3.Connection, table: str, key: str | None, value: Any) -> None:
    """Stores a list or dictionary as JSON, and anything else as it is."""
    stored = dumps(value) if isinstance(value, (dict, list)) else value
    database.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", (key, stored))


def get(database: sqlite3.Connection, table: str, key: str, default: Any = None) -> Any:
    row = database.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else default


def rich_text(text: str) -> str:
    paragraphs = [
        {"type": "paragraph", "content": [{"type": "text", "text": line}]}
        for line in text.split("\n")
    ]
    return dumps({"type": "doc", "content": paragraphs})


def tool_data(call: Call, call_id: str) -> Json:
    name, number, subject, output = TOOLS[call.kind]
    data: Json = {
        "tool": number,
        "toolIndex": 0,
        "toolCallId": call_id,
        "name": name,
        "status": "loading" if call.pending else "completed",
        "rawArgs": "",
        "params": dumps({subject: call.subject}),
        "toolCallBinary": base64.b64encode((call.subject + call.output).encode()).decode(),
    }
    result: Json = {output: call.output}
    if call.kind == "shell":
        result |= {"exitCodeV2": call.exit_code, "rejected": False, "notInterrupted": True}
    return data if call.pending else {**data, "result": dumps(result)}


def model_messages(turn: Turn) -> Iterator[Json]:
    """The model's own copy of a turn."""
    yield {"role": "user", "content": f"<user_query>\n{turn.prompt}\n</user_query>"}
    for part in turn.reply:
        if isinstance(part, Call):
            call = {"type": "tool-call", "toolName": part.kind, "args": {"on": part.subject}}
            yield {"role": "assistant", "content": [call]}
            yield {"role": "tool", "content": [{"type": "tool-result", "result": part.output}]}
        else:
            kind = "text" if isinstance(part, Say) else "reasoning"
            yield {"role": "assistant", "content": [{"type": kind, "text": part.text}]}


def is_running(chat: Chat) -> bool:
    reply = chat.turns[-1].reply if chat.turns else []
    return any(isinstance(part, Call) and part.pending for part in reply)


class CursorFiles(Builder):
    """What all generations have: a global database, and a directory for each workspace."""

    agent = "cursor"

    def __init__(self, home: Path, user_directory: str = USER_DIRECTORY) -> None:
        super().__init__(home)
        self.user = home / user_directory
        self.path = self.user / "globalStorage" / "state.vscdb"
        self.database = open_state(self.path)
        self.ids_made = 0
        with self.database:
            put(self.database, "ItemTable", "cursorAuth/accessToken", ACCESS_TOKEN)

    def close(self) -> None:
        self.database.close()

    def reopen(self) -> None:
        self.database = open_state(self.path)

    def new_id(self) -> str:
        self.ids_made += 1
        digest = hashlib.sha256(f"{type(self).__name__} {self.ids_made}".encode()).digest()
        return str(uuid.UUID(bytes=digest[:16], version=4))

    def workspace(self, directory: str) -> Path:
        """The storage of the workspace that has this folder open."""
        name = hashlib.sha256(directory.encode()).hexdigest()[:32]
        storage = self.user / "workspaceStorage" / name
        if not storage.exists():
            storage.mkdir(parents=True)
            (storage / "workspace.json").write_text(dumps({"folder": f"file://{quote(directory)}"}))
        return storage

    def update_workspace_list(self, chat: Chat, key: str, member: str, entry: Json) -> None:
        """Puts `entry`, whose first member is its id, in a list in the workspace's database."""
        id_name = next(iter(entry))
        with closing(open_state(self.workspace(chat.directory) / "state.vscdb")) as database:
            entries = get(database, "ItemTable", key, {member: []})[member]
            others = [other for other in entries if other[id_name] != chat.id]
            with database:
                put(database, "ItemTable", key, {member: [*others, entry]})


class CursorBuilder(CursorFiles):
    """A row for each bubble, ordered by an array of headers in the chat's own row."""

    def add(self, chat: Chat) -> str:
        return self.add_below(chat, None)

    def add_below(self, chat: Chat, parent: str | None) -> str:
        chat.id = chat.id or self.new_id()
        composer = self.new_composer(chat)
        if parent:
            composer["subagentInfo"] = {"parentComposerId": parent, "subagentTypeName": "explore"}
        composer["subagentComposerIds"] = [self.add_below(each, chat.id) for each in chat.children]
        self.store(chat, composer, chat.turns)
        return chat.id

    def append(self, chat: Chat, turn: Turn) -> None:
        chat.turns.append(turn)
        self.store(chat, get(self.database, "cursorDiskKV", f"composerData:{chat.id}"), [turn])

    def new_composer(self, chat: Chat) -> Json:
        return {
            "_v": 18,
            "composerId": chat.id,
            **({} if chat.title is None else {"name": chat.title}),
            "createdAt": chat.created,
            "lastUpdatedAt": chat.created,
            "text": "",
            "richText": "",
            "fullConversationHeadersOnly": [],
            "conversationMap": {},
            "capabilities": [{"type": 15, "data": {"bubbleDataMap": "{}"}}],
            "unifiedMode": "agent",
            "modelConfig": {"modelName": MODEL, "maxMode": False},
            "conversationState": "~",
            "blobEncryptionKey": ENCRYPTION_KEY,
            "speculativeSummarizationEncryptionKey": ENCRYPTION_KEY,
        }

    def store(self, chat: Chat, composer: Json, turns: list[Turn]) -> None:
        bubbles = [bubble for turn in turns for bubble in self.bubbles(chat, turn)]
        for bubble in bubbles:
            composer["lastUpdatedAt"] += 1000
            bubble["createdAt"] = iso(composer["lastUpdatedAt"])
        finished = "completed" if chat.turns else "none"
        composer["status"] = "generating" if is_running(chat) else finished
        with self.database:
            self.store_context(composer, turns)
            self.store_bubbles(composer, bubbles)
            self.store_head(chat, composer)
            put(self.database, "cursorDiskKV", f"composerData:{chat.id}", composer)

    def bubbles(self, chat: Chat, turn: Turn) -> Iterator[Json]:
        images = [self.store_image(chat, file) for file in turn.files]
        yield {
            **SCAFFOLDING,
            "type": 1,
            "bubbleId": self.new_id(),
            "text": turn.prompt,
            "richText": rich_text(turn.prompt),
            "modelInfo": {"modelName": MODEL},
            "images": [{"uuid": image["uuid"], "dimension": {}} for image in images],
            "context": {"selectedImages": images, "selections": [], "fileSelections": []},
        }
        for part in turn.reply:
            yield {**SCAFFOLDING, "type": 2, "bubbleId": self.new_id(), **self.content(part)}

    def content(self, part: Part) -> Json:
        if isinstance(part, Call):
            return {"capabilityType": 15, "toolFormerData": tool_data(part, self.new_id())}
        if isinstance(part, Think):
            thinking = {"text": part.text, "signature": ""}
            return {"capabilityType": 30, "thinking": thinking, "thinkingDurationMs": 900}
        return {"text": part.text}

    def store_image(self, chat: Chat, file: File) -> Json:
        image_id = self.new_id()
        path = self.workspace(chat.directory) / "images" / file.name
        if path.exists() and path.read_bytes() != file.data:
            path = path.with_name(f"{image_id}-{file.name}")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(file.data)
        return {"uuid": image_id, "path": str(path)}

    def store_context(self, composer: Json, turns: list[Turn]) -> None:
        """Stores each message as a blob, which field 1 of the state's protobuf names by hash."""
        state = base64.b64decode(composer["conversationState"][1:])
        for message in (message for turn in turns for message in model_messages(turn)):
            blob = dumps(message).encode()
            digest = hashlib.sha256(blob)
            put(self.database, "cursorDiskKV", f"agentKv:blob:{digest.hexdigest()}", blob)
            state += b"\x0a\x20" + digest.digest()
        composer["conversationState"] = "~" + base64.b64encode(state).decode()

    def store_bubbles(self, composer: Json, bubbles: list[Json]) -> None:
        for bubble in bubbles:
            key = f"bubbleId:{composer['composerId']}:{bubble['bubbleId']}"
            put(self.database, "cursorDiskKV", key, bubble)
        headers = [{"bubbleId": each["bubbleId"], "type": each["type"]} for each in bubbles]
        self.store_headers(composer, headers)

    def store_headers(self, composer: Json, headers: list[Json]) -> None:
        composer["fullConversationHeadersOnly"] += headers

    def head(self, composer: Json) -> Json:
        names = "composerId name createdAt lastUpdatedAt subagentInfo workspaceIdentifier".split()
        return {**{name: composer[name] for name in names if name in composer}, "type": "head"}

    def store_head(self, chat: Chat, composer: Json) -> None:
        uri = {"scheme": "file", "path": chat.directory, "fsPath": chat.directory}
        composer["workspaceIdentifier"] = {"id": self.workspace(chat.directory).name, "uri": uri}


class CursorChunksBuilder(CursorBuilder):
    """The headers in rows of 256, and a table of heads."""

    CHUNK_SIZE = 256

    def __init__(self, home: Path, user_directory: str = USER_DIRECTORY) -> None:
        super().__init__(home, user_directory)
        self.database.execute(
            """CREATE TABLE IF NOT EXISTS composerHeaders (composerId TEXT PRIMARY KEY,
            workspaceId TEXT, createdAt INTEGER, lastUpdatedAt INTEGER, isArchived INTEGER,
            isSubagent INTEGER, recency INTEGER, checkpointAt INTEGER, value TEXT)"""
        )

    def store_headers(self, composer: Json, headers: list[Json]) -> None:
        prefix = f"composerConvHeaders:{composer['composerId']}"
        number = composer.get("headerLog", {"count": 0})["count"] // self.CHUNK_SIZE
        rest = get(self.database, "cursorDiskKV", f"{prefix}:{number:06}", []) + headers
        count = number * self.CHUNK_SIZE + len(rest)
        while rest:
            put(self.database, "cursorDiskKV", f"{prefix}:{number:06}", rest[: self.CHUNK_SIZE])
            del rest[: self.CHUNK_SIZE]
            number += 1
        log = {"chunkSize": self.CHUNK_SIZE, "chunkCount": number, "count": count, "generation": 1}
        composer["headerLog"] = log

    def store_head(self, chat: Chat, composer: Json) -> None:
        super().store_head(chat, composer)
        head: Json = {**self.head(composer), "hasBlockingPendingActions": is_running(chat)}
        self.database.execute(
            "INSERT OR REPLACE INTO composerHeaders VALUES (?1, ?2, ?3, ?4, 0, ?5, ?4, ?4, ?6)",
            (
                chat.id,
                head["workspaceIdentifier"]["id"],
                chat.created,
                head["lastUpdatedAt"],
                "subagentInfo" in head,
                dumps(head),
            ),
        )


class CursorInlineBuilder(CursorBuilder):
    """Whole bubbles inside the chat's row, which only its workspace's list ties to a folder."""

    def store_context(self, composer: Json, turns: list[Turn]) -> None:
        """The bubbles were the model's context."""

    def store_bubbles(self, composer: Json, bubbles: list[Json]) -> None:
        capability = composer["capabilities"][0]["data"]
        calls = json.loads(capability["bubbleDataMap"])
        for bubble in bubbles:
            if "toolFormerData" in bubble:
                calls[bubble["bubbleId"]] = bubble.pop("toolFormerData")
        capability["bubbleDataMap"] = dumps(calls)
        composer.pop("fullConversationHeadersOnly", None)
        composer["conversation"] = composer.get("conversation", []) + bubbles

    def store_head(self, chat: Chat, composer: Json) -> None:
        head = self.head(composer)
        self.update_workspace_list(chat, "composer.composerData", "allComposers", head)


class CursorTabsBuilder(CursorFiles):
    """The chat panel of 2024: every chat of a workspace in one value, with no tools."""

    lacks = frozenset(
        "reasoning tools tool_output exit_codes pending files children grandchildren".split()
    ) | {"start_time"}

    def add(self, chat: Chat) -> str:
        chat.id = chat.id or self.new_id()
        self.store(chat)
        return chat.id

    def append(self, chat: Chat, turn: Turn) -> None:
        chat.turns.append(turn)
        self.store(chat)

    def store(self, chat: Chat) -> None:
        bubbles: list[Json] = []
        for turn in chat.turns:
            bubbles.append({"type": "user", "text": turn.prompt, "selections": []})
            bubbles += [
                {"type": "ai", "rawText": part.text, "modelType": MODEL}
                for part in turn.reply
                if isinstance(part, Say)
            ]
        tab = {
            "tabId": chat.id,
            "chatTitle": chat.title,
            "lastSendTime": chat.created + 1000 * len(bubbles),
            "bubbles": [{**each, "id": f"{chat.id}-{n}"} for n, each in enumerate(bubbles)],
        }
        self.update_workspace_list(chat, TABS_KEY, "tabs", tab)
