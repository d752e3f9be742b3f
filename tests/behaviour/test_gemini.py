"""What is particular to Gemini CLI's chats."""

import json
import time

import pytest

from builders.gemini import GeminiBuilder, function_response
from builders.history import Call, Chat, Say, Think, Turn
from expected import check_sample, dialogue, parts_of, text_of
from mounting import wait_for

FIRST = [("user", "first"), ("assistant", "one")]
SUMMARY = "<state_snapshot>so far</state_snapshot>"
CALL = {"id": "call", "name": "read_file", "args": {"file_path": "a.txt"}}


@pytest.fixture
def gemini(home):
    return GeminiBuilder(home)


@pytest.fixture
def log(gemini):
    """A chat of one turn, for the test to go on with."""
    return gemini.logs[gemini.add(Chat(None, [Turn("first", [Say("one")])]))]


def shown(mount, log):
    log.flush()
    return dialogue(mount(), log.id)


def last_reply(mount, log):
    """The parts after "one", each as its type and its text or output."""
    log.flush()
    parts = mount().messages(log.id)[-1]["parts"][1:]
    return [(part["type"], part.get("text") or part["output"]) for part in parts]


def finished_call(log, output):
    result = [function_response(CALL, output=output)]
    return log.reply("", toolCalls=[CALL | {"status": "success", "result": result}])


def write_document(log, messages, **fields):
    path = log.path.with_suffix(".json")
    path.write_text(json.dumps(log.header | {"messages": messages} | fields, indent=2))
    return path


def begin_compaction(log, tail, summary=SUMMARY):
    """Writes the summary, its acknowledgement and the copies, and returns them."""
    said = [("user", summary), ("gemini", "Got it. Thanks for the additional context!"), *tail]
    time = log.tick()
    return [log.message(kind, [{"text": text}], timestamp=time) for kind, text in said]


def compact(log, tail, summary=SUMMARY):
    old = list(log.messages)
    new = begin_compaction(log, tail, summary)
    log.pending.append({"$patch": {"removeIds": old}})
    return new


@pytest.mark.parametrize("name", ["gemini", "gemini-0.38.2"])
def test_a_real_store_reads_as_it_was_typed(mount, sample, name):
    store = sample(name)
    mounted = mount("--home", store / "home")
    check_sample(mounted, store, without_cut_tools=name != "gemini")
    whole = mounted.run("grep -rlx '1500 stock row é 在庫 📦' workspaces/*/*/messages")
    assert len(whole.stdout.splitlines()) == 1


def test_tools_reasoning_and_tokens_appear_once(mount, log):
    call = CALL | {"status": "success", "result": [function_response(CALL, output="out")]}
    message = log.reply("text", thoughts=[{"subject": "Plan", "description": "hm"}])
    log.put(message | {"toolCalls": [call]})
    log.message("user", call["result"])
    copies = [{"text": "**Plan** hm", "thought": True}, {"text": "text"}, {"functionCall": CALL}]
    log.pending.append({"$patch": {"updates": [{"id": message["id"], "content": copies}]}})
    expected = [("reasoning", "**Plan** hm"), ("text", "text"), ("tool", "out")]
    assert last_reply(mount, log) == expected
    tokens = json.loads((mount().session(log.id) / "session.json").read_bytes())["tokens"]
    assert (tokens["input"], tokens["cache_read"], tokens["output"]) == (180, 60, 90)


@pytest.mark.parametrize("by_update", [False, True])
def test_the_copies_serve_where_the_fields_are_absent(mount, log, by_update):
    parts = [{"text": "hm", "thought": True}, {"text": "te"}, {"text": "xt"}]
    parts.append({"functionCall": CALL})
    message = log.reply("" if by_update else parts)
    if by_update:
        log.pending.append({"$patch": {"id": message["id"], "content": parts}})
    log.message("user", [function_response(CALL, output="out")])
    assert last_reply(mount, log) == [("reasoning", "hm"), ("text", "text"), ("tool", "out")]


def test_a_result_whose_call_is_missing_is_still_shown(mount, log):
    log.message("user", [function_response(CALL, output="orphan")])
    assert last_reply(mount, log) == [("tool", "orphan")]


@pytest.mark.parametrize("update, output", [("new", "new"), ("<tool_output_masked>\n", "old")])
def test_updates_replace_fields_but_masking_hides_nothing(mount, log, update, output):
    message = finished_call(log, "old")
    calls = [{"id": "call", "result": [function_response(CALL, output=update)]}]
    log.pending.append({"$patch": {"id": message["id"], "content": "edited"}})
    log.pending.append({"$patch": {"updates": [{"id": message["id"], "toolCalls": calls}]}})
    assert last_reply(mount, log) == [("text", "edited"), ("tool", output)]


def test_a_shell_report_gives_the_output_and_the_exit_code(mount, log):
    log.turn(Turn("run", [Call("shell", "a", "Exit Code: 9\nok"), Call("shell", "b", "no", 3)]))
    log.flush()
    tools = parts_of(mount().messages(log.id)[-1], "tool")
    assert [(t["output"], t["exit_code"]) for t in tools] == [("Exit Code: 9\nok", 0), ("no", 3)]


