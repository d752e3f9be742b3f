"""What is particular to editing Gemini CLI's chats."""

import json
import os

import pytest

from builders.gemini import GeminiBuilder, function_response
from builders.history import Call, Chat, Say, Think, Turn
from editing import do, holders, send, snapshot
from expected import dialogue

WORK = [Think("secret thought"), Call("shell", "secret command", "secret output"), Say("one")]


@pytest.fixture
def gemini(home):
    return GeminiBuilder(home)


@pytest.fixture
def log(gemini, tmp_path):
    return gemini.logs[gemini.add(Chat(None, [Turn("first", WORK)], str(tmp_path)))]


def add_twin(log):
    """The older form, which a resumed session leaves behind."""
    twin = log.path.with_suffix(".json")
    twin.write_text(json.dumps(log.header | {"messages": list(log.messages.values())}, indent=2))
    os.utime(twin, (0, 0))
    return twin


def strip_keeping_dialogue(mount, log, line="run"):
    log.flush()
    mounted = mount()
    before = dialogue(mounted, log.id)
    do(mounted.session(log.id), "strip", line)
    assert dialogue(mounted, log.id) == before


def test_strip_reaches_patches_lists_and_the_twin(mount, log, home):
    twin = add_twin(log)
    _, caller, answers, _ = log.messages.values()
    [call] = caller["toolCalls"]
    content = [{"text": "secret thought", "thought": True}, {"functionCall": call}]
    log.pending += [
        {"$set": {"messages": list(log.messages.values())}},
        {"$patch": {"updates": [{"id": caller["id"], "content": content}]}},
        {"$patch": {"id": caller["id"], "toolCalls": [call]}},
        {"$patch": {"updates": [{"id": answers["id"], "content": call["result"]}]}},
    ]
    strip_keeping_dialogue(mount, log)
    assert holders(snapshot(home), "secret") == []
    assert len(json.loads(twin.read_text())["messages"]) == 4


def test_strip_keeps_compacted_and_rewound_turns_and_reaches_their_copies(mount, log, home):
    old = list(log.messages.values())
    log.message("user", [{"text": "<state_snapshot>so far</state_snapshot>"}])
    log.message("gemini", "Got it. Thanks for the additional context!")
    for message in old:
        log.put({key: message[key] for key in message.keys() - {"model", "tokens"}}
                | {"id": log.new_id()})
    log.pending.append({"$patch": {"removeIds": [message["id"] for message in old]}})
    log.turn(Turn("second", WORK))
    log.pending.append({"$rewindTo": list(log.messages)[-2]})  # the results
    log.turn(Turn("third", [Say("three")]))
    strip_keeping_dialogue(mount, log)
    assert holders(snapshot(home), "secret") == []


def test_strip_removes_the_saved_outputs_of_its_range_only(mount, log):
    folder = log.path.parent.parent / f"tool-outputs/session-{log.id}"
    folder.mkdir(parents=True)
    for name in ("a.txt", "b.txt"):
        (folder / name).write_text("whole")
        call = {"id": name, "name": "read_file", "args": {}, "status": "success"}
        output = f"Output too large. For full output see: {folder / name}\n"
        log.message("user", name)
        log.reply("", toolCalls=[call | {"result": [function_response(call, output=output)]}])
    strip_keeping_dialogue(mount, log, "run 4")
    assert os.listdir(folder) == ["b.txt"]


def test_delete_reaches_side_files_and_restore_outlasts_a_rewritten_log(mount, gemini, log, home):
    twin = add_twin(log)
    project = twin.parent.parent
    for name in ("tool-outputs/session-{}/a.txt", "logs/session-{}.jsonl", "{}/plans/b.md"):
        (project / name.format(log.id)).parent.mkdir(parents=True)
        (project / name.format(log.id)).write_text("side")
    prompts = [
        {"sessionId": each, "messageId": 0, "type": "user", "message": f"typed in {each} ✓"}
        for each in (log.id, "other")
    ]
    history = project / "logs.json"
    history.write_text(json.dumps(prompts, indent=2, ensure_ascii=False))
    mounted = mount()

    undo = do(mounted.session(log.id), "delete").value("trash")
    assert holders(snapshot(home), log.id) == []
    left = json.loads(history.read_text())
    assert [each for each in left if each["type"] == "user"] == prompts[1:]

    history.write_text(json.dumps([*left, prompts[1]], indent=2, ensure_ascii=False))
    do(mounted.root, "restore", f"run {undo}")
    assert json.loads(history.read_text()) == [*prompts, prompts[1]]
    assert twin.exists()


