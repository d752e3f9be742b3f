"""What the Cursor editor's bubbles say, and in which order."""

import json
import time

import pytest

from builders.cursor_ide import ACCESS_TOKEN, ENCRYPTION_KEY, MODEL, TABS_KEY, rich_text
from builders.cursor_rows import at, call, headers, prompt, reply
from builders.history import Call, Chat, Say, Think, Turn
from mounting import wait_for

PNG = b"\x89PNG\r\n\x1a\n\x00\x01\xfe\xff"


def said(mounted, chat_id="c"):
    """Each message as its role and its text."""
    return [
        (
            message["role"] + (".undone" if message["undone"] else ""),
            *(part["text"] for part in message["parts"] if part["type"] == "text"),
        )
        for message in mounted.messages(chat_id)
    ]


def parts(mounted, kind, chat_id="c"):
    messages = mounted.messages(chat_id)
    return [part for message in messages for part in message["parts"] if part["type"] == kind]


def texts(mounted, kind):
    return [part["text"] for part in parts(mounted, kind)]


def transcript(mounted):
    return (mounted.session("c") / "transcript.md").read_text()


def test_headers_decide_the_order_and_neighbours_give_missing_times(cursor, mount):
    listed = {"z": prompt("one", 50), "a/s:1": reply("two"), "m/t:x\ny": reply("three", 5)}
    listed |= {"k": prompt("four"), "j": reply("five", timingInfo={"clientEndTime": at(90)})}
    cursor.put_bubbles("c", dict(reversed(listed.items())))
    cursor.put_composer("c", listed)
    cursor.put_chat("c2", prompt("an id that starts alike"))
    mounted = mount()
    assert said(mounted) == [
        ("user", "one"),
        ("assistant", "two", "three"),
        ("user", "four"),
        ("assistant", "five"),
    ]
    times = [message["time"][11:19] for message in mounted.messages("c")]
    assert times == ["12:00:50", "12:00:50", "12:00:05", "12:01:30"]
    assert mounted.messages("c2")[0]["time"].startswith("2026-03-01T12:00:00")


def test_chunks_are_read_in_order_and_stale_ones_are_not(cursor, mount):
    cursor.add(Chat("long", [Turn(f"q{n}", [Say(f"a{n}")]) for n in range(140)], id="c"))
    cursor.put("composerConvHeaders:c:000002", [{"bubbleId": "stale", "type": 1}])
    cursor.put_bubbles("cut", {"a": prompt("kept", 1), "b": reply("rewound", 2)})
    cursor.put("composerConvHeaders:cut:000000", headers({"a": prompt(""), "b": reply("")}))
    cursor.put_composer("cut", {}, headerLog={"chunkSize": 256, "chunkCount": 1, "count": 1})
    mounted = mount()
    assert [text for _, text in said(mounted)] == [f"{s}{n}" for n in range(140) for s in "qa"]
    assert said(mounted, "cut") == [("user", "kept"), ("assistant.undone", "rewound")]
    assert mounted.status()["problems"] == []


def test_a_missing_chunk_is_reported_and_its_bubbles_stay_in_the_conversation(cursor, mount):
    cursor.put_bubbles("c", {"a": prompt("one", 1), "c": prompt("three", 3), "b": reply("two", 2)})
    cursor.put("composerConvHeaders:c:000000", headers({"a": prompt("")}))
    cursor.put_composer("c", {}, headerLog={"chunkSize": 1, "chunkCount": 3, "count": 3})
    mounted = mount()
    assert said(mounted) == [("user", "one"), ("assistant", "two"), ("user", "three")]
    assert "order of messages is damaged" in mounted.status()["problems"][0]


