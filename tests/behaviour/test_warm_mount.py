"""A mount that starts from the cache's listings: it is as a fresh one, and they keep no secret."""

import json
import os
import random
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from builders.claude import ClaudeBuilder
from builders.codex import Codex
from builders.cursor_ide import CursorBuilder
from builders.cursor_rows import prompt
from builders.cursor_transcript import CursorTranscript, slug
from builders.gemini import GeminiBuilder
from builders.history import DEFAULT_TIME, Chat, Say, Turn
from builders.opencode import OpenCode2, OpenCodeTree
from editing import add_chat, add_family, do, offering, resume
from mounting import CONVOFS, wait_for
from redacting import KEY, finish, keeps_blobs, leaky_chat, places, redact
from tampering import databases, replace_everywhere

PRIVATE = "zebrafinch"


def private_chat():
    """Its title is its first prompt, which no cheap marker of a database covers."""
    return Chat(None, [Turn(f"About {PRIVATE}", [Say("Noted.")])])


def settle(home):
    """Nothing is noted of a file that was written a moment ago."""
    for path in home.rglob("*"):
        os.utime(path, (DEFAULT_TIME // 1000,) * 2)
    time.sleep(0.06)


def listing(mounted):
    text = (mounted / "sessions.jsonl").read_text().replace(str(mounted.root), "")
    return sorted(text.splitlines()), mounted.status()["problems"]


def titles(mounted):
    return sorted(session["title"] for session in mounted.sessions())


class Cache:
    def __init__(self, directory, home, mount):
        self.directory, self.home, self.start = directory, home, mount

    def mount(self, *arguments, **environment):
        return self.start("-o", f"cache_dir={self.directory}", *arguments, **environment)

    def fill(self):
        settle(self.home)
        self.mount().unmount()

    def files(self):
        return sorted(self.directory.glob("listing-*"))

    def writes(self):
        return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in self.files()}

    def has(self, text):
        return bool(places(text, self.directory))

    def check(self, **environment):
        """Returns the mount, once it has listed what one without a cache does."""
        warm = self.mount(**environment)
        assert listing(warm) == listing(self.start("-o", "nocache", **environment))
        return warm


@pytest.fixture
def cache(tmp_path, home, mount):
    return Cache(tmp_path / "cache", home, mount)


@pytest.fixture
def noted(builder, cache):
    """Fills the cache, once the builder's agent has exited."""
    if isinstance(builder, OpenCodeTree):
        pytest.skip("its titles come from files that no listing looks at, so nothing is noted")

    def fill(text=PRIVATE):
        finish(builder)
        cache.fill()
        assert cache.has(text)

    return fill


@pytest.fixture
def mixed(home, cache):
    """A full cache, with each way of noting a store."""
    for kind in ClaudeBuilder, Codex, CursorBuilder, OpenCode2:
        with closing(kind(home)) as builder:
            builder.add(private_chat())
            add_family(builder, "other")
    cache.fill()
    assert len(cache.files()) == 4


def test_an_unchanged_history_is_served_from_the_listings_as_they_are(builder, cache, noted):
    builder.add(private_chat())
    chat = add_family(builder, "other")
    noted()
    before = cache.writes()
    warm = cache.mount()
    assert "answer other" in (warm.session(chat.id) / "transcript.md").read_text()
    assert warm.run("cat search/'answer other'/all.txt").stdout
    warm.unmount()
    cache.check().unmount()
    assert cache.writes() == before
    assert not cache.has("answer other") and not cache.has("Noted.")


def test_what_the_agent_did_meanwhile_shows(builder, cache, noted):
    builder.add(private_chat())
    chat = add_chat(builder, "first")
    noted()
    resume(builder, chat, "second")
    builder.reopen()
    add_chat(builder, "third")
    assert len(cache.check().sessions()) == 3


def test_a_direct_edit_that_keeps_sizes_and_times_shows(builder, home, cache, noted):
    builder.add(private_chat())
    noted()
    replace_everywhere(home, PRIVATE, PRIVATE.upper())
    settle(home)
    assert titles(cache.check()) == [f"About {PRIVATE.upper()}"]
    assert not cache.has(PRIVATE)


def test_a_direct_edit_that_is_only_in_the_log_shows(store, home, cache):
    store.add(private_chat())
    cache.fill()
    assert cache.has(PRIVATE)
    (database,) = databases(home)
    before = database.stat().st_ctime_ns
    replace_everywhere(home, PRIVATE, PRIVATE.upper())
    assert database.stat().st_ctime_ns == before
    assert titles(cache.check()) == [f"About {PRIVATE.upper()}"]


def test_a_direct_edit_just_after_mounting_shows(store, home, cache):
    session = store.add(Chat("Title", [Turn("Ask", [Say("before")])]))
    cache.fill()
    transcript = cache.mount().session(session) / "transcript.md"
    assert "before" in transcript.read_text()
    replace_everywhere(home, "before", "beyond")
    wait_for(lambda: "beyond" in transcript.read_text())


def test_a_first_prompt_that_is_edited_under_a_mount_leaves_the_title(store, home, cache):
    store.add(private_chat())
    settle(home)
    mounted = cache.mount()
    replace_everywhere(home, PRIVATE, PRIVATE.upper())
    wait_for(lambda: titles(mounted) == [f"About {PRIVATE.upper()}"])
    assert not cache.has(PRIVATE)


def test_a_moved_cursor_workspace_shows(home, cache):
    with closing(CursorBuilder(home)) as builder:
        builder.add(private_chat())
    cache.fill()
    before = cache.writes()
    (description,) = home.rglob("workspace.json")
    description.write_text(json.dumps({"folder": "file:///moved"}))
    cache.fill()
    assert cache.writes() != before
    cache.check()


def test_a_change_to_the_registry_of_gemini_shows(home, cache):
    builder = GeminiBuilder(home)
    builder.add(private_chat())
    (marker,) = home.rglob(".project_root")
    marker.unlink()
    cache.fill()
    (builder.root / "projects.json").write_text(json.dumps({"projects": {"/moved": "shop"}}))
    assert cache.check().sessions()[0]["directory"] == "/moved"


def test_a_directory_that_now_explains_a_slug_shows(home, tmp_path, cache):
    directory = tmp_path / "shop"
    CursorTranscript(home).add(Chat(None, [Turn("hi")], str(directory)))
    (home / ".cursor/projects" / slug(str(directory)) / ".workspace-trusted").unlink()
    cache.fill()
    directory.mkdir()
    assert cache.check().sessions()[0]["directory"] == str(directory)


def test_problems_are_still_reported(home, cursor, cache):
    cursor.put("composerData:broken", "{")
    ClaudeBuilder(home).add(private_chat())
    Codex(home).add(private_chat())
    (rollout,) = home.rglob("rollout-*")
    rollout.with_name("rollout-damaged.jsonl").write_text("{}\n")
    cache.fill()
    assert len(cache.check().status()["problems"]) == 2


def test_a_database_is_not_noted_while_time_alone_could_end_a_run(cursor, cache):
    for status, listings in ("completed", 1), ("generating", 0):
        now = int(time.time() * 1000)
        cursor.put_chat("c", prompt("question"), status=status, lastUpdatedAt=now)
        cache.fill()
        assert len(cache.files()) == listings


def test_a_database_whose_last_commit_may_be_yet_to_show_is_not_noted(store, home, cache):
    store.add(private_chat())
    settle(home)
    (log,) = home.rglob("*-wal")
    os.utime(log, (time.time() + 3600,) * 2)
    cache.mount().unmount()
    assert cache.files() == []


def test_names_follow_the_time_zone(mixed, cache):
    before = cache.writes()
    names = cache.check(TZ="UTC-14").run("ls workspaces/shop").stdout
    assert "2026-03-02_" in names and "2026-03-01_" not in names
    assert cache.writes() == before


def flip_a_bit(data, choose):
    position = choose.randrange(len(data))
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1:]


