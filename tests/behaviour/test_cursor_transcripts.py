"""Cursor's agent-transcripts: every layout, both dialects, and where a slug leads."""

import json
import subprocess
from datetime import datetime

import pytest

from builders.cursor_cli import CursorCli
from builders.cursor_messages import slug
from builders.cursor_transcript import CursorTranscript, encode, line, text_block
from builders.history import Call, Chat, Say, Think, Turn
from cursor_reading import parts, sketch, utc
from mounting import CONVOFS, scratch_environment, wait_for

PLAIN = """user:
<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>
<user_query>
Explain this log:
assistant:
hello
</user_query>

assistant:
[Thinking] The tax
  is rounded.
Looking.
[Tool call] Read
  path: src/tax.js
[Tool call] Write
  path: a.txt
  contents: one
two

[Tool result] Read
  const rate = 8;
[Tool result] Write

assistant:
Use this:
```yaml
user:
  name: dev
```
"""


def user(text):
    return line("user", text_block(text))


def assistant(text):
    return line("assistant", text_block(text))


@pytest.fixture
def put(home):
    """Writes bytes or records to a path below agent-transcripts."""

    def write(relative, content, project="home-dev-shop"):
        path = home / ".cursor/projects" / project / "agent-transcripts" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else encode(content))
        return path

    return write


def test_every_layout_is_listed_once(put, mount):
    put("old.txt", b"user:\nold\n")
    put("flat.txt", b"user:\nsuperseded\n")
    put("flat.jsonl", [user("flat")])
    put("new/new.jsonl", [user("new")])
    put("new/subagents/child.jsonl", [user("child")])
    put("gone/subagents/orphan.jsonl", [user("orphan")])
    put("subagents/loose.jsonl", [user("loose")])
    put("../terminals/1.txt", b"user:\nnot a chat\n")
    mounted = mount()
    titles = {session["id"]: session["title"] for session in mounted.sessions()}
    assert titles == {name: name for name in ["old", "flat", "new", "child", "orphan", "loose"]}
    assert mounted.session("child").parent == mounted.session("new") / "subsessions"
    assert mounted.session("orphan").parent == mounted.session("new").parent


def test_only_the_query_is_the_users(put, mount):
    typed = "  indented, and quoting </user_query> and <user_query>"
    wrapped = f"<rules>\nbe brief\n</rules>\n<user_query>\n{typed}\n</user_query>\nRemember."
    put(
        "a.jsonl",
        [
            user(wrapped),
            assistant("Yes."),
            user("<system_notification>\nA job ended.\n</system_notification>"),
            user("<div>what is a <user_query> tag?</div>"),
            line("user", text_block("[Image]"), text_block("<user_query>this</user_query>")),
        ],
    )
    assert sketch(mount(), "a") == [
        ("user", ["injected: <rules>\nbe brief\n</rules>", typed, "injected: Remember."]),
        (
            "assistant",
            ["Yes.", "injected: <system_notification>\nA job ended.\n</system_notification>"],
        ),
        ("user", ["<div>what is a <user_query> tag?</div>"]),
        ("user", ["injected: [Image]", "this"]),
    ]


def test_spaces_after_the_tags_are_not_the_query(put, mount):
    put("a.txt", b"user: \n<user_query> \nhi \n</user_query> \nassistant: \nhello \n")
    assert sketch(mount(), "a") == [("user", ["hi"]), ("assistant", ["hello"])]


def test_a_prompts_time_is_read_in_its_own_zone(put, mount):
    spellings = [
        "Monday, Aug 24, 2026, 3:01 PM (UTC-5)",
        "Tuesday, August 25, 2026, 1:31\u202fAM (UTC+5:30)",
        "Monday, Aug 24, 2026, 20:01 (UTC)",
        "2026-08-24T20:01:00Z",
    ]
    put("a.jsonl", [user(f"<timestamp>{date}</timestamp>\nhi") for date in spellings[:1]])
    for number, date in enumerate(spellings):
        put(f"{number}.jsonl", [user(f"<timestamp>{date}</timestamp><user_query>hi</user_query>")])
    mounted = mount()
    for session in mounted.sessions():
        assert utc(session["created"]) == datetime(2026, 8, 24, 20, 1), session["id"]
        assert sketch(mounted, session["id"]) == [("user", ["hi"])]


