"""Past each limit on history the answer is a reported skip, within a cap on memory."""

import os
import resource

import pytest

from builders.formats import BUILDERS
from builders.history import Call, Chat, Say, Turn
from editing import add_chat, do, family_ids, plan, send, worked
from mounting import CONVOFS
from reading import facts, ids, transcript
from searching import excerpts, pages
from tampering import count_stored, databases, replace_everywhere, replace_in_database

MEMORY_CAP = 512 << 20

# JSON that goes past a limit, and the reason that is then given.
EXCESSES = {
    "size": (lambda: '"' + "x" * (33 << 20) + '"', "larger than 32 MiB"),
    "values": (lambda: "[" + "0," * (4 << 20) + "0]", "too many values"),
    "nesting": (lambda: "[" * 100_000 + "]" * 100_000, "nested"),
}
RECORD_FORMATS = sorted(set(BUILDERS) - {"cursor-cli", "cursor-inline", "cursor-tabs"})
LINE_FORMATS = ["claude", "codex", "gemini", "cursor-transcript"]


@pytest.fixture
def capped_mount(idle_mount):
    """AddressSanitizer reserves terabytes, and so runs with no cap."""

    def start(*arguments):
        usual = resource.getrlimit(resource.RLIMIT_DATA)
        if b"__asan_init" not in CONVOFS.read_bytes():
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, usual[1]))
        try:
            return idle_mount(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, usual)

    return start


@pytest.mark.parametrize("excess", EXCESSES)
@pytest.mark.parametrize("builder", RECORD_FORMATS, indirect=True)
def test_a_record_past_a_limit_is_skipped_and_never_stripped(builder, capped_mount, home, excess):
    make, reason = EXCESSES[excess]
    huge = Turn("ask huge", [Call("shell", "EXCESS", "output"), Say("done")])
    chat = Chat("Limits", [worked(builder, "one"), huge, worked(builder, "two")])
    builder.add(chat)
    builder.close()
    payload = f'","excess":{make()},"after":"'
    if builder.agent == "codex":  # whose databases refuse such JSON
        for path in databases(home):
            replace_in_database(path, "EXCESS", "ls")
    replace_everywhere(home, "EXCESS", payload)
    copies = count_stored(home, payload)
    mounted = capped_mount()
    shown = transcript(mounted, chat.id)
    assert "answer one" in shown and "answer two" in shown
    assert reason in " ".join(mounted.status()["problems"])
    send(mounted.session(chat.id), "strip", "run")
    assert "answer two" in transcript(mounted, chat.id)
    assert count_stored(home, payload) == copies > 0


@pytest.mark.parametrize("builder", LINE_FORMATS, indirect=True)
def test_a_huge_last_line_is_reported_before_it_ends(builder, capped_mount, home):
    chat = add_chat(builder, "one")
    (path,) = (path for path in home.rglob("*.jsonl") if b"answer one" in path.read_bytes())
    os.truncate(path, path.stat().st_size + MEMORY_CAP + (1 << 20))
    mounted = capped_mount()
    assert "answer one" in transcript(mounted, chat.id)
    (problem,) = mounted.status()["problems"]
    assert "larger than 32 MiB" in problem


def append_lines(home, lines):
    (path,) = (
        path
        for path in home.rglob("*.jsonl")
        if b"answer one" in path.read_bytes() and path.name != "history.jsonl"
    )
    written = path.stat().st_mtime
    with path.open("ab") as file:
        file.write(lines)
    os.utime(path, (written, written))


@pytest.mark.parametrize("builder", LINE_FORMATS, indirect=True)
def test_a_million_lines_of_junk_are_a_few_skips(builder, capped_mount, home):
    chat = add_chat(builder, "one")
    append_lines(home, b"x\n" * 1_100_000)
    builder.append(chat, worked(builder, "two"))
    mounted = capped_mount("-o", "nocache")
    assert "answer two" in transcript(mounted, chat.id)
    assert 0 < facts(mounted, chat.id)["counts"]["skipped"] < 100


