"""Other projects' fixtures of the Cursor editor's database read as their authors describe them."""

import json
import shutil


def shape(mounted, chat_id):
    """Each message as its role and the types of its parts."""
    return [
        (
            message["role"] + (".undone" if message["undone"] else ""),
            *(part.get("state", part["type"]) for part in message["parts"]),
        )
        for message in mounted.messages(chat_id)
    ]


def test_a_captured_bubble_with_an_object_for_a_result(sample, cursor, mount):
    bubble = sample("cursor-public/agentsview") / "cursor-ide-object-tool-result.json"
    cursor.put_chat("c", json.loads(bubble.read_text()))
    [message] = mount().messages("c")
    [tool] = message["parts"]
    assert (message["role"], tool["name"]) == ("assistant", "todo_write")
    assert tool["input"]["todos[0].content"] == "sample-task"
    assert "in_progress" in tool["output"]


def test_untyped_headers_with_gaps_and_orphans(sample, mount):
    [database] = sample("cursor-public/cursor-history").rglob("*.vscdb")
    mounted = mount("--source", database)
    [session] = mounted.sessions()
    assert session["directory"] == "/fixture/v016/project"
    assert shape(mounted, session["id"]) == [
        ("user", "text", "skipped"),
        ("assistant", "text", "skipped", "completed", "completed", "skipped"),
        ("assistant.undone", "text"),
        ("user.undone", "text"),
    ]


def test_bubbles_that_have_both_text_and_a_call(sample, mount):
    mounted = mount("--source", sample("cursor-public/gnomon") / "state.vscdb")
    assert len(mounted.sessions()) == 2
    assert shape(mounted, "demo-session") == [
        ("user", "text"),
        ("assistant", "text", "completed", "failed", "cancelled", "text", "completed"),
    ]
    assert shape(mounted, "old-only-session") == [("user", "text"), ("assistant", "completed")]


def test_a_chat_and_a_draft_are_served_from_the_database(sample, cursor, mount, home):
    moraine = sample("cursor-public/moraine")
    shutil.copytree(moraine / "projects", home / ".cursor/projects")
    for line in (moraine / "state-vscdb-kv.jsonl").read_text().splitlines():
        cursor.put(**json.loads(line))
    mounted = mount()
    chat, draft = sorted(mounted.sessions(), key=lambda session: session["id"])
    assert (chat["title"], chat["directory"]) == ("Demo refactor session", "/Users/demo/project")
    assert shape(mounted, chat["id"]) == [
        ("user", "text"),
        ("assistant", "reasoning", "completed", "failed", "text"),
        ("assistant.undone",),
    ]
    assert shape(mounted, draft["id"]) == []