@pytest.mark.parametrize("session_id", ["chats", "..", "../x", "logs.json"])
def test_an_id_selects_no_other_files(mount, log, home, session_id):
    (log.path.parent.parent / "logs.json").write_text("[]")
    before = snapshot(home)
    odd = log.path.with_name("session-odd.jsonl")
    odd.write_text(log.path.read_text().replace(log.id, session_id))
    os.utime(odd, (0, 0))
    mounted = mount()
    [path] = [each["path"] for each in mounted.sessions() if each["id"] == session_id]
    do(mounted / path, "delete")
    assert snapshot(home) == before


def test_the_older_form_is_not_compacted(mount, log):
    add_twin(log)
    log.path.unlink()
    outcome = send(mount().session(log.id), "compact", "run")
    assert outcome.error == "EROFS" and "older form" in outcome.text


def test_a_process_in_the_project_or_a_recent_write_is_a_sign(mount, log, impersonate, tmp_path):
    session = mount().session(log.id)
    impersonate("gemini", "/")
    impersonate("editor", tmp_path)
    assert send(session, "strip", "plan").error is None
    os.utime(log.path)
    assert send(session, "strip", "plan").error == "EBUSY"
    log.flush()
    process = impersonate("gemini", tmp_path)
    outcome = send(session, "strip", "plan")
    assert outcome.error == "EBUSY" and str(process.pid) in outcome.text


def add_saved_output(log):
    saved = log.path.parent.parent / f"tool-outputs/session-{log.id}/a.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text("whole")
    call = {"id": "a", "name": "read_file", "args": {}, "status": "success"}
    log.reply("", toolCalls=[call | {"result": [function_response(call, output=f"see {saved}")]}])
    return saved


def test_strip_keeps_an_output_that_a_record_past_the_limit_names(mount, log):
    saved = add_saved_output(log)
    log.message("user", "x" * (33 << 20) + f" {saved}")
    strip_keeping_dialogue(mount, log)
    assert saved.exists() and f"see {saved}" not in log.path.read_text()


def test_strip_keeps_an_output_that_a_stripped_call_only_named(mount, log):
    saved = log.path.parent.parent / f"tool-outputs/session-{log.id}/a.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text("whole")
    for name, output in ("a", f"For full output see: {saved}\n"), ("b", f"found {saved}"):
        call = {"id": name, "name": "read_file", "args": {}, "status": "success"}
        log.message("user", name)
        log.reply("", toolCalls=[call | {"result": [function_response(call, output=output)]}])
    strip_keeping_dialogue(mount, log, "run 6")
    assert saved.exists()


def test_strip_keeps_words_that_share_a_part_with_a_call(mount, log):
    call = {"id": "a", "name": "glob"}
    log.reply([{"text": "precious", **function_response(call, output="none")}])
    strip_keeping_dialogue(mount, log)


def test_strip_keeps_an_output_that_a_huge_message_of_a_document_names(mount, log):
    saved = add_saved_output(log)
    log.message("user", "x" * (33 << 20) + f" {saved}")
    document = add_twin(log)
    log.path.unlink()
    do(mount().session(log.id), "strip")
    assert saved.exists() and f"see {saved}" not in document.read_text()


def test_strip_keeps_a_prompt_that_reuses_the_id_of_rewound_results(mount, log):
    log.message("user", "second")
    results = log.message("user", [function_response({"id": "a", "name": "glob"}, output="none")])
    log.pending.append({"$rewindTo": results["id"]})
    log.message("user", "precious", id=results["id"])
    strip_keeping_dialogue(mount, log)