@pytest.mark.parametrize("builder", LINE_FORMATS, indirect=True)
def test_a_session_of_too_many_records_is_reported_and_can_be_deleted(builder, capped_mount, home):
    chat, other = add_chat(builder, "one"), add_chat(builder, "other")
    append_lines(home, b"{}\n" * 5_000_000)
    mounted = capped_mount("-o", "nocache")
    with pytest.raises(OSError):
        transcript(mounted, chat.id)
    assert "more than 1048576 records" in " ".join(mounted.status()["problems"])
    assert (mounted / "search/answer/all.txt").read_text().count("answer other") == 1
    assert "more than 1048576 records" in (mounted / "search/answer/status").read_text()
    assert send(mounted.session(chat.id), "strip", "run").error == "EFBIG"
    do(mounted.session(chat.id), "delete")
    assert ids(mounted) == {other.id}
    do(mounted.root, "restore", "all")
    assert ids(mounted) == {chat.id, other.id}


@pytest.mark.parametrize("builder", ["claude"], indirect=True)
def test_a_small_record_does_not_flatten_into_gigabytes(builder, capped_mount, home):
    chat = Chat("Wide", [Turn("ask", [Call("shell", "WIDE", "output"), Say("done")])])
    builder.add(chat)
    wide = f'{{"{"k" * 200}":' * 4 + "[" + "0," * 2_000_000 + '"needle"]' + "}" * 4
    replace_everywhere(home, "WIDE", f'ls","wide":{wide},"after":"')
    reply = capped_mount().session(chat.id) / "messages/0002-assistant.md"
    assert reply.stat().st_size < 2 * len(wide) and "needle" in reply.read_text()


@pytest.mark.parametrize("item", ["0,", '{"type":"text","text":"a"},'], ids=["bad", "good"])
@pytest.mark.parametrize("builder", ["claude", "opencode-2", "cursor-transcript"], indirect=True)
def test_a_record_of_countless_parts_is_a_few_skips(builder, capped_mount, home, item):
    chat = Chat("Many", [Turn("ask", [Say("MANY")]), worked(builder, "two")])
    builder.add(chat)
    builder.close()
    part = '{"type":"text","text":"MANY"'
    replace_everywhere(home, part, item * (4_000_000 // len(item)) + part)
    mounted = capped_mount()
    assert "answer two" in transcript(mounted, chat.id)
    assert 0 < facts(mounted, chat.id)["counts"]["skipped"] < 1000


@pytest.mark.parametrize("how", ["confirm", "rm"])
@pytest.mark.parametrize("builder", ["claude", "codex", "gemini", "opencode-2"], indirect=True)
def test_a_family_past_the_depth_limit_is_deleted_and_restored_whole(builder, capped_mount, how):
    head = Chat("Leaf", [Turn("ask", [Say("answer")])])
    for _ in range(26):
        head = Chat("Link", [Turn("ask", [Say("answer")])], children=[head])
    builder.add(head)
    mounted = capped_mount()
    assert ids(mounted) == family_ids(head)
    if how == "rm":
        assert mounted.run(f"rm -r {mounted.session(head.id)}").stderr == ""
    else:
        do(mounted.session(head.id), "delete", plan(mounted.session(head.id), "delete"))
    assert ids(mounted) == set()
    do(mounted.root, "restore", "all")
    assert ids(mounted) == family_ids(head)


@pytest.mark.parametrize("builder", ["opencode-1", "opencode-2"], indirect=True)
def test_a_cycle_of_parents_is_deleted_whole(builder, capped_mount):
    hen, egg, other = (add_chat(builder, word).id for word in ("hen", "egg", "other"))
    for pair in ((hen, egg), (egg, hen)):
        builder.execute(f"UPDATE {builder.session_table} SET parent_id = ? WHERE id = ?", *pair)
    mounted = capped_mount()
    do(min(map(mounted.session, (hen, egg))), "delete")
    assert ids(mounted) == {other}


def test_a_query_has_up_to_64_words(store, mount):
    words = [f"w{number}" for number in range(65)]
    store.add(Chat("Words", [Turn(" ".join(words))]))
    search = mount() / "search/+words"
    assert len(excerpts(search / " ".join(words[:64]))) == 1
    with pytest.raises(OSError, match="Invalid argument"):
        excerpts(search / " ".join(words))


def test_the_latest_searches_keep_their_later_pages(store, mount):
    store.add(Chat("Many", [Turn("pin\n" * 150)]))
    mounted = mount()
    second = list(pages(mounted / "search/pin"))[1] / "results.txt"
    for number in range(15):
        excerpts(mounted / f"search/other {number}")
    assert "50 hits on this page" in second.read_text()
    for number in range(64):
        excerpts(mounted / f"search/another {number}")
    assert not second.exists()
