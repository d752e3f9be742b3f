"""Search equals brute force, over seeded histories of every format, whatever the filter's state."""

import itertools
import os
import random
import re
import shutil
import sqlite3
import unicodedata
from contextlib import closing

import pytest

from builders.formats import BUILDERS
from builders.history import DEFAULT_TIME, Call, Chat, File, Say, Think, Turn, dumps
from mounting import Mount, wait_for
from searching import BruteForce, Query, fold, hits_in, paged_hits, wait_for_filter

SEED = int(os.environ.get("CONVOFS_SEED", "1"))
DAY = 86_400_000
DAYS = [f"2026-03-0{day}" for day in range(1, 6)]
DIRECTORIES = ["/home/dev/shop", "/home/dev/shop2", "/home/dev/blog"]
ODD_WORDS = (
    "冪等 ÉCLAIR e\u0301clair eclair Straße STRASSE ΟΔΟΣ οδος İSTANBUL ıspanak Привет ﬁnal "
    '\u212aelvin がか\u3099 🧾 cur->next[i] "C:\\temp" 100% %2F src/main.c .env c++ <b> \\n a\tb '
    "`x` user text"
).split(" ")
# Dropped or replaced in the mount, so they move what follows them.
UNCLEAN_WORDS = ["\x1b[31mred\x1b[0m", "nul\0nul", "dos\r\ndos"]
OLD, NEW = "quokkaberry", "wombatberry"
MOST_HITS = 1500