def test_inline_bubbles_find_their_calls_and_a_map_can_hold_bodies(cursor, mount):
    conversation = [prompt("run it", bubbleId="a"), reply("", bubbleId="b"), reply("done")]
    calls = {"b": {"tool": 15, "status": "completed", "params": '{"command":"make"}'}}
    capabilities = [{"type": 15, "data": {"bubbleDataMap": json.dumps(calls)}}]
    cursor.put("composerData:c", {"conversation": conversation, "capabilities": capabilities})
    bodies = {"a": prompt("from"), "b": reply("the map")}
    cursor.put_composer("map", bodies, conversationMap=dict(reversed(bodies.items())))
    mounted = mount()
    assert said(mounted) == [("user", "run it"), ("assistant", "done")]
    [tool] = parts(mounted, "tool")
    assert (tool["name"], tool["input"]) == ("run_terminal_cmd", {"command": "make"})
    assert said(mounted, "map") == [("user", "from"), ("assistant", "the map")]


def test_text_is_found_wherever_a_tab_or_an_editor_tree_keeps_it(cursor, mount):
    line = [{"type": "text", "text": "see "}, {"type": "mention", "text": "@a.c"}]
    line += [{"type": "linebreak"}, {"type": "text", "text": "please"}]
    lexical = json.dumps({"root": {"children": [{"type": "paragraph", "children": line}]}})
    bubbles = [
        {"type": "user", "delegate": {"a": "delegated"}, "selections": [{"text": "int x;"}]},
        {"type": "ai", "rawText": "raw", "modelType": "gpt-4"},
        {"type": "user", "initText": lexical},
    ]
    cursor.put_workspace("w", None, {TABS_KEY: {"tabs": [{"tabId": "c", "bubbles": bubbles}]}})
    cursor.put_chat("rich", prompt("", richText=rich_text("two\nlines")))
    mounted = mount()
    assert said(mounted) == [
        ("user", "delegated"),
        ("assistant", "raw"),
        ("user", "see @a.c\nplease"),
    ]
    assert texts(mounted, "injected") == ["int x;"]
    assert mounted.messages("c")[1]["model"] == "gpt-4"
    assert said(mounted, "rich") == [("user", "two\nlines")]


def test_code_is_shown_once_whether_or_not_the_text_has_it(cursor, mount):
    blocks = [{"content": "a();", "languageId": "c"}, {"content": "b();", "languageId": "c"}]
    cursor.put_chat("c", reply("```c\na();\n```", codeBlocks=blocks))
    assert said(mount()) == [("assistant", "```c\na();\n```", "```c\nb();\n```")]


def test_tool_calls_become_plain_text(cursor, mount):
    output = {"output": "one\ntwo", "outputRaw": "one\ntwo", "exitCodeV2": 2}
    error = {"clientVisibleErrorMessage": "No file", "modelVisibleErrorMessage": "ENOENT"}
    both_inputs = {"rawArgs": {"path": "a"}, "params": {"targetFile": "a"}}
    mcp = json.dumps({"content": [{"type": "text", "text": "page\nloaded"}]})
    diff = {"lines": [{"type": "removed", "content": "old"}, {"type": "added", "content": "new"}]}
    as_object = call("todo_write")
    as_object["toolFormerData"]["result"] = {"finalTodos": [{"content": "ship"}]}
    cursor.put_chat(
        "c",
        prompt("go", toolFormerData={"additionalData": {"status": "error"}}),
        call("run_terminal_command_v2", rawArgs="", params={"command": "make"}, result=output),
        call("read_file", status="error", error=error, **both_inputs),
        call("read_file_v2", result={"contents": '{"a": 1}\n', "totalLinesInFile": 1}),
        call("mcp-browser-open", result={"result": mcp}),
        call("edit_file_v2", additionalData={"precomputedDiff": diff}),
        call("ripgrep_raw_search", additionalData={"isPruned": True, "totalMatches": 7}),
        call("run_terminal_cmd", result={"rejected": True}),
        call("task_v2", result={"agentId": "child"}),
        as_object,
        reply("", toolFormerData={"additionalData": {"status": "error"}}),
    )
    cursor.put_chat("child", prompt("look"), subagentInfo={"parentComposerId": "c"})
    shell, failed, read, served, edit, grep, refused, task, todo = parts(mount(), "tool")
    assert (shell["kind"], shell["input"]) == ("shell", {"command": "make"})
    assert (shell["output"], shell["exit_code"]) == ("one\ntwo", 2)
    assert (failed["state"], failed["error"]) == ("failed", "No file\nENOENT")
    assert failed["input"] == {"path": "a"}
    assert read["output"] == '{"a": 1}\n'
    assert served["output"] == "page\nloaded"
    assert "-old\n+new" in edit["output"]
    assert "7" in grep["output"]
    assert refused["state"] == "cancelled"
    assert task["subsession"] == "child"
    assert "ship" in todo["output"]