DAMAGE = {
    "emptied": lambda data, choose: b"",
    "truncated": lambda data, choose: data[: choose.randrange(len(data))],
    "extended": lambda data, choose: data + data[24:],
    "flipped": flip_a_bit,
    "retitled": lambda data, choose: data.replace(PRIVATE.encode(), PRIVATE.upper().encode()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_listing_is_replaced(mixed, cache, damage):
    choose = random.Random(damage)
    sound = {path: path.read_bytes() for path in cache.files()}
    for path, data in sound.items():
        path.write_bytes(DAMAGE[damage](data, choose))
    cache.check().unmount()
    assert {path: path.read_bytes() for path in cache.files()} == sound


def test_the_listing_of_one_store_is_not_taken_for_that_of_another(mixed, cache):
    paths = cache.files()
    contents = [path.read_bytes() for path in paths]
    for path, data in zip(paths, contents[1:] + contents[:1]):
        path.write_bytes(data)
    cache.check()


def test_what_is_no_file_in_place_of_a_listing_is_not_followed(mixed, tmp_path, cache):
    victim = tmp_path / "victim"
    victim.write_text("mine")
    link, fifo, directory, _ = cache.files()
    for path in link, fifo, directory:
        path.unlink()
    link.symlink_to(victim)
    os.mkfifo(fifo)
    directory.mkdir()
    (cache.directory / "listing-of-mine").write_text("mine")
    cache.check().unmount()
    assert victim.read_text() == (cache.directory / "listing-of-mine").read_text() == "mine"


def test_another_build_makes_its_own_listings(mixed, tmp_path, cache, monkeypatch):
    before = {path: path.read_bytes() for path in cache.files()}
    monkeypatch.setattr("mounting.CONVOFS", Path(shutil.copy(CONVOFS, tmp_path)))
    cache.check().unmount()
    assert all(path.read_bytes() != data for path, data in before.items())


def test_listings_are_private(mixed, cache):
    assert cache.directory.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in cache.files()} == {0o600}


def test_nocache_neither_reads_nor_writes_them(mixed, home, cache):
    before = cache.writes()
    replace_everywhere(home, PRIVATE, PRIVATE.upper())
    mounted = cache.mount("-o", "nocache")
    assert titles(mounted).count(f"About {PRIVATE.upper()}") == 4
    mounted.unmount()
    assert cache.writes() == before


def test_the_cache_may_be_deleted_under_a_mount(mixed, cache):
    mounted = cache.mount()
    before = listing(mounted)
    for path in cache.files():
        path.unlink()
    assert listing(mounted) == before
    mounted.unmount()
    cache.check().unmount()
    assert len(cache.files()) == 4


@pytest.mark.parametrize("line", ["run", "run erase"])
def test_a_deleted_title_leaves_the_cache(builder, cache, noted, line):
    session = builder.add(private_chat())
    add_chat(builder, "other")
    noted()
    mounted = cache.mount()
    do(offering(mounted, session, "delete"), "delete", line)
    assert not cache.has(PRIVATE)
    mounted.unmount()
    assert not cache.has(PRIVATE)
    assert len(cache.check().sessions()) == 1


def test_a_redacted_title_leaves_the_cache(builder, cache, noted):
    if keeps_blobs(builder):
        pytest.skip("the format cannot be redacted")
    builder.add(leaky_chat(None))
    noted(KEY)
    mounted = cache.mount()
    assert redact(mounted.root, KEY).error is None
    assert not cache.has(KEY[:12])
    mounted.unmount()
    cache.check().unmount()
    assert not cache.has(KEY[:12])


def test_an_erasure_holds_against_a_mount_that_shares_the_cache(mixed, cache):
    eraser, other = cache.mount(), cache.mount()
    for session in eraser.sessions():
        if PRIVATE in session["title"]:
            do(eraser.session(session["id"]), "delete", "run erase")
    other.unmount()
    assert not cache.has(PRIVATE)
    eraser.unmount()
    cache.check()


def test_an_erasure_reaches_a_listing_of_the_store_under_another_path(store, home, tmp_path, cache):
    session = store.add(private_chat())
    store.close()
    settle(home)
    mounted = cache.mount()
    (tmp_path / "link").symlink_to(home)
    cache.mount("--home", tmp_path / "link").unmount()
    assert cache.has(PRIVATE)
    do(mounted.session(session), "delete", "run erase")
    assert not cache.has(PRIVATE)


def test_a_title_that_the_agent_deletes_leaves_the_cache_and_the_rest_stay(home, cache):
    builder = ClaudeBuilder(home)
    session = builder.add(private_chat())
    add_chat(builder, "other")
    cache.fill()
    mounted = cache.mount()
    next(home.rglob(f"{session}.jsonl")).unlink()
    wait_for(lambda: len(mounted.sessions()) == 1)
    mounted.unmount()
    assert not cache.has(PRIVATE) and cache.has("About other")


def test_the_titles_of_a_store_that_has_gone_leave_at_the_next_mount(mixed, home, cache):
    for name in ".claude", ".codex", ".config", ".local":
        shutil.rmtree(home / name)
    add_chat(GeminiBuilder(home), "other")
    cache.mount().unmount()
    assert not cache.has(PRIVATE)