def test_placeholders_go_and_failures_show(put, mount):
    put(
        "a.jsonl",
        [
            user("go"),
            assistant("[REDACTED]"),
            assistant("The key is [REDACTED]\n\n[REDACTED]"),
            {"type": "turn_ended", "status": "aborted"},
            user("again"),
            {"type": "turn_ended", "status": "error", "error": "Usage limit"},
        ],
    )
    assert sketch(mount(), "a")[1:] == [
        ("assistant", ["The key is [REDACTED]", "notice: The turn ended: aborted"]),
        ("user", ["again"]),
        ("assistant", ["notice: Usage limit"]),
    ]


def test_results_join_their_calls_by_id(put, mount):
    calls = [{"type": "tool_use", "id": id_, "name": "Read", "input": {}} for id_ in "ab"]
    results = [
        {"type": "tool_result", "tool_use_id": id_, "content": id_ * 3, "is_error": id_ == "b"}
        for id_ in "bza"
    ]
    put("a.jsonl", [user("go"), line("assistant", *calls), *(line("user", r) for r in results)])
    assert [(tool["output"], tool["state"]) for tool in parts(mount(), "a", "tool")] == [
        ("aaa", "completed"),
        ("bbb", "failed"),
        ("zzz", "completed"),
    ]


def test_damage_is_named_and_the_rest_is_read(put, mount):
    wrong_type = encode([line("assistant", {"type": "text", "text": 7}), {"type": "novel"}])
    torn = b'{"role":"assis\n\0\0{"role":"assistant","mess'
    put("a.jsonl", encode([user("a\ud83db\0c")]) + wrong_type + torn + encode([assistant("end")]))
    mounted = mount()
    assert [part["text"] for part in parts(mounted, "a", "text")] == ["a\ufffdb\ufffdc", "end"]
    assert len(parts(mounted, "a", "skipped")) == 4
    assert wait_for(lambda: mounted.status()["problems"])


@pytest.mark.parametrize("saved", [PLAIN, "\ufeff\n" + PLAIN.replace("\n", "\r\n").rstrip()])
def test_plain_text_is_split_only_at_real_markers(put, mount, saved):
    put("a.txt", saved.encode())
    mounted = mount()
    assert sketch(mounted, "a") == [
        ("user", ["Explain this log:\nassistant:\nhello"]),
        (
            "assistant",
            [
                "reasoning: The tax\nis rounded.",
                "Looking.",
                "tool: Read",
                "tool: Write",
                "Use this:\n```yaml\nuser:\n  name: dev\n```",
            ],
        ),
    ]
    assert [(tool["input"], tool["output"]) for tool in parts(mounted, "a", "tool")] == [
        ({"path": "src/tax.js"}, "const rate = 8;"),
        ({"path": "a.txt", "contents": "one\ntwo"}, ""),
    ]


def test_json_saved_by_an_editor_reads_the_same(put, mount):
    records = [user("<user_query>\n税\n</user_query>"), assistant("é\n\n[REDACTED]")]
    edited = "\r\n\r\n".join(json.dumps(record, sort_keys=True) for record in records)
    put("clean.jsonl", records)
    put("edited.jsonl", ("\ufeff" + edited).encode())
    mounted = mount()
    expected = [("user", ["税"]), ("assistant", ["é"])]
    assert sketch(mounted, "edited") == sketch(mounted, "clean") == expected


def bytes_read(mounted):
    with open(f"/proc/{mounted.process.pid}/io", encoding="ascii") as counters:
        return int(counters.readline().split()[1])


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_growth_costs_only_the_new_bytes(put, mount, name):
    def turn(prompt, reply):
        if name.endswith(".txt"):
            return f"user:\n{prompt}\n\nassistant:\n{reply}\n\n".encode()
        return encode([user(prompt), assistant(reply)])

    path = put(name, turn("hi", "word " * 4000) * 200)
    mounted = mount("-o", "nocache")  # building the filter reads the file too, once
    last = mounted.session("a") / "messages/last"
    assert "word" in last.read_text()
    before = bytes_read(mounted)
    with path.open("ab") as file:
        file.write(turn("more", "the newest"))
    wait_for(lambda: "the newest" in last.read_text())
    assert bytes_read(mounted) - before < path.stat().st_size / 10


