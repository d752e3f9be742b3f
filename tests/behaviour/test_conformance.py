"""What holds for every format: each test runs once for each builder."""

import os
import subprocess
import time
import unicodedata

import pytest

from builders.formats import BUILDERS
from builders.history import DEFAULT_TIME, Call, Chat, File, Say, Think, Turn
from mounting import wait_for
from reading import contents, facts, ids, listed_sessions, texts, tools, transcript

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 40


def needs(builder, *features):
    if missing := builder.lacks & set(features):
        pytest.skip(f"the format stores no {', '.join(sorted(missing))}")


def exchange(word):
    return Turn(f"ask {word}", [Say(f"answer {word}")])


def spoken(mounted, chat):
    """The messages, but for what the agent put before the first prompt."""
    return [message for message in mounted.messages(chat) if message["role"] != "context"]


def busy_chat(builder):
    """A chat with all that the format can store."""
    reply = [Say("Looking."), Say("Done.")]
    if "tools" not in builder.lacks:
        reply.insert(1, Call("shell", "make check", "12 passed\n"))
    if "reasoning" not in builder.lacks:
        reply.insert(0, Think("Start with the tests."))
    files = [] if "files" in builder.lacks else [File("shot.png", "image/png", PNG)]
    children = [] if "children" in builder.lacks else [Chat("Helper", [exchange("child")])]
    return Chat("Busy", [Turn("Check it", reply, files), exchange("more")], children=children)


def test_prompts_and_replies_are_numbered_in_order(builder, mount):
    chat = builder.add(Chat("Tax", [exchange("one"), exchange("two")]))
    mounted = mount()
    assert [(m["number"], m["role"], texts(m)) for m in spoken(mounted, chat)] == [
        (1, "user", ["ask one"]),
        (2, "assistant", ["answer one"]),
        (3, "user", ["ask two"]),
        (4, "assistant", ["answer two"]),
    ]
    said = [line for line in transcript(mounted, chat).splitlines() if line.startswith("a")]
    assert said == ["ask one", "answer one", "ask two", "answer two"]
    assert mounted.status()["problems"] == []


def test_session_is_named_for_its_title_and_agent(builder, mount):
    needs(builder, "titles")
    chat = builder.add(Chat("Fix login redirect", [exchange("one")]))
    mounted = mount()
    assert mounted.session(chat).name[:-6] == f"2026-03-01_fix-login-redirect_{builder.agent}-"
    described = facts(mounted, chat)
    assert (described["id"], described["agent"]) == (chat, builder.agent)
    assert described["title"] == "Fix login redirect"


def test_reasoning_is_kept_apart_from_the_reply(builder, mount):
    needs(builder, "reasoning")
    chat = builder.add(Chat("Tax", [Turn("Why?", [Think("Rounding, maybe."), Say("Rounding.")])]))
    mounted = mount()
    reply = spoken(mounted, chat)[1]
    assert [(part["type"], part["text"]) for part in reply["parts"]] == [
        ("reasoning", "Rounding, maybe."),
        ("text", "Rounding."),
    ]
    assert "maybe" not in transcript(mounted, chat)


def test_a_reply_of_many_steps_is_one_message(builder, mount):
    needs(builder, "tools")
    reply = [
        Say("First."),
        Call("read", "/home/dev/shop/src/tax.js", "old"),
        Say("Second."),
        Call("edit", "/home/dev/shop/src/tax.js", "edited"),
        Call("shell", "npm test", "passed"),
        Say("Third."),
    ]
    chat = builder.add(Chat("Tax", [Turn("Fix it", reply)]))
    mounted = mount()
    _, message = spoken(mounted, chat)
    order = [part["kind"] if part["type"] == "tool" else part["text"] for part in message["parts"]]
    # An agent with no tool for reading runs a command.
    assert order[1] in ("read", "shell")
    assert order[:1] + order[2:] == ["First.", "Second.", "edit", "shell", "Third."]
    shown = transcript(mounted, chat)
    assert "src/tax.js`" in shown and "- `shell: npm test`\n" in shown
    assert facts(mounted, chat)["files_edited"] == ["/home/dev/shop/src/tax.js"]


def test_tool_output_is_decoded_text(builder, mount):
    needs(builder, "tools", "tool_output")
    output = 'line "one"\n\tC:\\two 税'
    chat = builder.add(Chat("Tax", [Turn("Run", [Call("shell", "make", output), Say("Ran.")])]))
    mounted = mount()
    [call] = tools(spoken(mounted, chat)[1])
    assert call["state"] == "completed"
    assert output in call["output"]
    assert output in (mounted.session(chat) / "messages/0002-assistant.md").read_text()


def test_a_failed_command_shows_its_exit_code(builder, mount):
    needs(builder, "tools", "exit_codes")
    chat = builder.add(Chat("Tax", [Turn("Run", [Call("shell", "make", "no", 2), Say("Failed.")])]))
    assert "- `shell: make (exit 2)`\n" in transcript(mount(), chat)


def test_a_call_that_never_returned_is_shown_once_the_session_is_old(builder, mount):
    needs(builder, "tools", "pending")
    chat = builder.add(Chat("Tax", [Turn("Run", [Call("shell", "make", pending=True)])]))
    assert "- `shell: make (pending)`\n" in transcript(mount(), chat)


def test_an_attachment_has_its_real_bytes(builder, mount):
    needs(builder, "files")
    turn = Turn("See this", [Say("Seen.")], [File("shot.png", "image/png", PNG)])
    chat = builder.add(Chat("Tax", [turn]))
    mounted = mount()
    [file] = (mounted.session(chat) / "attachments").iterdir()
    assert (file.name[:5], file.suffix) == ("0001-", ".png")
    assert (file.stat().st_size, file.read_bytes()) == (len(PNG), PNG)
    assert f"(attachments/{file.name})" in transcript(mounted, chat)
    assert texts(spoken(mounted, chat)[0]) == ["See this"]


