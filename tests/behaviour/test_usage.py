"""usage.tsv and convofsctl usage account for every stored byte."""

import os
import shlex

import pytest

from builders.cursor_rows import prompt
from builders.history import Call, Chat, File, Say, Think, Turn
from editing import do
from mounting import wait_for
from space import CONTENTS, busy_chat, bytes_below, total, usage

SAMPLES = """claude-code claude-code-2.1.50 codex codex-0.120.0 gemini gemini-0.38.2 opencode-1
    opencode-1-then-2 opencode-2 opencode-2-media opencode-json-tree""".split()
NOT_HISTORY = (".claude/sessions/*",)


def line_of(rows, mounted, session_id):
    path = str(mounted.session(session_id).relative_to(mounted.root))
    return next(row for row in rows if row["path"] == path)


def check_adds_up(rows, home):
    assert total(rows) == bytes_below(home, *NOT_HISTORY)
    assert [row for row in rows if row["kind"] == "unread"] == []
    assert rows == sorted(rows, key=lambda row: -row["bytes"])
    for row in rows:
        parts = [row[name] for name in CONTENTS]
        assert min(parts) >= 0 and sum(parts) == row["bytes"]


def test_each_format_adds_up_and_tells_the_kinds_apart(mount, builder, home):
    reply = [Think("r" * 20_000), Call("shell", "make", "o" * 30_000), Say("s" * 4_000)]
    files = [File("shot.png", "image/png", b"\x89PNG" * 10_000)]
    large = builder.add(Chat("Large", [Turn("p" * 6_000, reply, files)]))
    small = builder.add(Chat("Small", [Turn("Hello", [Say("Hi.")])], directory="/home/dev/blog"))
    mounted = mount()

    rows = usage(mounted.root)
    check_adds_up(rows, home)
    line = line_of(rows, mounted, large)
    assert line["text"] == pytest.approx(10_000, rel=0.02)
    for name, feature, size in (
        ("tools", "tool_output", 30_000),
        ("reasoning", "reasoning", 20_000),
        ("attachments", "files", 40_000),
    ):
        assert feature in builder.lacks or line[name] == pytest.approx(size, rel=0.02)
    assert usage(mounted.session(small).parent) == [line_of(rows, mounted, small)]
    assert "usage.tsv" not in os.listdir(mounted.root)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_adds_up(mount, sample, name):
    home = sample(name) / "home"
    mounted = mount("--home", home)
    rows = usage(mounted.root)
    check_adds_up(rows, home)
    assert {row["path"] for row in rows if row["kind"] == "session" and row["bytes"]} == {
        str(link.resolve().relative_to(mounted.root)) for link in (mounted / "by-id").iterdir()
    }


def test_it_follows_writes_and_deletions(mount, store, home):
    chat = busy_chat("Work")
    store.add(chat)
    mounted = mount()
    before = line_of(usage(mounted.root), mounted, chat.id)

    store.append(chat, Turn("x" * 5_000))
    wait_for(lambda: usage(mounted.session(chat.id).parent)[0]["text"] == before["text"] + 5_000)
    do(mounted.session(chat.id), "delete")
    rows = usage(mounted.root)
    check_adds_up(rows, home)
    assert total(rows, "session") == 0 and total(rows, "free") > 0.9 * before["bytes"]


def test_a_row_too_large_to_show_still_counts(mount, store):
    session = store.add(Chat("Huge", [Turn("x" * 34_000_000)]))
    mounted = mount()
    assert line_of(usage(mounted.root), mounted, session)["bytes"] > 34_000_000


def test_a_database_that_cannot_be_read_is_named_with_its_size(mount, cursor):
    cursor.put_chat("chat", prompt("Hello"))
    cursor.path.with_name("conversation-search.db").write_bytes(b"junk" * 1000)
    (line,) = (row for row in usage(mount().root) if row["kind"] == "unread")
    assert line["bytes"] == 4000 and "conversation-search.db" in line["what"]


def test_cursors_blobs_get_cursors_own_command(mount, cursor):
    cursor.put_chat("chat", prompt("Hello"))
    cursor.put("agentKv:blob:" + "ab" * 32, "0" * 50_000)
    (line,) = (row for row in usage(mount().root) if "GC Agent KV Blobs" in row["command"])
    assert line["kind"] == "shared" and line["bytes"] == pytest.approx(50_000, rel=0.01)


def test_a_title_stays_a_cell_and_the_command_runs_as_written(mount, store):
    session = store.add(Chat('=1+1\t"x\n$(touch made)', directory="/home/dev/it's  $(touch made)"))
    mounted = mount()
    line = line_of(usage(mounted.root), mounted, session)
    assert line["what"] == "'=1+1 \"x $(touch made)"
    assert shlex.split(line["command"]) == ["convofsctl", "delete", str(mounted.session(session))]
    assert mounted.run(line["command"] + " --yes", mounted.home).returncode == 0
    assert mounted.sessions() == []


def test_a_read_only_mount_suggests_no_command(mount, store):
    store.add(busy_chat("Work", turns=1))
    assert {row["command"] for row in usage(mount("-o", "ro").root)} == {""}


def test_convofsctl_draws_bars(mount, store):
    large, small = store.add(busy_chat("Large")), store.add(busy_chat("Small", turns=5))
    store.close()
    mounted = mount()
    totals, largest = mounted.run("convofsctl usage").stdout.split("Largest first:\n")
    assert "tool calls" in totals
    first, second = (line for line in largest.splitlines() if "workspaces/" in line)
    assert first.endswith(mounted.session(large).name) and first.count("#") == 20
    assert second.endswith(mounted.session(small).name) and 3 <= second.count("#") <= 7
    assert "_large_" not in mounted.run(f"convofsctl usage by-id/{small}").stdout