def test_thoughts_injected_turns_summaries_and_failures_are_told_apart(cursor, mount):
    explained = json.dumps({"details": {"detail": "Too long."}})
    notification = "<system_notification>done</system_notification>"
    cursor.put_chat(
        "c",
        prompt("go", modelInfo={"modelName": "big"}),
        reply("", thinking={"text": "hmm", "signature": "provider-state"}),
        prompt("Implement the plan", isSimulatedMsg=True),
        prompt(notification),
        reply("", conversationSummary=json.dumps({"summary": "So far"})),
        reply("onward", conversationSummary={"summary": "Carried"}),
        reply("", errorDetails={"message": "Error", "error": explained}),
    )
    mounted = mount()
    assert said(mounted) == [
        ("user", "go"),
        ("assistant",),
        ("compaction", "So far"),
        ("assistant", "onward"),
    ]
    assert mounted.messages("c")[1]["model"] == "big"
    assert texts(mounted, "reasoning") == ["hmm"]
    assert texts(mounted, "injected") == ["Implement the plan", notification, "Carried"]
    assert texts(mounted, "notice") == ["Too long."]


def with_images(*paths, **members):
    selected = [{"uuid": "u", "path": str(path)} for path in paths]
    return prompt("look", context={"selectedImages": selected}, **members)


def test_images_come_from_this_store_whichever_machine_wrote_their_paths(cursor, mount):
    storage = cursor.put_workspace("w", None, {})
    (storage / "images").mkdir()
    (storage / "images/a.png").write_bytes(PNG)
    old = {"uuid": "u", "data": {str(index): byte for index, byte in enumerate(PNG)}}
    cursor.put_chat(
        "c",
        with_images(r"C:\Users\a\AppData\Roaming\Cursor\User\workspaceStorage\w\images\a.png"),
        with_images("/gone/workspaceStorage/w/images/b.png", images=[old]),
    )
    mounted = mount()
    files = sorted((mounted.session("c") / "attachments").iterdir())
    assert [(file.suffix, file.read_bytes()) for file in files] == [(".png", PNG)] * 2
    assert len(parts(mounted, "attachment")) == 2


def test_an_image_path_leads_to_nothing_but_images(cursor, mount, home):
    storage = cursor.put_workspace("w", None, {})
    (home / "secret.png").write_bytes(PNG)
    (storage / "images").mkdir()
    (storage / "images/link.png").symlink_to(home / "secret.png")
    paths = [home / "secret.png", storage / "images/link.png", storage / "state.vscdb"]
    paths += [storage / "images/../../../globalStorage/state.vscdb", storage / "images/gone.png"]
    cursor.put_chat("c", with_images(*paths))
    assert [part["file"] for part in parts(mount(), "attachment")] == [None] * 5


def test_gaps_and_damaged_bubbles_keep_their_numbers_and_are_reported(cursor, mount):
    listed = {name: (prompt if name in "aceg" else reply)(name) for name in "abcdefgh"}
    cursor.put_bubbles("c", {**listed, "c": None, "e": "{torn", "g": prompt(7), "stray": None})
    cursor.put("bubbleId:c:h", json.dumps(reply("as a blob \ud83d \0 end")).encode())
    cursor.run("DELETE FROM cursorDiskKV WHERE key = 'bubbleId:c:d'")
    cursor.put(None, "a row with no key")
    cursor.put_composer("c", listed)
    mounted = mount()
    assert said(mounted) == [
        ("user", "a"),
        ("assistant", "b"),
        ("user",),
        ("assistant",),
        ("user",),
        ("assistant", "f"),
        ("user",),
        ("assistant", "as a blob \ufffd \ufffd end"),
    ]
    assert len(parts(mounted, "skipped")) == 4
    assert "bubbleId:c:c" in " ".join(mounted.status()["problems"])


