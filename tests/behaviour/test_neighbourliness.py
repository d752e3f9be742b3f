"""Background work keeps out of the way of agents and edits, and still notices what they do."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from builders.history import Chat, Say, Turn
from editing import add_chat, do, worked
from mounting import wait_for
from reading import transcript
from searching import wait_for_filter, write_endless_history

TEXT_BYTES = 4_000_000


def bytes_read_at_ordinary_priority(mounted):
    """By the filter's lasting thread. Those of the lowest priority end with their work."""
    for task in Path(f"/proc/{mounted.process.pid}/task").iterdir():
        with suppress(OSError):  # it has just ended
            priority = os.getpriority(os.PRIO_PROCESS, int(task.name))
            if (task / "comm").read_text() == "filter\n" and priority == os.nice(0):
                return int(re.search(r"rchar: (\d+)", (task / "io").read_text())[1])
    raise LookupError


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_without_a_wal_is_never_locked_at_the_lowest_priority(store, mount, journal):
    store.add(Chat("Big", [Turn("ask", [Say("x" * (TEXT_BYTES // 10))])] * 10))
    store.execute(f"PRAGMA journal_mode = {journal}")
    mounted = mount()
    wait_for_filter(mounted)
    assert (bytes_read_at_ordinary_priority(mounted) >= TEXT_BYTES) == (journal == "delete")


def test_an_erasure_does_not_wait_for_the_filter_to_be_whole(store, mount, home):
    write_endless_history(home)
    doomed = add_chat(store, "doomed")
    store.close()
    mounted = mount()
    wait_for(lambda: mounted.status()["filter"]["sessions"], patience=120)
    assert "older pages" not in do(mounted.session(doomed.id), "delete", "run erase").text


def test_the_filter_goes_on_after_an_erasure(store, mount):
    doomed = add_chat(store, "doomed")
    mounted = mount()
    do(mounted.session(doomed.id), "delete", "run erase")
    add_chat(store, "later")
    wait_for(lambda: mounted.status()["filter"]["of"] == 1)
    wait_for_filter(mounted)


def test_with_no_cache_an_edit_that_hides_behind_the_agents_write_shows(store, mount):
    edited, live = add_chat(store, "first"), add_chat(store, "live")
    mounted = mount("-o", "nocache")
    assert "answer first" in transcript(mounted, edited.id)
    with store.transaction():
        store.db.execute("UPDATE session_message SET data = replace(data, 'r first', 'r FIRST')")
        store.put_turn(live, worked(store, "more"))
        store.touch(live)
    wait_for(lambda: "answer FIRST" in transcript(mounted, edited.id), interval=0.1)