def test_a_repeated_id_replaces_its_message_in_place(mount, log):
    prompt, _ = log.messages.values()
    log.put(prompt | {"content": "edited"})
    assert shown(mount, log) == [("user", "edited"), ("assistant", "one")]


def test_a_rewound_turn_is_undone(mount, log):
    prompt = log.message("user", "wrong")
    log.reply("two")
    log.pending.append({"$rewindTo": prompt["id"]})
    log.message("user", "right")
    undone = [("user.undone", "wrong"), ("assistant.undone", "two")]
    assert shown(mount, log) == [*FIRST, *undone, ("user", "right")]


def test_a_rewind_to_an_unknown_id_undoes_everything(mount, log):
    log.pending.append({"$rewindTo": "unknown"})
    assert shown(mount, log) == [("user.undone", "first"), ("assistant.undone", "one")]


def test_a_rewind_follows_the_order_that_a_patch_gave(mount, log):
    prompt, reply = log.messages
    log.message("user", "moved to the front")
    log.pending += [{"$patch": {"orderIds": [prompt, reply]}}, {"$rewindTo": prompt}]
    assert [role for role, _ in shown(mount, log)] == ["user.undone", "assistant.undone", "user"]


@pytest.mark.parametrize("summary", [SUMMARY, "A summary without its tags"])
def test_a_compaction_keeps_earlier_turns_and_shows_the_tail_once(mount, log, summary):
    log.turn(Turn("first", [Think("hm"), Say("one")]))
    compact(log, [("user", "first"), ("gemini", "one")], summary)
    log.turn(Turn("first", [Say("one")]))
    assert shown(mount, log) == [*FIRST, *FIRST, ("compaction", summary), *FIRST]


def test_a_compaction_may_replace_the_whole_list(mount, log):
    new = begin_compaction(log, [("user", "first"), ("gemini", "one")])
    log.pending = [{"$set": {"messages": new}}]
    assert shown(mount, log) == [*FIRST, ("compaction", SUMMARY)]


def test_a_replaced_list_can_repeat_an_earlier_prompt(mount, log):
    log.message("user", [{"text": "first"}])
    log.pending = [{"$set": {"messages": list(log.messages.values())}}]
    assert shown(mount, log) == [*FIRST, ("user", "first")]


def test_the_tail_is_not_doubled_while_a_compaction_is_written(mount, log):
    begin_compaction(log, [("user", "first"), ("gemini", "one")])
    assert shown(mount, log) == [*FIRST, ("compaction", SUMMARY)]


def test_rewinding_a_copy_undoes_its_original(mount, log):
    log.turn(Turn("second", [Say("two")]))
    compact(log, [("user", "second"), ("gemini", "two")])
    new = compact(log, [("user", "second"), ("gemini", "two")])
    log.pending.append({"$rewindTo": new[2]["id"]})
    undone = [("user.undone", "second"), ("assistant.undone", "two")]
    assert shown(mount, log) == [*FIRST, *undone, *[("compaction", SUMMARY)] * 2]


def test_only_what_was_typed_is_the_users(mount, log):
    log.message("user", [{"text": "<session_context>files</session_context>"}])
    log.message("info", "An update is available")
    log.message("user", [{"text": "second"}, {"text": "<hook_context>hi</hook_context>"}])
    expanded = [{"text": "see @a"}, {"text": "the text of a"}]
    log.message("user", expanded, displayContent=expanded[:1])
    log.message("gemini", [{"text": "[The previous response was interrupted before it ended.]"}])
    typed = [("user", "second"), ("user", "see @a"), ("assistant", "")]
    assert shown(mount, log) == FIRST + typed
    assert text_of(mount().messages(log.id)[3], "injected") == "the text of a"


def test_twins_are_one_session_and_the_log_wins(mount, log):
    write_document(log, list(log.messages.values()))
    log.message("user", "resumed")
    assert shown(mount, log) == [*FIRST, ("user", "resumed")]
    assert len(mount().sessions()) == 1


def test_a_document_reads_like_a_log(mount, log):
    prompt, reply = log.messages.values()
    awkward = 'ends \\" ] } , "messages": [ \\'
    write_document(log, [prompt, reply, reply | {"content": awkward}], summary="Title")
    log.path.unlink()
    mounted = mount()
    assert dialogue(mounted, log.id) == [("user", "first"), ("assistant", awkward)]
    assert mounted.sessions()[0]["title"] == "Title"


def test_a_document_may_be_larger_than_a_record(mount, log):
    prompt, reply = log.messages.values()
    write_document(log, [prompt, reply | {"id": "big", "junk": "x" * (33 << 20)}, reply])
    log.path.unlink()
    mounted = mount()
    assert dialogue(mounted, log.id) == FIRST
    assert "32 MiB" in text_of(mounted.messages(log.id)[0], "skipped")


