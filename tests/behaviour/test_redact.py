"""control/redact, in every format: what it overwrites, and all that it must leave as it was."""

import json
import random
import sqlite3
import subprocess
import sys

from contextlib import closing

import pytest

from builders.history import Call, Chat, File, Say, Think, Turn
from editing import do, offering, plan, send, trash
from reading import contents, facts, texts, transcript
from redacting import KEY, MARKER, finish, keeps_blobs, leaky_chat, places, redact


def plain_chat():
    return Chat("Plain", [Turn("Hello there.", [Call("shell", "ls", "README"), Say("Hello.")])])


def shape(value):
    """A message without its words: what redaction may not change."""
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else type(value)


def test_no_copy_is_left_and_the_rest_is_as_it_was(builder, home, mount):
    session, other = builder.add(leaky_chat()), builder.add(plain_chat())
    finish(builder)
    mounted = mount()
    count, untouched = len(mounted.messages(session)), mounted.messages(other)
    updated = facts(mounted, session)["updated"]
    before = contents(home)

    planned = do(mounted.root, "redact", f"plan {KEY}")
    assert contents(home) == before
    done = send(mounted.root, "redact", f"confirm {planned.value('id')}")
    assert KEY[:12] not in (planned.text + done.text + (mounted / "status").read_text())
    if keeps_blobs(builder):
        assert done.error == "ENOTEMPTY" and "named by its content" in done.text
        assert mounted.messages(other) == untouched
        return
    assert done.error is None, done.text
    assert places(KEY, home, mounted.home) == []
    assert mounted.run(f"grep -ril {KEY[:12]} workspaces; find | grep {KEY[:12]}").stdout == ""
    assert f"My key is {MARKER}, keep it." in transcript(mounted, session)
    assert len(mounted.messages(session)) == count
    assert mounted.messages(other) == untouched
    assert facts(mounted, session)["updated"] == updated
    after = contents(home)
    assert {name: len(after[name]) for name in before if ".json" in name} == {
        name: len(data) for name, data in before.items() if ".json" in name
    }
    assert "nothing to overwrite" in do(mounted.root, "redact", f"plan {KEY}").text


@pytest.mark.parametrize("ending", ["", "...", "\u2026"])
def test_a_copy_that_was_cut_short_goes_but_not_a_text_that_begins_alike(
    ending, builder, home, mount
):
    if keeps_blobs(builder):
        pytest.skip("the format cannot be overwritten")
    alike = f"{KEY[:16]}XYZ and {KEY[:8]}... both begin with {KEY[:15]}"
    reply = [Say(f"Using {KEY[:20]}\n... now."), Say(alike)]
    session = builder.add(Chat(f"Use {KEY[:19]}{ending}", [Turn("Hello.", reply)]))
    finish(builder)
    mounted = mount()
    assert redact(mounted.root, KEY).error is None
    assert places(KEY[:17], home) == []
    assert alike in transcript(mounted, session)
    assert "nothing to overwrite" in do(mounted.root, "redact", f"plan {KEY}").text


def test_a_title_made_from_the_first_prompt_loses_it_too(builder, mount):
    if keeps_blobs(builder):
        pytest.skip("the format cannot be redacted")
    sessions = [builder.add(leaky_chat(None)), builder.add(leaky_chat())]
    finish(builder)
    mounted = mount()
    assert redact(mounted.root, KEY).error is None
    assert all(MARKER in facts(mounted, session)["title"] for session in sessions)
    assert mounted.run(f"find | grep {KEY[:12]}").stdout == ""


@pytest.mark.parametrize("secret", ['pa"ss\\wörd/😀\tx9', 'ends in a slash\\', '","text":"nested'])
def test_a_secret_that_json_must_escape(secret, builder, mount):
    if keeps_blobs(builder):
        pytest.skip("the format cannot be overwritten")
    said = f"<<{secret}>>"
    session = builder.add(Chat("Odd", [Turn(said, [Call("shell", said, said), Say(said)])]))
    finish(builder)
    mounted = mount()
    before = mounted.messages(session)
    outcome = redact(mounted.root, secret)
    assert outcome.error is None, outcome.text
    after = mounted.messages(session)
    assert shape(after) == shape(before)
    assert json.dumps(secret)[1:-1] not in json.dumps(after)
    assert all(texts(message)[-1].startswith("<<[redacted") for message in after[-2:])