def test_the_filter_follows_growth_without_reading_it_all_again(put, mount):
    path = put("a.jsonl", encode([user("hi"), assistant("word " * 4000)]) * 2000)
    mounted = mount()
    wait_for(lambda: mounted.status()["filter"]["sessions"] == 1)
    before = bytes_read(mounted)
    with path.open("ab") as file:
        file.write(encode([user("more"), assistant("the newest")]))
    wait_for(lambda: bytes_read(mounted) - before > 100_000)
    wait_for(lambda: mounted.status()["filter"]["sessions"] == 1)
    assert bytes_read(mounted) - before < path.stat().st_size / 10
    assert "the newest" in (mounted / "search/newest/all.txt").read_text()


def test_a_file_rewritten_on_resume_is_read_afresh(put, mount):
    put("a.jsonl", [user("first")])
    mounted = mount()
    assert sketch(mounted, "a") == [("user", ["first"])]
    put("a.jsonl", [user("other"), assistant("longer")])
    wait_for(lambda: sketch(mounted, "a") == [("user", ["other"]), ("assistant", ["longer"])])


def test_a_slug_leads_to_its_directory(home, tmp_path, put, mount):
    on_disk = tmp_path / "my.shop_2"
    for directory in [on_disk, tmp_path / "twin-a", tmp_path / "twin/a"]:
        directory.mkdir(parents=True)
    trusted = CursorTranscript(home).add(Chat(None, [Turn("hi")], "/gone/税/a_b"))
    CursorCli(home).add(Chat(None, [Turn("hi")], "c:/Users/dev/known"))
    put("known.jsonl", [user("hi")], "C-Users-dev-known")
    put("disk.jsonl", [user("hi")], slug(str(on_disk)))
    put("twin.jsonl", [user("hi")], slug(str(tmp_path / "twin-a")))
    put("none.jsonl", [user("hi")], "empty-window")
    found = {session["id"]: session["directory"] for session in mount().sessions()}
    assert [found[name] for name in [trusted, "known", "disk", "twin", "none"]] == [
        "/gone/税/a_b",
        "c:/Users/dev/known",
        str(on_disk),
        None,
        None,
    ]


def test_the_database_is_served_before_its_transcript(home, mount):
    turns = [Turn("hi", [Think("hm"), Call("read", "a", "text"), Say("done")])]
    for builder in [CursorCli(home), CursorTranscript(home)]:
        builder.add(Chat("Title", turns, id="same"))
    mounted = mount()
    assert len(mounted.sessions()) == 1
    assert parts(mounted, "same", "tool")[0]["output"] == "text"


@pytest.mark.parametrize("level", range(6))
def test_source_takes_the_file_or_any_folder_of_the_store(put, mount, level):
    path = put("a/a.jsonl", [user("hi")])
    mounted = mount("--source", [path, *path.parents][level])
    assert [session["id"] for session in mounted.sessions()] == ["a"]


@pytest.mark.parametrize("content", [encode([user("Explain")]), PLAIN.encode()])
def test_source_takes_a_transcript_of_any_name(tmp_path, mount, content):
    (tmp_path / "saved.bak").write_bytes(content)
    assert sketch(mount("--source", tmp_path / "saved.bak"), "saved")[0][1][0][:7] == "Explain"


@pytest.mark.parametrize(
    "content",
    [
        b'{"type":"note","role":"user","message":{"content":"hi"}}\n',
        b'{"role":"user","content":"hi"}\n',
        b'{"type":"error","message":"no"}\n',
        b"user:\n  name: dev\n",
        b"",
    ],
)
def test_other_files_are_not_claimed(tmp_path, content):
    (tmp_path / "other.jsonl").write_bytes(content)
    (tmp_path / "mnt").mkdir()
    command = [CONVOFS, "-f", "--source", tmp_path / "other.jsonl", tmp_path / "mnt"]
    result = subprocess.run(
        command, env=scratch_environment(tmp_path), capture_output=True, timeout=20, check=False
    )
    assert result.returncode != 0 and b"is not a database, transcript" in result.stderr


@pytest.mark.parametrize("output", ["10%\r50%", "```sh"])
def test_a_tools_plain_output_is_neither_prose_nor_the_start_of_code(put, mount, output):
    code = "```\nuser:\n  name: dev\n```"
    put("a.txt", f"assistant:\n[Tool result] Shell\n  {output}\n{code}\n".encode())
    assert sketch(mount(), "a") == [("assistant", ["tool: Shell", code])]


def test_a_plain_argument_with_no_sound_name_is_cleaned(put, mount):
    put("a.txt", b"assistant:\n[Tool call] Shell\n  \x07\xff: ls\n")
    assert parts(mount(), "a", "tool")[0]["input"] == {"\ufffd\ufffd": "ls"}
