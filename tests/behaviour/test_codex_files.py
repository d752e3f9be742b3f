"""Codex: rollouts that are compressed, damaged or huge."""

import os
import random
from pathlib import Path

import pytest

from builders.history import Call, Chat, Say, Turn
from expected import dialogue, parts_of
from mounting import wait_for

FIRST = [("user", "One"), ("assistant", "1")]
SECOND = [("user", "Two"), ("assistant", "2")]


@pytest.fixture
def chat(codex):
    started = Chat(None, [Turn("One", [Say("1")])])
    codex.add(started)
    return started


def noise(seed, length):
    return random.Random(seed).randbytes(length // 2).hex()


def test_compressing_and_resuming_change_nothing(mount, codex, chat):
    mounted = mount()
    before = (mounted.sessions(), mounted.messages(chat.id))
    plain = codex.path(chat).read_bytes()
    codex.compress(chat)
    again = mount()
    assert again.messages(chat.id) == before[1]
    assert again.sessions()[0]["updated"] == before[0][0]["updated"]

    codex.path(chat).write_bytes(plain)
    codex.append(chat, Turn("Two", [Say("2")]))
    wait_for(lambda: dialogue(again, chat.id) == FIRST + SECOND)
    assert len(again.sessions()) == 1 and again.status()["problems"] == []


def test_a_long_compressed_rollout_reads_in_any_order_and_is_written_nowhere(mount, codex, chat):
    outputs = [noise(seed, 1000) * 1000 for seed in range(8)]
    for output in outputs:
        codex.append(chat, Turn("More", [Call("read", "a", output), Call("read", "b", "short")]))
    codex.append(chat, Turn("Last", [Call("read", "c", outputs[0] * 10), Call("read", "d", "end")]))
    codex.compress(chat)
    mounted = mount("-o", "nocache")
    found = [tool["output"] for m in mounted.messages(chat.id) for tool in parts_of(m, "tool")]
    assert found == [o for output in outputs for o in (output, "short")] + [outputs[0] * 10, "end"]
    assert outputs[0] in (mounted.session(chat.id) / "messages/0004-assistant.md").read_text()
    counters = Path(f"/proc/{mounted.process.pid}/io").read_text().split()
    # The kernel also charges a reader for the few blocks in which it notes access times.
    assert int(counters[counters.index("write_bytes:") + 1]) < len(outputs[0]) // 10


def test_a_compressed_rollout_that_is_cut_short_keeps_its_start(mount, codex, chat):
    codex.append(chat, Turn("Long", [Say(noise(1, 400_000))]))
    packed = codex.compress(chat)
    os.truncate(packed, packed.stat().st_size // 2)
    mounted = mount()
    assert dialogue(mounted, chat.id) == [*FIRST, ("user", "Long")]
    assert "cut short" in mounted.status()["problems"][0]


@pytest.mark.parametrize(
    "damage",
    [
        b'{"type":"event_msg","payload":{"ty\n',
        b'{"type":"event_msg","payload":{"ty',
        b'{"type":"event_msg","payload":7}\n',
        b'{"type":"response_item","payload":{"type":"reasoning","summary":"x"}}\n',
        b'{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":"1"}}\n',
        b"[]\n",
    ],
)
def test_a_damaged_line_is_reported_and_the_rest_is_read(mount, codex, chat, damage):
    with codex.path(chat).open("ab") as file:
        file.write(damage)
    codex.append(chat, Turn("Two", [Say("2")]))
    mounted = mount()
    assert dialogue(mounted, chat.id) == FIRST + SECOND
    assert len(mounted.status()["problems"]) == 1


def test_unknown_records_and_runs_of_nul_are_passed_over(mount, codex, chat):
    codex.write(chat, "invented_later", 7)
    codex.write(chat, "event_msg", {"type": "invented_later"})
    with codex.path(chat).open("ab") as file:
        file.write(bytes(5000))
    codex.append(chat, Turn("Two", [Say("2")]))
    mounted = mount()
    assert dialogue(mounted, chat.id) == FIRST + SECOND
    assert mounted.status()["problems"] == []


def test_a_damaged_header_does_not_lose_the_session(mount, codex, chat):
    path = codex.path(chat)
    path.write_bytes(path.read_bytes()[100:])
    path.with_name("rollout-notes.jsonl").write_text("not a rollout\n")
    path.with_name("rollout-just-begun.jsonl").touch()
    mounted = mount()
    assert dialogue(mounted, chat.id) == FIRST
    assert [session["directory"] for session in mounted.sessions()] == [chat.directory]
    problems = mounted.status()["problems"]
    assert len(problems) == 2 and "rollout-notes.jsonl" in "".join(problems)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_huge_line_is_skipped_and_reported(mount, codex, chat, compressed):
    with codex.path(chat).open("r+b") as file:
        start = file.seek(0, os.SEEK_END)
        file.write(b'{"type":"compacted","payload":{"message":"')
        file.seek(40 << 20, os.SEEK_CUR)
        file.write(b'"}}\n')
    codex.append(chat, Turn("Two", [Say("2")]))
    if compressed:
        codex.compress(chat)
    mounted = mount()
    assert dialogue(mounted, chat.id) == FIRST + SECOND
    (problem,) = mounted.status()["problems"]
    assert "larger than 32 MiB" in problem and f"at byte {start}" in problem