def test_signed_reasoning_goes_whole(builder, home, mount):
    if builder.agent not in ("claude", "codex", "opencode"):
        pytest.skip("the format's reasoning is not signed")
    thoughts = [Think(f"The key is {KEY}."), Call("shell", "ls"), Think("Harmless."), Say("Done.")]
    session = builder.add(Chat("Think", [Turn("Go.", thoughts)]))
    finish(builder)
    mounted = mount()
    assert "of signed reasoning whole" in redact(mounted.root, KEY).text
    assert texts(mounted.messages(session)[-1], "reasoning") == ["Harmless."]
    assert places(KEY, home) == []


def test_a_narrower_scope_spares_and_names_other_sessions(builder, home, mount):
    if keeps_blobs(builder):
        pytest.skip("the format cannot be overwritten")
    first, sibling = builder.add(leaky_chat("One")), builder.add(leaky_chat("Two"))
    elsewhere = builder.add(leaky_chat("Three", directory="/home/dev/blog"))
    finish(builder)
    mounted = mount()
    spared = mounted.messages(sibling)

    outcome = redact(mounted.session(first), KEY)
    assert outcome.error == "ENOTEMPTY"
    assert f"by-id/{sibling}" in outcome.text or mounted.session(sibling).name in outcome.text
    assert KEY not in json.dumps(mounted.messages(first))
    assert mounted.messages(sibling) == spared

    assert redact(mounted.session(first).parent, KEY).error == "ENOTEMPTY"
    assert KEY not in transcript(mounted, sibling)
    assert KEY in transcript(mounted, elsewhere)
    assert redact(mounted.session(elsewhere), KEY).error is None
    assert places(KEY, home) == []


def test_an_id_is_refused_and_nothing_changes(builder, home, mount):
    chat = plain_chat()
    session = builder.add(chat)
    builder.append(chat, Turn(f"This is {session}.", [Say("So it is.")]))
    finish(builder)
    before = contents(home)
    outcome = send(mount().root, "redact", f"plan {session}")
    assert outcome.error == "EINVAL" and session not in outcome.text
    assert contents(home) == before


def test_the_trash_is_purged_of_it(builder, home, mount):
    leaky, plain = builder.add(leaky_chat()), builder.add(plain_chat())
    builder.add(plain_chat())
    finish(builder)
    mounted = mount()
    holding = do(offering(mounted, leaky, "delete"), "delete").value("trash")
    harmless = do(mounted.session(plain), "delete").value("trash")

    assert f"would purge trash/{holding}" in do(mounted.root, "redact", f"plan {KEY}").text
    assert redact(mounted.root, KEY).error is None
    assert trash(mounted) == [harmless]
    assert places(KEY[:12], home, mounted.home) == []
    assert KEY[:12] not in (mounted / "status").read_text()
    do(mounted.root, "restore", f"run {harmless}")
    assert "Hello there." in transcript(mounted, plain)


def test_a_title_is_taken_out_of_the_trash_which_still_restores(store, mount):
    session = store.add(Chat(f"Use {KEY}", plain_chat().turns))
    store.close()
    mounted = mount()
    entry = do(mounted.session(session), "strip").value("trash")
    assert redact(mounted.session(session), KEY).error is None
    assert places(KEY[:12], mounted.home) == []
    assert KEY[:12] not in (mounted / "status").read_text()
    do(mounted.root, "restore", f"run {entry}")
    assert "README" in json.dumps(mounted.messages(session))


def test_earlier_outcomes_no_longer_show_a_redacted_title(store, mount):
    store.add(Chat(f"Use {KEY}", plain_chat().turns))
    store.close()
    mounted = mount()
    do(mounted.root, "strip", "plan")
    assert KEY[:12] in (mounted / "control/strip").read_text()
    assert redact(mounted.root, KEY).error is None
    assert (mounted / "control/strip").read_text() == ""


