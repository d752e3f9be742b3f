"""History that was made to do harm: to a terminal, to a shell, or to files outside its store."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from builders.cursor_ide import CursorBuilder
from builders.history import Call, Chat, File, Say, Think, Turn
from editing import add_chat, add_family, do, send, snapshot, trash
from reading import facts, ids, timeline, transcript
from redacting import places
from tampering import count_stored, databases, plain_files, replace_everywhere, tables

CODES = "\x1b]0;owned\x07\x1b[2J\x9b2J\x90\x7f\x08"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]|\\u00[0189]|\\u007[fF]|\\[bfr]")
PRIVATE = "private-7d41c09be2"


@pytest.fixture
def outside(tmp_path):
    path = tmp_path / "outside"
    path.mkdir()
    return path


def read_everything(mounted):
    """Every name and text of the mount, and what convofsctl prints of it."""
    result = mounted.run(
        "find . -printf '%p %l\\n'; convofsctl status .; convofsctl usage .; "
        "convofsctl search ask; cat status.json sessions.jsonl usage.tsv workspaces/*/usage.tsv "
        "search/+tools/{a,private}/{results.txt,status,all.txt,all.jsonl,sessions.txt}; "
        "find . -type f -exec cat {} +; "
        "for file in by-id/*/messages/*.md; do cat ${file%.md}.json; done"
    )
    return result.stdout + result.stderr


def change_everything(mounted, backup, *spared):
    """Tries each operation on all but the spared sessions, and returns all that was shown."""
    shown = [read_everything(mounted), send(mounted.root, "backup", f"run {backup}").text]

    def give(verb, line):
        for link in set(os.listdir(mounted / "by-id")) - set(spared):
            if (mounted / "by-id" / link / "control" / verb).exists():
                shown.append(send(mounted / "by-id" / link, verb, line).text)

    for verb in ("strip", "compact", "delete"):
        give(verb, "run")
    shown += [read_everything(mounted), send(mounted.root, "restore", "all").text]
    for text in (PRIVATE, "answer target"):
        planned = send(mounted.root, "redact", f"plan {text}")
        if "\nid: " in planned.text:
            shown.append(send(mounted.root, "redact", "confirm " + planned.value("id")).text)
    give("delete", "run erase")
    return "".join(shown) + send(mounted.root, "reclaim", "run").text


def hostile_chat(builder, text):
    reply = [Think(text), Call("shell", text, text), Call("edit", text), Say(text)]
    files = [] if "files" in builder.lacks else [File(text, "image/png", b"target")]
    return Chat(text, [Turn(f"{text} ask", reply, files)], f"/home/dev/{text}")


class TestTerminalCodes:
    @pytest.fixture
    def home(self, tmp_path):
        path = tmp_path / f"home{CODES}"
        path.mkdir()
        return path

    def test_none_is_in_any_name_file_or_output(self, builder, idle_mount, home, tmp_path):
        chat = hostile_chat(builder, f"a{CODES}z")
        builder.add(chat)
        add_chat(builder, "target", id=f"id{CODES}")
        for folder in {path.parent for path in plain_files(home)}:
            (folder / f"rollout-session-{CODES}.jsonl").write_text(CODES + "\n")
        shown = change_everything(idle_mount(), tmp_path / f"backup{CODES}")
        assert "z ask" in shown and "trash: " in shown
        assert [line for line in shown.split("\n") if CONTROL.search(line)] == []


@pytest.mark.parametrize("start", ["=", " @"])
def test_a_cell_neither_breaks_its_row_nor_starts_a_formula(builder, idle_mount, start):
    chat = hostile_chat(builder, f'{start}SUM(1)\t=2\n+3\r-4"')
    builder.add(chat)
    mounted = idle_mount()
    assert timeline(mounted, chat.id)
    for table in (mounted / "usage.tsv", mounted.session(chat.id) / "timeline.tsv"):
        header, *rows = (line.split("\t") for line in table.read_text().splitlines())
        assert {len(row) for row in rows} == {len(header)}
        assert [cell for row in rows for cell in row if re.match(r' *[=+@"-].', cell)] == []


def test_the_resume_command_runs_nothing_from_history(builder, idle_mount):
    trap = "x'; touch owned; $(touch owned) `touch owned` \"\\"
    builder.add(Chat("Trap", [Turn("ask", [Say("answer")])], f"/home/dev/{trap}", id=trap))
    mounted = idle_mount()
    (link,) = os.listdir(mounted / "by-id")
    command = facts(mounted, link)["resume"]
    if not command:
        pytest.skip("the format has no command that resumes this")
    stubs = "".join(
        f"{name}() {{ printf '%s\\n' \"$@\"; }}; "
        for name in {"cd", shlex.split(command.split(" && ")[-1])[0]}
    )
    result = mounted.run(stubs + command, mounted.home)
    assert result.stderr == "" and f"{trap}\n" in result.stdout
    assert not (mounted.home / "owned").exists()


def test_a_title_or_attachment_name_stays_in_its_directory(builder, idle_mount):
    chat = hostile_chat(builder, "../../../escaped.png")
    chat.directory = "/home/dev/.."
    if isinstance(builder, CursorBuilder):  # which writes a file of that name
        chat.turns[0].files = []
    builder.add(chat)
    mounted = idle_mount()
    session = mounted.session(chat.id)
    assert session.parent.parent == mounted / "workspaces"
    attachments = [path.read_bytes() for path in session.glob("attachments/*")]
    assert attachments == [file.data for file in chat.turns[0].files]


@pytest.mark.parametrize("path", ["..", ".", "{up}{outside}/victim", "{outside}/victim"])
def test_an_id_that_is_a_path_leads_nowhere(builder, idle_mount, home, outside, tmp_path, path):
    for name in ("victim/a.json", "victim/subagents/agent-a.jsonl", "victim.json", "victim.jsonl"):
        (outside / name).parent.mkdir(exist_ok=True)
        (outside / name).write_text(f'{{"id":"a","type":"text","text":"{PRIVATE}"}}\n')
    bystander = add_chat(builder, "bystander")
    target = add_family(builder, "target")
    builder.close()
    replace_everywhere(home, target.id, path.format(up="../" * 20, outside=outside))
    before = snapshot(outside)
    mounted = idle_mount()
    spared = transcript(mounted, bystander.id)
    shown = change_everything(mounted, tmp_path / "backup", bystander.id)
    assert snapshot(outside) == before and transcript(mounted, bystander.id) == spared
    assert PRIVATE not in shown and places(PRIVATE, tmp_path / "backup", mounted.home) == []


@pytest.mark.parametrize("path", ["{twin}", "{home}/../outside/twin"])
def test_a_stored_path_leads_nowhere(builder, idle_mount, home, outside, tmp_path, path):
    builder.add(hostile_chat(builder, "target"))
    builder.close()
    twin = shutil.copytree(home, outside / "twin")
    for file in plain_files(twin):
        file.write_bytes(file.read_bytes().replace(b"target", PRIVATE.encode()))
    if not count_stored(home, str(home)):
        pytest.skip("the builder stores no path of its own")
    replace_everywhere(home, str(home), path.format(twin=twin, home=home))
    before = snapshot(outside)
    shown = change_everything(idle_mount(), tmp_path / "backup")
    assert "target ask" in shown and PRIVATE not in shown
    assert snapshot(outside) == before and places(PRIVATE, tmp_path / "backup") == []


@pytest.mark.parametrize("kind", ["symlink", "fifo"])
def test_only_regular_files_are_opened(builder, idle_mount, home, outside, tmp_path, kind):
    add_chat(builder, "bystander")
    existing = set(plain_files(home))
    add_family(builder, "target")
    builder.close()
    for number, path in enumerate(set(plain_files(home)) - existing):
        moved = path.rename(outside / str(number))
        moved.write_bytes(moved.read_bytes().replace(b"target", PRIVATE.encode()))
        path.symlink_to(moved) if kind == "symlink" else os.mkfifo(path)
    before = snapshot(outside)
    if not before:
        pytest.skip("the format has no files for each session")
    shown = change_everything(idle_mount(), tmp_path / "backup")
    assert "ask bystander" in shown and PRIVATE not in shown
    assert snapshot(outside) == before and places(PRIVATE, tmp_path / "backup") == []


def test_a_file_that_becomes_a_link_after_listing_is_not_read(builder, idle_mount, home, outside):
    add_chat(builder, "bystander")
    existing = set(plain_files(home))
    chat = add_chat(builder, "target")
    builder.close()
    paths = set(plain_files(home)) - existing
    if not paths:
        pytest.skip("the format has no files for each session")
    for number, path in enumerate(paths):
        (outside / str(number)).write_bytes(path.read_bytes().replace(b"target", b"SECRET"))
    session = idle_mount("-o", "nocache").session(chat.id)
    for number, path in enumerate(paths):
        (outside / f"link{number}").symlink_to(outside / str(number))
        (outside / f"link{number}").replace(path)
    with suppress(OSError):
        assert "SECRET" not in (session / "transcript.md").read_text()


def test_no_change_follows_a_linked_directory(builder, idle_mount, home, outside, tmp_path):
    add_chat(builder, "bystander")
    existing = set(home.rglob("*"))
    add_family(builder, "target")
    builder.close()
    fresh = [path for path in set(home.rglob("*")) - existing if path.parent in existing]
    for number, path in enumerate(path for path in fresh if path.is_dir()):
        path.symlink_to(path.rename(outside / str(number)))
    before = snapshot(outside)
    if not before:
        pytest.skip("the format has no directory for each session")
    assert "ask bystander" in change_everything(idle_mount(), tmp_path / "backup")
    assert snapshot(outside) == before


@pytest.mark.parametrize("suffix", ["-journal", "-wal", "-shm"])
def test_a_fifo_beside_a_database_holds_nothing_up(store, mount, home, suffix):
    add_chat(store, "one")
    store.close()
    (database,) = databases(home)
    os.mkfifo(f"{database}{suffix}")
    (problem,) = mount().status()["problems"]
    assert f"{database.name}{suffix} is not a regular file" in problem


def alter_each_table(home, statements):
    if not databases(home):
        pytest.skip("the format has no database")
    for path in databases(home):
        with closing(sqlite3.connect(path)) as database:
            for table in tables(database):
                database.executescript(statements.format(table=table))


def test_no_trigger_runs(builder, idle_mount, home, tmp_path):
    bystander = add_chat(builder, "bystander")
    target = add_chat(builder, "target")
    builder.close()
    alter_each_table(
        home,
        "".join(
            f'CREATE TRIGGER "{{table}} {event}" AFTER {event} ON "{{table}}" '
            'BEGIN DELETE FROM "{table}"; END;'
            for event in ("INSERT", "UPDATE", "DELETE")
        ),
    )
    mounted = idle_mount()
    spared = transcript(mounted, bystander.id)
    shown = change_everything(mounted, tmp_path / "backup", bystander.id)
    assert transcript(mounted, bystander.id) == spared
    assert target.id not in ids(mounted) or "has a trigger" in shown


def test_an_endless_view_in_place_of_a_table_is_never_run(builder, idle_mount, home, tmp_path):
    chat = add_chat(builder, "target")
    builder.close()
    alter_each_table(
        home,
        'ALTER TABLE "{table}" RENAME TO "real {table}"; CREATE VIEW "{table}" AS '
        "WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) "
        'SELECT t.* FROM endless, "real {table}" t;',
    )
    mounted = idle_mount()
    assert mounted.status()["problems"] or "answer target" in transcript(mounted, chat.id)
    change_everything(mounted, tmp_path / "backup")


@pytest.mark.parametrize("expression", ["1", "hex(zeroblob(400000000))"])
def test_a_generated_column_loses_nothing(builder, idle_mount, home, expression):
    chat = add_chat(builder, "target")
    builder.close()
    alter_each_table(
        home,
        'ALTER TABLE "{table}" ADD COLUMN extra AS (12345); PRAGMA writable_schema = ON; '
        f"UPDATE sqlite_schema SET sql = replace(sql, '12345', '{expression}');",
    )
    mounted = idle_mount()
    before = transcript(mounted, chat.id)
    assert "answer target" in before
    send(mounted.session(chat.id), "delete", "run")
    if trash(mounted):
        do(mounted.root, "restore", "all")
    assert transcript(mounted, chat.id) == before
