"""The commands of the systemd units, run in the order that systemd would."""

import shlex
import subprocess

import pytest

from builders.history import Chat, Say, Turn
from mounting import CONVOFS, PATIENCE, PROJECT, Mount, scratch_environment


@pytest.fixture
def run_unit(home):
    """Runs the unit's commands that have this key, or a key that begins with it."""

    def expand(word):
        word = word.replace("@bindir@", str(CONVOFS.parent)).replace("%h", str(home))
        return word.replace("%%", "%").replace("$$", "$")

    def run(unit, key):
        lines = (PROJECT / "contrib/systemd" / f"{unit}.service.in").read_text().splitlines()
        for command in (line.partition("=")[2] for line in lines if line.startswith(key)):
            words = [expand(word) for word in shlex.split(command.removeprefix("-"))]
            subprocess.run(words, env=scratch_environment(home), timeout=PATIENCE, check=True)

    yield run
    subprocess.run(["fusermount3", "-u", "-z", "-q", home / "chats"], check=False)


def test_the_services_mount_and_back_up(run_unit, store, home, mount):
    chat = store.add(Chat("Chat", [Turn("Hello", [Say("Hello.")])]))
    run_unit("convofs", "ExecStart")
    run_unit("convofs-backup", "ExecStart")
    [backup] = (home / "convofs-backups").iterdir()
    assert [session["id"] for session in mount("--home", backup).sessions()] == [chat]


def test_stopping_clears_a_stale_mount_but_no_live_one(run_unit, store, home, tmp_path):
    store.add(Chat("Chat", [Turn("Hello")]))
    mounted = Mount(tmp_path / "daemon", "--home", home)
    (home / "chats").symlink_to(mounted.root)
    run_unit("convofs", "ExecStop")
    assert len(mounted.sessions()) == 1
    mounted.process.kill()
    mounted.process.wait()
    run_unit("convofs", "ExecStop")
    assert list(mounted.root.iterdir()) == []