def test_a_subsession_is_listed_under_its_parent_alone(builder, mount):
    needs(builder, "children")
    child = Chat("Helper", [exchange("child")])
    parent = builder.add(Chat("Lead", [exchange("parent")], children=[child]))
    mounted = mount()
    assert mounted.session(child.id).parent == mounted.session(parent) / "subsessions"
    assert listed_sessions(mounted.session(parent).parent) == [mounted.session(parent).name]
    assert facts(mounted, child.id)["parent"] == parent
    assert "answer child" in transcript(mounted, child.id)
    assert "answer child" not in transcript(mounted, parent)


def test_subsessions_nest(builder, mount):
    needs(builder, "children", "grandchildren")
    grandchild = Chat("Third", [exchange("third")])
    child = Chat("Second", [exchange("second")], children=[grandchild])
    builder.add(Chat("First", [exchange("first")], children=[child]))
    mounted = mount()
    assert mounted.session(grandchild.id).parent == mounted.session(child.id) / "subsessions"


def test_odd_text_is_kept_or_made_safe(builder, mount):
    shown_as = {
        'quotes " \\ \\n %s <b> 消費税 🧾 e\u0301 \u2028 end': None,
        "```py\nif a:\n\treturn\n```": None,
        "half \ud83d emoji": "half \ufffd emoji",
        "nul \0 bell \a end": "nul \ufffd bell \ufffd end",
        "\x1b[31mred\x1b[0m": "red",
        "dos\r\nlines": "dos\nlines",
    }
    chat = builder.add(Chat("../a/b\nc", [Turn(text, [Say(text)]) for text in shown_as]))
    mounted = mount()
    expected = [[shown or text] for text, shown in shown_as.items() for _ in range(2)]
    assert [texts(message) for message in spoken(mounted, chat)] == expected
    for name, data in contents(mounted.session(chat)).items():
        controls = {c for c in data.decode() if unicodedata.category(c) == "Cc"}
        assert controls <= {"\n", "\t"}, name
    assert mounted.status()["problems"] == []


def test_a_new_session_appears(builder, mount):
    first = builder.add(Chat("First", [exchange("one")]))
    mounted = mount()
    workspace = mounted.session(first).parent
    assert (ids(mounted), len(listed_sessions(workspace))) == ({first}, 1)
    second = builder.add(Chat("Second", [exchange("two")], created=DEFAULT_TIME + 60_000))
    wait_for(lambda: ids(mounted) == {first, second} and len(listed_sessions(workspace)) == 2)
    wait_for(lambda: "answer two" in transcript(mounted, second))


def test_new_messages_appear_and_the_transcript_only_grows(builder, mount):
    needs(builder, "start_time")
    chat = Chat("Live", [exchange(0)], created=int(time.time() * 1000))
    builder.add(chat)
    mounted = mount()
    directory = mounted.session(chat.id)
    versions = [transcript(mounted, chat.id)]

    def shows(text):
        versions.append(transcript(mounted, chat.id))
        assert versions[-1].startswith(versions[-2])
        return text in versions[-1]

    for number, turn in enumerate([busy_chat(builder).turns[0], exchange(2)], 2):
        assert max(os.listdir(directory / "messages")) == f"{2 * number - 2:04}-assistant.md"
        builder.append(chat, turn)
        wait_for(lambda: shows(turn.reply[-1].text))
        wait_for(lambda: f"{2 * number:04}-assistant.md" in os.listdir(directory / "messages"))
    assert mounted.session(chat.id) == directory
    assert transcript(mount(), chat.id) == versions[-1]


def test_tail_follows_the_transcript(builder, mount, tmp_path):
    needs(builder, "start_time")
    chat = Chat("Live", [exchange("one")], created=int(time.time() * 1000))
    builder.add(chat)
    mounted = mount()
    seen = tmp_path / "seen"
    command = ["tail", "-f", "-n+1", "-s0.02", mounted.session(chat.id) / "transcript.md"]
    with seen.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as tail:
        try:
            wait_for(lambda: "answer one" in seen.read_text())
            builder.append(chat, exchange("two"))
            wait_for(lambda: "answer two" in seen.read_text())
        finally:
            tail.terminate()
    assert seen.read_text() == transcript(mounted, chat.id)


def test_reading_gives_exact_sizes_and_leaves_the_store_as_it_was(builder, mount, home):
    builder.add(busy_chat(builder))
    builder.close()
    before = contents(home)
    mounted = mount()
    sizes = {path: path.stat().st_size for path in (mounted / "workspaces").rglob("*.*")}
    assert len(sizes) >= 8
    assert {path: len(path.read_bytes()) for path in sizes} == sizes
    assert mounted.status()["problems"] == []
    mounted.unmount()
    assert contents(home) == before


def test_a_project_used_from_every_agent_is_one_workspace(mount, tmp_path):
    homes, chats = [], []
    for number, (name, kind) in enumerate(BUILDERS.items()):
        homes += ["--home", tmp_path / name]
        homes[-1].mkdir()
        builder = kind(homes[-1])
        # Formats of one agent may share a way of making ids, and would then hide each other.
        wanted = f"{number:08x}-0000-4000-8000-{number:012x}"
        chats.append(builder.add(Chat(name, [exchange(name)], id=wanted)))
        builder.close()
    mounted = mount(*homes)
    assert os.listdir(mounted / "workspaces") == ["shop"]
    assert len(listed_sessions(mounted / "workspaces/shop")) == len(BUILDERS)
    assert ids(mounted) == set(chats)