class Author:
    """Writes text of many different words, so that a filter rules most blocks out."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.prompts = []

    def word(self):
        if self.random.random() < 0.15:
            return self.random.choice(ODD_WORDS)
        return "".join(self.random.choices("abcdefgHIJKlmnop", k=self.random.randint(2, 7)))

    def line(self):
        return " ".join(self.word() for _ in range(self.random.choice([1, 3, 8, 40])))

    def text(self):
        lines = [self.line() for _ in range(self.random.randint(1, 4))]
        if self.random.random() < 0.2:
            lines[-1] += f" {self.random.choice(UNCLEAN_WORDS)} {self.word()}"
        return self.random.choice(["\n", "\n\n", "\n    "]).join(lines)

    def turn(self, lacks, is_bulky=False):
        reply = []
        for _ in range(3 if is_bulky else self.random.randint(1, 3)):
            if "reasoning" not in lacks and self.random.random() < 0.5:
                reply.append(Think(self.text()))
            reply.append(Say(self.text() + f"\n{'_' * 50_000}\n{self.line()}" * is_bulky))
            if "tools" not in lacks:
                reply.append(Call("shell", f"echo {self.line()}", self.text()))
        self.prompts.append(f"ask {self.line()}")
        files = [] if "files" in lacks else [File("shot.png", "image/png", b"\x89PNG" * 9)]
        return Turn(self.prompts[-1], [*reply, Say(self.text())], files)

    def chat(self, lacks, turns, is_bulky=False):
        first = Turn(f"first {OLD}", [Say("yes")])
        return Chat(
            f"On {self.word()} {self.word()} {self.word()}",
            [first, *(self.turn(lacks, is_bulky) for _ in range(turns))],
            self.random.choice(DIRECTORIES),
            # A few seconds before midnight, so that a date falls inside the session.
            DEFAULT_TIME + DAY // 2 + self.random.randrange(3) * DAY - 6000,
            id="{:08x}-0000-4000-8000-{:012x}".format(*self.random.sample(range(2**32), 2)),
        )


def undo_and_compact(name, builder, chat, author):
    """Adds a turn that is undone and a compaction, as far as the builder can."""
    if name == "claude":
        log = builder.logs[chat.id]
        fork = log.leaf
        builder.append(chat, author.turn(builder.lacks))
        log.leaf = fork
        builder.append(chat, author.turn(builder.lacks))
        log.compact(author.text())
    elif name.startswith("codex"):
        builder.undo(chat, 1)
        builder.compact(chat, author.text())
    elif name == "gemini":
        log = builder.logs[chat.id]
        log.pending.append({"$rewindTo": log.message("user", author.text())["id"]})
    elif name == "opencode-2":
        revert = dumps({"messageID": builder.put_message(chat, "user", {"text": author.text()})})
        builder.execute("UPDATE session_v2 SET revert = ? WHERE id = ?", revert, chat.id)
    builder.append(chat, author.turn(builder.lacks))


def write_history(name, home, author):
    with closing(BUILDERS[name](home)) as builder:
        lacks = builder.lacks
        chats = [author.chat(lacks, 3), author.chat(lacks, 2), author.chat(lacks, 0)]
        if "children" not in lacks:
            chats[0].children.append(author.chat(lacks, 1))
            chats[0].children[0].directory = chats[0].directory
        # 48 KiB make a block, and 32 blocks a segment.
        chats.append(author.chat(lacks, 12, is_bulky=True))
        for chat in chats:
            builder.add(chat)
        undo_and_compact(name, builder, chats[1], author)


def random_text(generator, line, words):
    if words:
        text = " ".join(generator.choices(line.split(), k=2) + generator.sample(ODD_WORDS, 1))
    else:
        start = generator.randrange(len(line))
        text = line[start:start + generator.choice([1, 2, 3, 4, 5, 8, 20])]
    text = generator.choice([str, str.upper, str.lower, str.swapcase])(text[:40])
    return unicodedata.normalize(generator.choice(["NFC", "NFD"]), text)


def random_query(generator, brute_force):
    session = generator.choice(sorted(brute_force.sessions))
    line = generator.choice([x.text for x in brute_force.sessions[session] if x.text.strip(" _")])
    workspace, top_session = ("/".join(session.split("/")[:depth]) for depth in (2, 3))
    words = generator.random() < 0.25
    return Query(
        random_text(generator, line, words),
        generator.choice(["", "", workspace, top_session, session]),
        tools=generator.random() < 0.5,
        words=words,
        since=generator.choice(DAYS) if generator.random() < 0.2 else None,
        until=generator.choice(DAYS) if generator.random() < 0.2 else None,
    )


class History:
    """A home for each format, and queries with the hits that brute force gives."""

    def __init__(self, directory):
        self.homes = directory / "homes"
        self.author = Author(SEED)
        for name in BUILDERS:
            (self.homes / name).mkdir(parents=True)
            write_history(name, self.homes / name, self.author)
        mounted = Mount(directory, *self.arguments(), "-o", "nocache")
        try:
            self.brute_force = BruteForce(mounted)
        finally:
            mounted.unmount()
        generator = random.Random(SEED)
        queries = [Query(OLD), Query(NEW), Query("ÉCLAIR", tools=True)]
        self.cases = [(query, self.brute_force.search(query)) for query in queries]
        while len(self.cases) < 100:
            query = random_query(generator, self.brute_force)
            if len(self.brute_force.lines(query)) <= MOST_HITS:
                self.cases.append((query, self.brute_force.search(query)))

    def arguments(self, homes=None):
        return [word for name in BUILDERS for word in ("--home", (homes or self.homes) / name)]

    def check(self, mounted, count=15):
        for query, expected in self.cases[:count]:
            directory = query.directory(mounted)
            hits = paged_hits(mounted, directory)
            assert sorted(hits) == expected, query
            assert hits_in(mounted, directory / "all.txt") == hits, query
            directory.rmdir()  # so that the next check scans again


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("history"))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def filtered(history, mount, cache):
    """Mounts the history, or a copy, with the test's one cache."""
    return lambda homes=None: mount(*history.arguments(homes), "-o", f"cache_dir={cache}")


def test_the_history_has_what_the_comparison_needs(history):
    lines = [line for lines in history.brute_force.sessions.values() for line in lines]
    assert set(history.author.prompts) <= {line.text for line in lines if line.is_conversation}
    found = " ".join(hit.path for _, hits in history.cases for hit in hits)
    for kind in (".undone.md", "-compaction.md", "session.json", "/subsessions/"):
        assert kind in found
    sizes = [sum(len(line.text) for line in each) for each in history.brute_force.sessions.values()]
    assert sum(size > 34 * 50_000 for size in sizes) == len(BUILDERS)
    assert sum(bool(hits) for _, hits in history.cases) > len(history.cases) / 2
    assert sum(len(hits) > 100 for _, hits in history.cases) > 5


def test_without_a_filter(history, mount):
    mounted = mount(*history.arguments(), "-o", "nocache")
    history.check(mounted, len(history.cases))
    assert not (mounted.home / ".cache").exists()


def test_with_a_filter_that_is_being_built_then_whole_then_kept(history, filtered):
    mounted = filtered()
    history.check(mounted)
    wait_for_filter(mounted)
    history.check(mounted, len(history.cases))
    mounted.unmount()
    history.check(filtered())


