"""Agents, readers, searches, edits and cancels all at once, on two mounts that share everything."""

import errno
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import editing
from builders.formats import BUILDERS
from builders.history import Call, Chat, Say, Turn
from editing import add_chat, do, snapshot, trash
from effort import SECONDS, chance
from mounting import PATIENCE, wait_for
from reading import ids, texts

MIB = 1 << 20
TURNS = 8
CONTROL_LOCKS = {}


def send(directory, verb, line):
    """A control file holds one outcome, so those who share it take turns to read their own."""
    with CONTROL_LOCKS.setdefault((directory, verb), threading.Lock()):
        return editing.send(directory, verb, line)


@contextmanager
def excusing(*codes):
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise


def unless_gone():
    """A session may be deleted or rewritten under whoever reads it."""
    return excusing(errno.ENOENT, errno.ESTALE)


class Crowd:
    """Repeats tasks, each on its own thread, until the block ends or one of them fails."""

    def __init__(self, mounts):
        self.mounts = mounts
        self.threads, self.failures, self.rounds = [], [], Counter()
        self.stopping = threading.Event()

    def start(self, task, *arguments):
        random = chance(task.__name__, len(self.threads))

        def repeat():
            try:
                while not self.stopping.is_set():
                    task(random, random.choice(self.mounts), *arguments)
                    self.rounds[task.__name__] += 1
            except BaseException as failure:
                self.failures.append(failure)
                self.stopping.set()

        self.threads.append(threading.Thread(target=repeat, daemon=True))
        self.threads[-1].start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stopping.set()
        deadline = time.monotonic() + 6 * PATIENCE
        for thread in self.threads:
            thread.join(deadline - time.monotonic())
        if any(thread.is_alive() for thread in self.threads):
            for mounted in self.mounts:
                mounted.kill()
            pytest.fail("deadlock")
        if self.failures:
            raise self.failures[0]


def numbered_turn(number):
    reply = [Call("shell", f"command {number}", "output\n" * 400), Say(f"answer {number} " * 60)]
    return Turn(f"ask {number}", reply)


def insist(directory, verb, line):
    """Gives a command again for as long as someone cancels it."""
    while (outcome := send(directory, verb, line)).error == "ECANCELED":
        pass
    assert outcome.error is None, outcome.text
    return outcome


@contextmanager
def held_open(builder, chat):
    """Claude Code says which session it is in. The databases need no such thing."""
    if builder.agent != "claude":
        yield
        return
    started = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    marker = builder.root / "sessions" / f"{os.getpid()}.json"
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(json.dumps({"pid": os.getpid(), "procStart": started, "sessionId": chat.id}))
    yield
    marker.unlink()


def await_all_turns(mounted, chat):
    def has_them():
        with unless_gone():
            spoken = [texts(each) for each in mounted.messages(chat.id) if each["role"] == "user"]
            return spoken == [[turn.prompt] for turn in chat.turns]

    wait_for(has_them, interval=0.1)


def live_a_session(random, mounted, builder, mounts):
    """From the first prompt to the purge, so that the history stays the same size."""
    chat = Chat("Live", [])
    builder.add(chat)
    with held_open(builder, chat):
        for number in range(TURNS):
            builder.append(chat, numbered_turn(number))
            time.sleep(random.random() / 10)
    await_all_turns(mounted, chat)
    outcome = send(mounted.session(chat.id), "compact", "run digest")
    assert outcome.error in (None, "ESTALE", "ECANCELED"), outcome.text
    name = insist(mounted.session(chat.id), "delete", "run").value("trash")
    insist(random.choice(mounts).root, "restore", name)
    for each in mounts:
        await_all_turns(each, chat)
    insist(mounted.session(chat.id), "delete", random.choice(["run", "run erase"]))
    for name in trash(mounted):
        with unless_gone():
            if chat.id in (mounted / "trash" / name).read_text():
                send(mounted.root, "purge", name)


def read(random, mounted):
    with unless_gone():
        session = mounted.session(random.choice(sorted(ids(mounted))))
        json.loads((session / "session.json").read_bytes())
        for name in ("timeline.tsv", "messages/last"):
            content = (session / name).read_bytes()
            assert content.endswith(b"\n") and b"\0" not in content
        with open(session / "transcript.md", "rb", buffering=0) as file:
            text = b"".join(iter(lambda: file.read(random.randint(1, 8192)), b"")).decode()
        asked = re.findall(r"^ask (\d+)$", text.split("extract")[0], re.MULTILINE)
        assert text.endswith("\n") and "\0" not in text, text
        assert asked == [str(number) for number in range(len(asked))], text
    mounted.status()
    time.sleep(0.01)


def search(random, mounted):
    """One session is never deleted, so its text is always found, once."""
    with excusing(errno.ESTALE):  # an erase ends every search
        assert (mounted / "search/ask constant/all.txt").read_text().count("-user.md:") == 1
    with unless_gone():
        (mounted / f"search/+tools/command {random.randrange(TURNS)}/results.txt").read_text()
    time.sleep(0.02)


def strip_and_restore(random, mounted):
    outcome = send(mounted.root, "strip", random.choice(["plan", "run"]))
    assert outcome.error in (None, "EBUSY", "ESTALE", "ECANCELED", "ENOENT"), outcome.text
    if "trash: " in outcome.text:
        undone = send(mounted.root, "restore", outcome.value("trash"))
        assert undone.error in (None, "EBUSY", "ESTALE", "ECANCELED", "ENOENT"), undone.text
        send(mounted.root, "purge", outcome.value("trash"))
    time.sleep(0.05)


