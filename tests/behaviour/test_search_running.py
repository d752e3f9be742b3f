"""Scans that take long, and many at once."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from mounting import PATIENCE, wait_for
from reading import transcript
from searching import excerpts, hits_in, saying, write_endless_history


@pytest.fixture
def newest(home):
    return write_endless_history(home)


@pytest.fixture
def endless(newest, mount):
    return mount("-o", "nocache")


@pytest.fixture
def start(endless):
    """Starts a command in the mount, for no longer than the test."""
    with ExitStack() as stack:

        def run(*command):
            process = subprocess.Popen(command, cwd=endless.root, env=endless.environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield run


def test_a_scan_stops_when_the_page_is_full(endless):
    for page in ["early", "early/next"]:
        assert len(hits_in(endless, endless / "search" / page / "results.txt")) == 100
    assert "sessions searched: 1 of 1002" in (endless / "search/early/status").read_text()
    assert endless.status()["searches"] == []


@pytest.mark.parametrize("command", ["cat results.txt", "cat all.txt", "ls ", "readlink next"])
def test_ctrl_c_ends_a_scan(endless, start, command):
    program, name = command.split(" ")
    process = start(program, f"search/absent/{name}")
    [running] = wait_for(lambda: endless.status()["searches"])
    assert running.startswith("'absent': running, ")
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    wait_for(lambda: endless.status()["searches"] == [])


def test_each_reader_of_one_query_can_give_up_alone(endless, start):
    readers = [start("cat", "search/absent/results.txt") for _ in range(3)]
    wait_for(lambda: endless.status()["searches"])
    for reader in reversed(readers):
        assert reader.poll() is None
        reader.send_signal(signal.SIGINT)
        assert reader.wait(PATIENCE) == -signal.SIGINT


def test_the_mount_answers_during_many_scans(endless, newest, start):
    readers = [start("cat", f"search/absent{number}/results.txt") for number in range(30)]
    wait_for(lambda: len(endless.status()["searches"]) == 30)
    assert "early" in transcript(endless, newest)
    assert len(hits_in(endless, endless / "search/early/results.txt")) == 100
    assert all(reader.poll() is None for reader in readers)


def test_the_mount_can_end_during_a_scan(endless, start):
    reader = start("cat", "search/absent/results.txt")
    wait_for(lambda: endless.status()["searches"])
    endless.process.terminate()
    assert (reader.wait(PATIENCE), endless.process.wait(PATIENCE)) == (1, 0)


def test_many_searches_at_once_each_get_their_own_hits(store, mount):
    for session in range(20):
        store.add(saying("\n".join(f"<{word}> {session}" for word in range(200))))
    mounted = mount()
    with ThreadPoolExecutor(40) as pool:
        found = list(pool.map(lambda word: excerpts(mounted / f"search/<{word}>"), range(200)))
    for word, hits in enumerate(found):
        assert sorted(hits) == sorted(f"<{word}> {session}" for session in range(20))
