"""History that a real client writes while convofs is mounted."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from builders.history import Call, Say, Think, Turn
from drivers.client import Delegate
from model import Meanwhile
from mounting import wait_for


@contextmanager
def versions_of(path):
    """Collects each different content that a reader of the file sees."""
    versions = [path.read_bytes()]
    done = threading.Event()

    def watch():
        while not done.wait(0.02):
            if (content := path.read_bytes()) != versions[-1]:
                versions.append(content)

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield versions
        finally:
            done.set()
        watcher.result()


def texts(message, kind):
    return [part["text"].strip() for part in message["parts"] if part["type"] == kind]


def test_a_session_shows_as_it_is_written_and_its_transcript_only_grows(client, mount):
    client.start(Turn("Make a store.", [Say("Made.")]))
    mounted = mount()
    session = client.start(Turn("First question", [Say("First answer.")]))
    transcript = mounted / f"by-id/{session}/transcript.md"

    def shown(text):
        return wait_for(lambda: text in transcript.read_text())

    shown("First answer.")
    # The pauses give the mount time to see a running tool and a text that is half streamed.
    reply = [
        Meanwhile(lambda: shown("Second question")),
        Think("Ask the shell."),
        Call("shell", "sleep 0.6; echo sum=$((6 * 7))"),
        Say("Second "),
        Meanwhile(lambda: time.sleep(0.6)),
        Say("answer."),
    ]
    with versions_of(transcript) as versions:
        client.resume(session, Turn("Second question", reply))
        client.resume(session, Turn("Third question", [Say("Third answer.")]))
        wait_for(lambda: b"Third answer." in versions[-1])
    assert len(versions) >= 3
    for earlier, later in zip(versions, versions[1:]):
        assert later[: len(earlier)] == earlier

    messages = mounted.messages(session)
    assert [" ".join(texts(each, "text")) for each in messages if each["number"]] == [
        f"{nth} {what}" for nth in ("First", "Second", "Third") for what in ("question", "answer.")
    ]
    [reply] = [each for each in messages if each["number"] == 4]
    [tool] = [part for part in reply["parts"] if part["type"] == "tool"]
    assert "Ask the shell." in texts(reply, "reasoning")[0]
    assert tool["kind"] == "shell" and "sum=42" in tool["output"]
    assert mounted.status()["problems"] == []


@pytest.mark.clients("opencode1", "opencode2")
def test_a_sub_agent_shows_under_its_parent(client, mount):
    parent = client.start(Turn("Get ready.", [Say("Ready.")]))
    mounted = mount()
    errand = Turn("Count the files", [Call("shell", "ls | wc -l"), Say("There are none.")])
    client.resume(parent, Turn("Ask a sub-agent.", [Delegate(errand), Say("It found none.")]))

    [child] = wait_for(lambda: list((mounted / f"by-id/{parent}/subsessions").iterdir()))
    wait_for(lambda: "There are none." in (child / "transcript.md").read_text())
    assert "Count the files" in (child / "messages/0001-user.md").read_text()