def test_a_dead_copy_is_found_in_the_wal_of_a_symlinked_database(store, mount, tmp_path):
    store.add(plain_chat())
    store.close()
    real = store.path.rename(tmp_path / "real.db")
    store.path.symlink_to(real)
    crash = f"""import os, sqlite3
database = sqlite3.connect({str(real)!r}, isolation_level=None)
database.executescript("CREATE TABLE t AS SELECT '{KEY}'; DROP TABLE t")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash], check=True)
    assert KEY.encode() in (tmp_path / "real.db-wal").read_bytes()
    assert redact(mount().root, KEY).error is None
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.glob("real.db*"))


def test_attached_text_is_overwritten_and_an_image_is_named(store, mount):
    files = [File(f"{n}.txt", "text/plain", b"x" * n + KEY.encode() + b"\n") for n in range(3)]
    image = File("shot.png", "image/png", b"\x89PNG\r\n\x1a\n" + KEY.encode())
    session = store.add(Chat("Files", [Turn("See these.", [Say("Seen.")], [*files, image])]))
    store.close()
    mounted = mount()
    outcome = redact(mounted.root, KEY)
    assert outcome.error == "ENOTEMPTY" and "encoded data" in outcome.text
    attached = {path.read_bytes() for path in (mounted.session(session) / "attachments").iterdir()}
    assert attached == {image.data, *(f.data.replace(KEY.encode(), MARKER.encode()) for f in files)}


@pytest.mark.parametrize("seed", range(3))
def test_any_spelling_at_any_depth_leaves_valid_json(seed, store, home, mount):
    chance = random.Random(seed)
    secret = "n" + "".join(chance.choices('ab"\\/é😀un0', k=12)) + "z"

    def spell(text):
        def escape(character):
            units = character.encode("utf-16-be").hex()
            return "".join(f"\\u{units[at:at + 4].upper()}" for at in range(0, len(units), 4))

        plain = (json.dumps(character, ensure_ascii=False)[1:-1] for character in text)
        return "".join(escape(c) if chance.random() < 0.3 else p for c, p in zip(text, plain))

    def wrap(text, depth):
        return wrap(f'{{"v":"{spell(text)}","n":1}}', depth - 1) if depth else text

    depths = [chance.randint(1, 4) for _ in range(100)]
    store.add(plain_chat())
    store.close()
    history = home / ".local/state/opencode/prompt-history.jsonl"
    history.parent.mkdir(parents=True)
    history.write_text("".join(wrap(f"<{secret}>", depth) + "\r\n" for depth in depths))
    assert redact(mount().root, secret).error is None
    for text, depth in zip(history.read_text().splitlines(), depths, strict=True):
        for _ in range(depth):
            text = json.loads(text)["v"]
        assert text.startswith("<[redacted") and text.endswith("*]>")


@pytest.mark.parametrize("line", ["plan", "plan short", "plan ********", f"run {KEY}", KEY])
def test_only_a_plan_for_a_real_secret_is_taken(line, store, mount):
    store.add(leaky_chat("Plain"))
    mounted = mount()
    outcome = send(mounted.root, "redact", line)
    assert outcome.error == "EINVAL"
    assert KEY not in outcome.text + (mounted / "status").read_text()


def test_an_agent_that_has_the_database_open_is_waited_for(store, home, mount):
    session = store.add(leaky_chat())
    store.close()
    mounted = mount()
    confirm = plan(mounted.root, "redact", KEY)
    with closing(sqlite3.connect(next(home.rglob("*.db")))) as agent:
        agent.execute("SELECT * FROM session_v2").fetchall()
        assert send(mounted.root, "redact", confirm).error == "EBUSY"
        assert KEY in transcript(mounted, session)
    do(mounted.root, "redact", confirm)
    assert places(KEY, home) == []


def test_a_copy_that_came_after_the_plan_makes_it_stale(store, home, mount):
    store.add(leaky_chat())
    store.close()
    mounted = mount()
    confirm = plan(mounted.root, "redact", KEY)
    output = next(home.rglob("*.db")).with_name("tool-output") / "tool_new"
    output.parent.mkdir(exist_ok=True)
    output.write_text(KEY)
    assert send(mounted.root, "redact", confirm).error == "ESTALE"
    assert output.read_text() == KEY


def test_a_read_only_mount_refuses(store, mount):
    store.add(leaky_chat())
    assert send(mount("-o", "ro").root, "redact", f"plan {KEY}").error == "EROFS"


def test_convofsctl_reads_the_text_from_standard_input(store, home, mount):
    store.add(leaky_chat())
    store.close()
    mounted = mount()
    as_argument = mounted.run(f"convofsctl --yes redact . {KEY}")
    two_lines = mounted.run(f"printf '{KEY}\\n{KEY}' | convofsctl --yes redact .")
    assert (as_argument.returncode, two_lines.returncode) == (2, 2)
    assert places(KEY, home)
    result = mounted.run(f"printf '{KEY}\\r\\n' | convofsctl --yes redact .")
    assert result.returncode == 0, result.stderr
    assert KEY not in as_argument.stderr + two_lines.stderr + result.stdout + result.stderr
    assert places(KEY, home) == []
