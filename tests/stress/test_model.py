"""Random sequences of appends, edits and remounts, against a model that is only a few lists."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace

from builders.history import Call, Say, Think
from editing import add_chat, add_family, do, resume, send, trash
from effort import STEPS, chance
from mounting import wait_for
from reading import contents, ids, texts, transcript


@dataclass(frozen=True)
class Message:
    role: str
    said: tuple[str, ...] = ()  # a summary's text is not modelled
    work: tuple[str, ...] = ()  # reasoning and commands, which strip removes


def messages_of(turn):
    said = tuple(part.text for part in turn.reply if isinstance(part, Say))
    work = tuple(
        part.text if isinstance(part, Think) else part.subject
        for part in turn.reply
        if isinstance(part, (Think, Call))
    )
    return Message("user", (turn.prompt,)), Message("assistant", said, work)


def message_from(shown):
    if shown["role"] == "compaction":
        return Message("compaction")
    work = tuple(
        part["text"] if part["type"] == "reasoning" else next(iter(part["input"].values()))
        for part in shown["parts"]
        if part["type"] in ("reasoning", "tool")
    )
    return Message(shown["role"], tuple(texts(shown)), work)


def family(chat):
    return [chat, *(member for child in chat.children for member in family(child))]


class Walk:
    """Takes each step on the mount and in the model. One that does not apply returns False."""

    def __init__(self, builder, mount, random):
        self.builder, self.mount, self.random = builder, mount, random
        self.sessions = {}  # id -> tuple of Message
        self.chats = []  # those at the top, deleted ones too
        self.trash = {}  # name -> the sessions that it changed, before and after
        self.words = []
        self.record(add_family(builder, self.new_word()))
        builder.close()
        self.mounted = mount()

    def new_word(self):
        self.words.append(f"w{len(self.words)}x")
        return self.words[-1]

    def record(self, chat):
        self.chats.append(chat)
        for member in family(chat):
            self.sessions[member.id] = sum(map(messages_of, member.turns), ())

    def pick(self, verb=None):
        present = [chat for chat in self.chats if chat.id in self.sessions]
        chat = self.random.choice(present) if present else None
        if chat and verb and verb not in os.listdir(self.mounted.session(chat.id) / "control"):
            return None
        return chat

    def is_compacted(self, chat):
        return self.sessions[chat.id][-1].role == "compaction"

    def edit(self, chat, verb, line, after):
        before = {session: self.sessions[session] for session in after}
        outcome = do(self.mounted.session(chat.id), verb, line)
        if before != after:
            self.trash[outcome.value("trash")] = before, after
        self.put(after)

    def put(self, sessions):
        self.sessions = {key: value for key, value in (self.sessions | sessions).items() if value}

    def await_agent(self, chat):
        """Our own edits must show at once, but the agent's have a moment."""
        wait_for(lambda: self.agrees(chat.id) and not self.mounted.status()["problems"])

    def agrees(self, session):
        return tuple(map(message_from, self.shown(session))) == self.sessions[session]

    def add(self):
        if len(self.sessions) > 5:
            return False
        self.builder.reopen()
        chat = self.random.choice([add_chat, add_family])(self.builder, self.new_word())
        self.builder.close()
        self.record(chat)
        for member in family(chat):
            self.await_agent(member)

    def append(self):
        chat = self.pick()
        if not chat or self.is_compacted(chat):  # a builder would not go on from the summary
            return False
        resume(self.builder, chat, self.new_word())
        self.sessions[chat.id] += messages_of(chat.turns[-1])
        self.await_agent(chat)

    def strip(self):
        if not (chat := self.pick("strip")):
            return False
        messages = self.sessions[chat.id]
        first, last = sorted(self.random.randint(1, len(messages)) for _ in range(2))
        after = tuple(
            replace(message, work=()) if first <= number <= last else message
            for number, message in enumerate(messages, 1)
        )
        numbers = [shown["number"] for shown in self.shown(chat.id)]
        self.edit(chat, "strip", f"run {numbers[first - 1]}-{numbers[last - 1]}", {chat.id: after})

    def compact(self):
        chat = self.pick("compact")
        if not chat or self.is_compacted(chat):
            return False
        after = (*self.sessions[chat.id], Message("compaction"))
        self.edit(chat, "compact", "run digest", {chat.id: after})

    def delete(self):
        if not (chat := self.pick("delete")):
            return False
        self.edit(chat, "delete", "run", {member.id: () for member in family(chat)})

    def restore(self):
        if not self.trash:
            return False
        name = self.random.choice(list(self.trash))
        before, after = self.trash[name]
        now = {session: self.sessions.get(session, ()) for session in after}
        if now == after:
            do(self.mounted.root, "restore", name)
            self.put(before)
            del self.trash[name]
        elif any(len(now[session]) != len(after[session]) for session in after):
            assert send(self.mounted.root, "restore", name).error == "ESTALE"
        else:  # stripped again since, which some formats can undo around and some cannot
            do(self.mounted.root, "purge", name)
            del self.trash[name]

    def remount(self):
        tree = self.read_tree()
        self.mounted.unmount()
        self.mounted = self.mount()
        assert self.read_tree() == tree

    def read_tree(self):
        """Every file, but for what differs from one mount to the next."""
        return {
            name: content.replace(bytes(self.mounted.root), b"")
            for name, content in contents(self.mounted / "workspaces").items()
            if "/control/" not in name
        }

    def shown(self, session):
        return [each for each in self.mounted.messages(session) if each["role"] != "context"]

    def check_tree(self):
        assert ids(self.mounted) == set(self.sessions)
        assert sorted(trash(self.mounted)) == sorted(self.trash)
        assert self.mounted.status()["problems"] == []
        self.read_tree()  # whatever the kernel caches must be kept fresh
        for session, messages in self.sessions.items():
            assert tuple(map(message_from, self.shown(session))) == messages
            said = [re.escape(text) for message in messages for text in message.said]
            assert re.search(".*".join(said), transcript(self.mounted, session), re.DOTALL)

    def check_search(self, text, in_tools):
        """Summaries quote the turns, so hits in them are left out."""
        query = self.mounted / "search" / ("+tools" if in_tools else "") / text
        hits = [line.split(":")[0] for line in (query / "all.txt").read_text().splitlines()]
        expected = [
            f"{self.mounted.session(session)}/messages/{shown['number']:04}-{message.role}.md"
            for session, messages in self.sessions.items()
            for shown, message in zip(self.shown(session), messages)
            for line in message.said + message.work * in_tools
            if text in line
        ]
        assert Counter(hit for hit in hits if "-compaction" not in hit) == Counter(expected)


def test_the_mount_agrees_with_the_model(builder, sharing, request, record_property):
    random = chance(request.node.name)
    walk = Walk(builder, sharing, random)
    steps = [walk.add, walk.strip, walk.compact, walk.delete, walk.remount]
    steps += [walk.append, walk.restore] * 2
    for _ in range(STEPS):
        while (step := random.choice(steps))() is False:
            pass
        print(step.__name__, end=" ")
        walk.check_tree()
        walk.check_search(f"answer {random.choice(walk.words)}", in_tools=False)
        walk.check_search("command w", in_tools=True)
    record_property("steps", STEPS)