def test_a_document_cut_short_keeps_its_whole_messages(mount, log):
    path = write_document(log, list(log.messages.values()))
    path.write_bytes(path.read_bytes()[:-40])
    log.path.unlink()
    [prompt] = mount().messages(log.id)
    assert [part["type"] for part in prompt["parts"]] == ["text", "skipped"]


def test_a_log_that_lost_its_header_is_still_listed(mount, log):
    log.path.write_bytes(log.path.read_bytes().partition(b"\n")[2])
    assert dialogue(mount(), log.path.stem) == FIRST


def test_a_file_that_holds_no_chat_is_named(mount, log):
    log.path.with_name("session-broken.jsonl").write_text("not JSON\n")
    [problem] = mount().status()["problems"]
    assert "session-broken.jsonl" in problem


def test_a_summary_is_the_title_even_after_a_long_resume(mount, log):
    log.pending.append({"$set": {"summary": "Title"}})
    log.turn(Turn("more", [Say("x" * 200_000)]))
    log.flush()
    assert mount().sessions()[0]["title"] == "Title"


def test_a_title_outlasts_any_growth_but_not_a_rewrite(mount, log):
    log.pending.append({"$set": {"summary": "Title"}})
    log.flush()
    mounted = mount()
    [before] = mounted.sessions()
    log.turn(Turn("more", [Say("x" * (2 << 20))]))
    log.flush()
    wait_for(lambda: mounted.sessions()[0]["updated"] != before["updated"])
    assert mounted.sessions()[0]["title"] == "Title"
    log.path.write_bytes(log.path.read_bytes().replace(b"Title", b"*****"))
    wait_for(lambda: mounted.sessions()[0]["title"] != "Title")


def test_a_subagent_hangs_from_its_parent_and_its_call(mount, gemini):
    child = Chat('{"response": "its answer"}', [Turn("look")])
    log = gemini.logs[gemini.add(Chat(None, [Turn("first")], children=[child]))]
    log.reply("", toolCalls=[CALL | {"status": "success", "agentId": child.id}])
    log.flush()
    mounted = mount()
    assert parts_of(mounted.messages(log.id)[1], "tool")[0]["subsession"] == child.id
    listed = {(session["parent"], session["title"]) for session in mounted.sessions()}
    assert listed == {(None, "first"), (log.id, "look")}


@pytest.mark.parametrize("is_link", [False, True])
def test_oversized_output_is_read_from_this_store_alone(mount, log, home, is_link):
    saved = log.path.parents[1] / "tool-outputs" / "session-1" / "a.txt"
    saved.parent.mkdir(parents=True)
    if is_link:
        saved.symlink_to(home / "private")
    saved.write_text("all of it")
    note = "Output too large. For full output see: /old/p/tool-outputs/session-1/a.txt\nexcerpt"
    finished_call(log, note)
    assert last_reply(mount, log)[0] == ("tool", note if is_link else "all of it")


def test_the_directory_comes_from_the_marker_or_the_registry_or_its_hash(mount, log, gemini):
    def directory():
        return {session["id"]: session for session in mount().sessions()}[log.id]["directory"]

    marker = log.path.parents[1] / ".project_root"
    marker.write_bytes(b"\xef\xbb\xbf/moved/shop\r\n")
    assert directory() == "/moved/shop"
    marker.unlink()
    assert directory() == "/home/dev/shop"
    gemini.slugs.clear()
    gemini.slugs["/elsewhere"] = "shop"
    gemini.add(Chat(None, [Turn("same directory, another folder")]))
    (gemini.root / "projects.json").unlink()
    assert directory() == "/home/dev/shop"


def test_a_project_may_be_called_chats(mount, gemini):
    chat_id = gemini.add(Chat(None, [Turn("first", [Say("one")])], "/src/chats"))
    (gemini.root / "tmp" / "chats" / "logs.json").write_text("[]")
    mounted = mount()
    assert [(s["id"], s["parent"]) for s in mounted.sessions()] == [(chat_id, None)]
    assert mounted.status()["problems"] == []


def test_a_running_call_joins_the_transcript_once_it_has_ended(mount, log):
    log.time = int(time.time() * 1000)
    message = log.reply("reading", toolCalls=[CALL | {"status": "scheduled"}])
    log.flush()
    transcript = mount().session(log.id) / "transcript.md"
    before = transcript.read_text()
    assert "reading" in before and "a.txt" not in before
    log.put(message | {"toolCalls": [CALL | {"status": "success"}]})
    log.flush()
    wait_for(lambda: "a.txt" in transcript.read_text())
    assert transcript.read_text().startswith(before)


def test_the_variable_replaces_the_home_directory(mount, log, home, tmp_path):
    mounted = mount(HOME=str(tmp_path / "empty"), GEMINI_CLI_HOME=str(home))
    assert dialogue(mounted, log.id) == FIRST


@pytest.mark.parametrize("levels", [0, 1, 2, 3])
def test_any_directory_of_the_store_can_be_the_source(mount, log, levels):
    mounted = mount("--source", log.path.parents[levels])
    assert dialogue(mounted, log.id) == FIRST
    assert mounted.sessions()[0]["directory"] == "/home/dev/shop"