def test_sessions_that_the_filter_rules_out_count_as_searched(history, mount, filtered):
    def figures(mounted):
        texts = [(query.directory(mounted) / "status").read_text() for query, _ in history.cases]
        return [re.findall(r"^(?:\w+ searched|skipped|hits): .*", text, re.M) for text in texts]

    mounted = filtered()
    wait_for_filter(mounted)
    with_filter = figures(mounted)
    assert all(len(each) == 4 for each in with_filter)
    assert with_filter == figures(mount(*history.arguments(), "-o", "nocache"))


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM head WHERE place % 2",
        "DELETE FROM blob WHERE checksum % 2",
        "UPDATE blob SET data = zeroblob(length(data)) WHERE checksum % 3",
        "UPDATE head SET segments = substr(segments, 1, length(segments) / 2)",
    ],
    ids=["half built", "half lost", "filters cleared", "heads cut short"],
)
def test_with_a_filter_whose_rows_are_missing_or_wrong(history, filtered, cache, damage):
    mounted = filtered()
    wait_for_filter(mounted)
    mounted.unmount()
    with closing(sqlite3.connect(cache / "filters.db")) as database, database:
        assert database.execute(damage).rowcount
    history.check(filtered())


def test_with_a_cache_file_that_is_corrupt(history, filtered, cache):
    mounted = filtered()
    wait_for_filter(mounted)
    mounted.unmount()
    generator = random.Random(SEED)
    data = bytearray((cache / "filters.db").read_bytes())
    for offset in range(4096, len(data), 20_000):
        data[offset:offset + 5000] = generator.randbytes(5000)
    (cache / "filters.db").write_bytes(data)
    mounted = filtered()
    history.check(mounted)
    wait_for_filter(mounted)
    assert mounted.status()["problems"] == []


def test_with_a_cache_that_is_deleted_under_the_mount(history, filtered, cache):
    mounted = filtered()
    wait_for_filter(mounted)
    shutil.rmtree(cache)
    history.check(mounted)


def edit_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name IN ('data', 'value')"
        )
        for (table, column), kind in itertools.product(columns, ["text", "blob"]):
            database.execute(
                f"UPDATE {table} SET {column} = CAST(replace({column}, ?1, ?2) AS {kind})"
                f" WHERE typeof({column}) = '{kind}' AND instr({column}, CAST(?1 AS {kind}))",
                (OLD, NEW),
            )


def edit_directly(homes):
    """Swaps a word for one as long, in place, and moves no time or counter of any agent's."""
    for path in filter(os.path.isfile, list(homes.rglob("*"))):
        if path.suffix in (".db", ".vscdb"):
            edit_database(path)
        elif path.suffix in (".json", ".jsonl") and OLD.encode() in (data := path.read_bytes()):
            before = path.stat()
            with path.open("r+b") as file:
                file.write(data.replace(OLD.encode(), NEW.encode()))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("while_mounted", [True, False])
def test_with_a_filter_that_a_direct_edit_made_stale(history, filtered, tmp_path, while_mounted):
    homes = shutil.copytree(history.homes, tmp_path / "homes")
    mounted = filtered(homes)
    wait_for_filter(mounted)

    def sessions_with(word):
        hits = paged_hits(mounted, mounted / "search" / word)
        return sorted(hit.path.split("/")[-3][-6:] for hit in hits if "/messages/" in hit.path)

    everywhere = sessions_with(OLD)
    assert len(everywhere) == len(history.brute_force.sessions)
    if while_mounted:
        edit_directly(homes)
        wait_for(lambda: sessions_with(NEW) == everywhere)
    else:
        mounted.unmount()
        edit_directly(homes)
        mounted = filtered(homes)
    assert (sessions_with(NEW), sessions_with(OLD)) == (everywhere, [])
    wait_for_filter(mounted)
    (mounted / "search" / NEW).rmdir()
    assert sessions_with(NEW) == everywhere


def test_the_cache_is_private_and_holds_no_text(history, filtered, cache):
    mounted = filtered()
    wait_for_filter(mounted)
    mounted.unmount()
    assert cache.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o077 for path in cache.iterdir()} == {0}
    kept = b"".join(path.read_bytes() for path in cache.glob("filters.db*")).lower()
    runs = set(re.findall(rb"[a-z ]{8,}", kept))
    said = "\n".join(line.folded for each in history.brute_force.sessions.values() for line in each)
    assert len(kept) > 100_000
    assert [run for run in runs if fold(run.decode()) in said] == []