def meddle(random, mounted):
    do(mounted.root, "cancel", "all")
    do(mounted.root, "content", random.choice(["minimal", "all"]))
    time.sleep(random.random())


def footprint(mounted):
    """Open descriptors, and bytes of private memory."""
    process = Path(f"/proc/{mounted.process.pid}")
    memory = re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())
    return len(os.listdir(process / "fd")), int(memory[1]) * 1024


def watch(crowd, seconds, log):
    """The least of each measure, since what passes is no growth; but the most that the WAL was."""
    samples = []
    deadline = time.monotonic() + seconds
    while not samples or time.monotonic() < deadline and not crowd.stopping.wait(0.1):
        samples.append((*footprint(crowd.mounts[0]), log.stat().st_size))
    descriptors, memory, wal = zip(*samples)
    return min(descriptors), min(memory), max(wal)


def test_everything_at_once(store, home, sharing, record_property):
    add_chat(store, "constant")
    agents = [store, BUILDERS["claude"](home), BUILDERS["opencode-1"](home, "opencode-dev.db")]
    for builder in agents[1:]:
        add_chat(builder, "old")
    mounts = [sharing(), sharing()]
    with closing(agents[-1]), Crowd(mounts) as crowd:
        for builder in agents:
            crowd.start(live_a_session, builder, mounts)
        for task in (read, read, search, strip_and_restore, strip_and_restore, meddle):
            crowd.start(task)
        log = Path(f"{store.path}-wal")
        *_, halfway, _, _, last = [watch(crowd, SECONDS / 6, log) for _ in range(6)]
    print(f"descriptors, memory and WAL: {halfway} halfway, {last} at the end\n{crowd.rounds}")
    record_property("seconds", SECONDS)
    assert last[0] <= halfway[0] + 16
    assert last[1] <= halfway[1] * 1.1 + 32 * MIB
    assert last[2] <= 16 * MIB  # SQLite starts it afresh at 4 MiB, unless a reader is in the way
    assert store.execute("PRAGMA integrity_check") == [("ok",)]


def browse(_, mounted):
    """While a store is changing hands a read may fail, but it must not hang or crash."""
    with suppress(OSError):
        for session in ids(mounted):
            (mounted.session(session) / "transcript.md").read_bytes()
        (mounted / "search/answer/all.txt").read_bytes()


def test_a_store_is_vacuumed_replaced_and_removed_under_readers(store, sharing, tmp_path):
    doomed, kept = add_chat(store, "doomed"), add_chat(store, "kept")
    mounted = sharing()
    with Crowd([mounted]) as crowd:
        crowd.start(browse)
        crowd.start(browse)
        store.execute("VACUUM INTO ?", str(tmp_path / "earlier.db"))
        do(mounted.session(doomed.id), "delete")
        store.execute("VACUUM")
        store.append(kept, numbered_turn(0))
        await_all_turns(mounted, kept)

        store.close()
        for side in ("-wal", "-shm"):
            Path(f"{store.path}{side}").unlink(missing_ok=True)
        (tmp_path / "earlier.db").replace(store.path)
        kept.turns.pop()
        await_all_turns(mounted, doomed)
        await_all_turns(mounted, kept)

        store.path.unlink()
        wait_for(lambda: not ids(mounted))
    assert (mounted / "search/answer/all.txt").read_bytes() == b""
    assert send(mounted.root, "restore", "all").error in (None, "ENOENT")
    assert not store.path.exists()


@pytest.mark.parametrize("ending", ["SIGTERM", "unmount"])
@pytest.mark.parametrize("verb", ["strip", "delete"])
def test_the_mount_ends_in_the_middle_of_a_job(store, home, sharing, verb, ending):
    turn = Turn("ask", [Call("shell", "cat log", "x" * 500_000), Say("done")])
    chat = store.add(Chat("Big", [turn] * 20))  # more than one batch
    mounted, before = sharing(), snapshot(home)
    store.db.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor() as pool:
        pool.submit(send, mounted.session(chat), verb, "run")
        wait_for(lambda: list(home.parent.glob("data/convofs/trash/*.undo")))
        if ending == "SIGTERM":
            mounted.process.send_signal(signal.SIGTERM)
        else:
            subprocess.run(["fusermount3", "-u", "-z", mounted.root], check=True)
        store.db.commit()
    assert (mounted.process.wait(PATIENCE), mounted.log.read_text()) == (0, "")

    again = sharing()
    assert again.status()["outcomes"] == []
    assert ids(again) == set() or len(again.messages(chat)) == 40
    do(again.root, "restore", "all")
    assert snapshot(home) == before


def test_a_signal_ends_a_mount_that_is_telling_the_kernel_of_changes(store, sharing):
    """Such a notice waits for the requests under way, so those must still be answered."""
    chat = add_chat(store, *map(str, range(50)))

    def look(_, mounted):
        with suppress(OSError):
            for file in (mounted.session(chat.id) / "messages").iterdir():
                file.read_bytes()

    def change(random, mounted):
        with suppress(OSError):
            send(mounted.root, "content", random.choice(["none", "minimal", "all"]))

    for _ in range(max(int(SECONDS) // 20, 5)):
        mounted = sharing()
        with Crowd([mounted]) as crowd:
            for task in (look, look, look, change):
                crowd.start(task)
            wait_for(lambda: crowd.rounds["change"] > 3)
            mounted.process.terminate()
            try:
                assert (mounted.process.wait(PATIENCE), mounted.log.read_text()) == (0, "")
            except subprocess.TimeoutExpired:
                subprocess.run(["umount", "--force", mounted.root], check=False)  # frees them all
                raise
