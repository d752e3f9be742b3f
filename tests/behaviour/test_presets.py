"""What transcripts show, as `-o content=` and control/content choose it."""

import pytest

from builders.history import Call, Chat, Say, Think, Turn
from reading import contents, timeline, transcript

LOG = "".join(f"log line {number}\n" for number in range(100))
PIECES = {
    "text": "All fixed.",
    "reasoning": "Read it first.",
    "read": "`read tax.js`",
    "shell": "`shell: make`",
    "start of output": "log line 0\n",
    "end of output": "log line 99\n",
}
SHOWN = {
    "none": {"text"},
    "minimal": {"text", "read", "shell"},
    "balanced": set(PIECES) - {"end of output"},
    "all": set(PIECES),
    "minimal +reasoning -read": {"text", "reasoning", "shell"},
    "none +shell +output": {"text", "shell", "start of output", "end of output"},
}


@pytest.fixture
def chat(store):
    reply = [
        Think("Read it first."),
        Call("read", "/home/dev/shop/tax.js", "rate"),
        Call("shell", "make", LOG),
        Say("All fixed."),
    ]
    return store.add(Chat("Tax", [Turn("Fix it", reply)]))


def shown(mounted, chat):
    text = transcript(mounted, chat)
    return {name for name, piece in PIECES.items() if piece in text}


def test_minimal_is_the_default_and_an_option_changes_it(chat, mount):
    assert shown(mount(), chat) == SHOWN["minimal"]
    assert shown(mount("-o", "content=all"), chat) == SHOWN["all"]


def test_a_write_changes_transcripts_before_it_returns_and_never_the_messages(chat, mount):
    mounted = mount()
    messages = contents(mounted.session(chat) / "messages")
    for words in 5 * list(SHOWN):
        (mounted / "control/content").write_text(words + "\n")
        assert shown(mounted, chat) == SHOWN[words]
        markers = [row for row in timeline(mounted, chat) if row["kind"] == "tool"]
        assert len(markers) == len(SHOWN[words] & {"read", "shell"})
        assert contents(mounted.session(chat) / "messages") == messages


def test_the_outcome_and_status_name_the_preset(chat, mount):
    mounted = mount()
    result = mounted.run("echo minimal -read +reasoning > control/content; cat control/content")
    assert result.stdout == "content: minimal +reasoning -read (custom)\n"
    assert mounted.status()["content"] == "minimal +reasoning -read"


def test_balanced_says_how_much_is_hidden_and_where_it_is(chat, mount):
    mounted = mount("-o", "content=balanced")
    hidden = LOG.partition("log line 11\n")[2]
    note = f"*88 more lines ({len(hidden)} bytes) in messages/0002-assistant.md*"
    assert note in transcript(mounted, chat)
    assert hidden in (mounted.session(chat) / "messages/0002-assistant.md").read_text()


@pytest.mark.parametrize("written", [r"all\r\n", r"\xef\xbb\xbfall\n", r"\n  all  \n\n", "all"])
def test_a_command_may_come_from_any_editor(chat, mount, written):
    mounted = mount()
    result = mounted.run(f"printf '{written}' > ~/command; cat ~/command > control/content")
    assert result.returncode == 0
    assert shown(mounted, chat) == SHOWN["all"]


@pytest.mark.parametrize("written", [b"most\n", b"all -nothing\n", b"all\nnone\n", b"all\0\n"])
def test_a_bad_command_changes_nothing_and_says_why(chat, mount, written):
    mounted = mount()
    with pytest.raises(OSError, match="Invalid argument"):
        (mounted / "control/content").write_bytes(written)
    assert (mounted / "control/content").read_text().startswith("error: ")
    assert shown(mounted, chat) == SHOWN["minimal"]


def test_a_reply_of_tools_alone_has_no_heading_or_marker_unless_it_is_pending(store, mount):
    turns = [
        Turn("One", [Call("shell", "make")]),
        Turn("Two", [Call("shell", "rm -r build", pending=True)]),
    ]
    chat = store.add(Chat("Build", turns))
    mounted = mount("-o", "content=none")
    assert "Assistant" not in transcript(mounted, chat)
    assert [row["excerpt"] for row in timeline(mounted, chat)] == [
        "One",
        "Two",
        "shell: rm -r build (pending)",
    ]