def test_a_large_bubble_is_shown_whole_and_one_past_the_limit_is_skipped(cursor, mount):
    huge = reply("tiny", padding="y" * 34_000_000)
    cursor.put_chat("c", prompt("x" * 15_000_000), huge, reply("after"))
    mounted = mount()
    assert said(mounted) == [("user", "x" * 15_000_000), ("assistant", "after")]
    assert "larger than" in texts(mounted, "skipped")[0]


@pytest.mark.parametrize("composer", ["missing", None, "", "{torn", {"name": "emptied"}])
def test_bubbles_whose_list_is_lost_are_ordered_by_time(cursor, mount, composer):
    cursor.put_bubbles("c", {"x": prompt("three", 3), "y": prompt("one", 1), "z": reply("two")})
    if composer != "missing":
        cursor.put("composerData:c", composer)
    mounted = mount()
    assert said(mounted) == [("user", "one"), ("assistant", "two"), ("user", "three")]
    assert bool(mounted.status()["problems"]) == (composer == "{torn")


@pytest.mark.parametrize("times", [range(1, 9), [None] * 8])
def test_rewound_turns_keep_their_numbers_and_leave_the_transcript(cursor, mount, times):
    words = ["q1", "a1", "oops", "wrong", "q2", "half", "retried", "rest"]
    bubbles = {
        word: (prompt if word in {"q1", "oops", "q2"} else reply)(word, second)
        for word, second in zip(words, times)
    }
    cursor.put_bubbles("c", bubbles)
    cursor.put_composer("c", {word: bubbles[word] for word in ["q1", "a1", "q2", "half", "rest"]})
    mounted = mount()
    assert said(mounted) == [
        ("user", "q1"),
        ("assistant", "a1"),
        ("user.undone", "oops"),
        ("assistant.undone", "wrong"),
        ("user", "q2"),
        ("assistant", "half", "rest"),
        ("assistant.undone", "retried"),
    ]
    assert not {"oops", "wrong", "retried"} & set(transcript(mounted).split())


@pytest.mark.parametrize("status", ["generating", "aborted"])
def test_a_running_transcript_only_grows_whichever_row_comes_first(cursor, mount, status):
    listed = {"a": prompt("question", 10), "b": reply("first wor", 11)}
    running = {"status": status, "lastUpdatedAt": int(time.time() * 1000)}
    cursor.put_bubbles("c", listed)
    cursor.put_composer("c", listed, **running)
    mounted = mount()
    seen = [transcript(mounted)]

    def once_shown(condition):
        wait_for(condition)
        seen.append(transcript(mounted))
        assert seen[-1].startswith(seen[-2])
        assert not any(message["undone"] for message in mounted.messages("c"))

    assert "first wor" not in seen[0]
    listed |= {"b": reply("first words", 11), "c": reply("early, by a slow clock", 5)}
    cursor.put_bubbles("c", listed)
    once_shown(lambda: "early, by a slow clock" in texts(mounted, "text"))
    listed["d"] = reply("late", 13)
    cursor.put_composer("c", listed, **running)
    once_shown(lambda: parts(mounted, "skipped"))
    cursor.put_bubbles("c", {"d": listed["d"]})
    once_shown(lambda: "late" in texts(mounted, "text"))
    cursor.put_composer("c", listed, **{**running, "status": "completed"})
    once_shown(lambda: "late" in transcript(mounted))
    assert "first words" in seen[-1]


def test_no_token_or_key_is_shown(cursor, mount):
    cursor.add(Chat("t", [Turn("q", [Think("hm"), Call("shell", "ls", "out"), Say("a")])], id="c"))
    mounted = mount()
    everything = mounted.run("grep -rh '' workspaces status; cat sessions.jsonl").stdout
    everything += json.dumps(mounted.messages("c"))
    assert MODEL in transcript(mounted) and "hm" in everything
    assert ACCESS_TOKEN not in everything and ENCRYPTION_KEY not in everything
