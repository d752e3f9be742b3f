"""Storing Codex threads in a word, for tests that spell a chat as a letter for each turn."""

from __future__ import annotations

from collections.abc import Callable

from builders.codex import Codex
from builders.history import Chat

Added = Callable[[Codex, str], Chat]
Forked = Callable[[Codex, Chat, int, str], Chat]


def thread_makers(chat_of: Callable[[str], Chat]) -> tuple[Added, Forked]:
    """Each stores the chat of its letters, and returns it."""

    def added(codex: Codex, letters: str) -> Chat:
        chat = chat_of(letters)
        codex.add(chat)
        return chat

    def forked(codex: Codex, source: Chat, turns: int, letters: str) -> Chat:
        chat = chat_of(letters)
        codex.fork(source, chat, turns)
        return chat

    return added, forked
