"""Claude Code and Gemini CLI carry on from history that convofs has changed."""

import json

import pytest

from builders.history import Call, Say, Think, Turn
from editing import do, holders, send, snapshot
from model import Meanwhile
from terminal import UP, Terminal

pytestmark = pytest.mark.clients("claude", "gemini")

# The last call's output is too large for the transcript, so the client saves it in a file.
WORK = [
    Think("Multiply them."),
    Say("Let me see."),
    Call("shell", "echo sum=$((6 * 7))"),
    Call("shell", "echo half=$((42 / 2))"),
    Think("Count further."),
    Call("shell", "seq 100001 120000"),
    Say("It is 42."),
]


def test_a_stripped_session_resumes_and_so_does_its_restoration(client, mount, home):
    session = client.start(Turn("What is six times seven?", WORK))
    client.resume(session, Turn("And twice that?", [Call("shell", "echo $((84))"), Say("84.")]))
    client.stop()
    mounted = mount()

    undo = do(mounted.session(session), "strip").value("trash")
    do(mounted.root, "restore", f"run {undo}")
    request = client.resume(session)
    assert request.has("result", "sum=42") and request.unpaired() == []

    client.stop()
    do(mounted.session(session), "strip", "run 2")
    for gone in ("sum=42", "half=21", "110000", "Multiply them."):
        assert holders(snapshot(home), gone) == []
    request = client.resume(session)
    assert len(request.texts("call")) == 1 and request.unpaired() == []
    said = [text.strip() for text in request.texts("assistant")]
    assert said == ["Let me see.", "It is 42.", "84.", "Carried on."]
    assert request.has("user", "What is six times seven?")


def test_a_compacted_session_resumes_from_the_summary_and_the_latest_turns(client, mount, tmp_path):
    session = client.start(Turn("First question", [Say("First answer.")]))
    client.resume(session, Turn("Second question", [Say("Second answer.")]))
    client.resume(session, Turn("Third question", [Call("shell", "echo 3"), Say("Third answer.")]))
    client.stop()
    mounted = mount()
    (tmp_path / "summary").write_text("/ The story so far.")

    do(mounted.session(session), "compact", f"run summary={tmp_path / 'summary'}")
    request = client.resume(session, Turn("Fourth question", [Say("Fourth answer.")]))
    sent = "\n".join(request.texts("user", "assistant"))
    expected = ["The story so far.", "Third question", "Third answer.", "Fourth question"]
    assert sorted(expected, key=sent.index) == expected
    assert not request.mentions("First answer.")
    assert len(request.texts("call")) == 1 and request.unpaired() == []

    client.stop()
    do(mounted.session(session), "strip")
    request = client.resume(session)
    sent = "\n".join(request.texts("user", "assistant"))
    assert [sent.count(text) for text in [*expected, "Fourth answer."]] == [1] * 5
    assert not request.mentions("First answer.") and request.texts("call", "result") == []
    roles = [each["role"] for each in mount().messages(session) if each["number"]]
    assert roles == ["user", "assistant"] * 3 + ["compaction"] + ["user", "assistant"] * 2


def test_a_deleted_session_is_not_offered_and_its_fork_resumes(client, mount, home):
    session = client.start(Turn("What is six times seven?", WORK))
    fork = client.fork(session)
    client.stop()
    mounted = mount()

    undo = do(mounted.session(session), "delete").value("trash")
    assert not client.offers(session)
    request = client.resume(fork)
    assert request.has("result", "sum=42") and request.unpaired() == []
    assert "110000" in (mounted.session(fork) / "messages/0002-assistant.md").read_text()

    do(mounted.root, "restore", f"run {undo}")
    assert client.resume(session).has("assistant", "It is 42.")


def test_a_session_is_refused_while_the_client_works_in_it(client, mount):
    session = client.start(Turn("Get ready.", [Say("Ready.")]))
    directory = mount().session(session)

    def try_deleting():
        client.stop()  # so that the process is the only sign
        outcome = send(directory, "delete", "run")
        assert outcome.error == "EBUSY" and "process" in outcome.text

    client.resume(session, Turn("Go on.", [Meanwhile(try_deleting), Say("Done.")]))


def write_prompt_history(client, prompts):
    """Only the terminal interfaces write this. `prompts` maps a session's id to what was typed."""
    if client.agent == "claude":
        common = {"pastedContents": {}, "timestamp": 1, "project": str(client.project)}
        entries = [common | {"sessionId": key, "display": text} for key, text in prompts.items()]
        client.write(".claude/history.jsonl", "".join(f"{json.dumps(e)}\n" for e in entries))
        return
    entries = [
        {"sessionId": key, "messageId": 0, "type": "user", "message": text}
        | {"timestamp": f"2026-03-01T12:00:0{second}Z"}
        for second, (key, text) in enumerate(prompts.items())
    ]
    client.write(".gemini/tmp/shop/logs.json", json.dumps(entries, indent=2))


def test_the_prompt_history_loads_without_a_deleted_session(client, mount):
    session = client.start(Turn("Get ready.", [Say("Ready.")]))
    client.stop()
    write_prompt_history(client, {"older": "aardvark", session: "platypus", "newer": "wombat"})
    do(mount().session(session), "delete")

    with Terminal(client) as terminal:
        terminal.press_until(UP, "aardvark")
        assert "platypus" not in terminal.shown
