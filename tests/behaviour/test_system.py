"""fstab, other users and the system log, on a machine that exists only in namespaces."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from builders.history import Chat, Say, Turn
from mounting import CONVOFS, PATIENCE, scratch_environment

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root can be several users")

PASSWD = """\
root:x:0:0::/run/scratch/root:/bin/sh
owner:x:61001:61001::/run/scratch/home:/bin/sh
other:x:61002:61002::/run/scratch/other:/bin/sh
"""

# No real home stays in sight, since mount(8) chooses HOME itself.
BOOT = """
mount -t tmpfs tmpfs /run
mkdir /run/scratch /run/dev
mount --bind . /run/scratch
cd /run/scratch
mknod -m 666 /run/dev/null c 1 3
mknod -m 666 /run/dev/fuse c 10 229
ln -s /run/scratch/log /run/dev/log
mount --bind /run/dev /dev
mount --bind bin /usr/local/bin
mount --bind passwd /etc/passwd
mount --bind fstab /etc/fstab
mount -t tmpfs tmpfs /root
mount -t tmpfs tmpfs /home
export HOME=/run/scratch/root PATH=/usr/local/bin:/usr/bin:/bin
as() {
    setpriv --reuid "$1" --regid "$(id -g "$1")" --clear-groups \
        env HOME="$(getent passwd "$1" | cut -d: -f6)" "${@:2}"
}
"""

SEARCH = "cat chats/search/launch/results.txt"
AWAIT_CACHE = "until [ -f home/.cache/convofs/filters.db ]; do sleep 0.05; done"
HIT = "The launch code"


@pytest.fixture
def machine(tmp_path, store):
    """Runs a script as root, where `home` and `chats` are owner's. It must succeed."""
    store.add(Chat("Private", [Turn("Which?", [Say("The launch code is 0000.")])], id="ses_1"))
    store.close()
    for name in ("bin", "chats", "root", "other"):
        (tmp_path / name).mkdir()
    shutil.copy(CONVOFS, tmp_path / "bin")
    (tmp_path / "passwd").write_text(PASSWD)
    subprocess.run(["chown", "-R", "61001:61001", "home", "chats"], cwd=tmp_path, check=True)
    subprocess.run(["chmod", "-R", "a+rX", tmp_path], check=True)

    def run(script, fstab=""):
        (tmp_path / "fstab").write_text(fstab + "\n")
        result = subprocess.run(
            ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
            + ["bash", "-ec", BOOT + script],
            cwd=tmp_path,
            env=scratch_environment(tmp_path / "root"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def system_log(tmp_path, monkeypatch):
    """Gives what has been logged since the last call."""
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as log:
        log.bind("log")

        def read():
            lines = []
            with suppress(BlockingIOError):
                while True:
                    lines.append(log.recv(4096).decode())
            return lines

        yield read


def entry(options, device="convofs"):
    return f"{device} /run/scratch/chats fuse.convofs home=/run/scratch/home,{options} 0 0"


def test_mount_takes_the_type_and_hands_on_the_options(machine):
    shown = machine(
        f"""mount -t fuse.convofs -o home=home,ro,noexec,noatime,content=all convofs chats
        {SEARCH} chats/status; findmnt -no SOURCE,FSTYPE,OPTIONS chats; umount chats"""
    )
    for words in (HIT, "read-only", "content: all", "fuse.convofs", "nosuid,nodev,noexec,noatime"):
        assert words in shown


@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("convofs", "defaults"),
        ("none", "nofail,_netdev,x-systemd.automount,comment=chats,relatime,nodiratime,lazytime"),
    ],
)
def test_an_entry_in_fstab_is_mounted_once(machine, device, options):
    assert HIT in machine(f"mount -a; mount -a; {SEARCH}; umount chats", entry(options, device))


def test_a_user_may_mount_their_own_entry(machine):
    script = f"as owner mount /run/scratch/chats; as owner {SEARCH}; umount chats"
    assert HIT in machine(script, entry("user,noauto"))


def test_root_may_mount_for_a_user_whose_cache_and_trash_it_then_uses(machine, home):
    script = f"""mount -a; as owner {SEARCH}; {AWAIT_CACHE}
        as owner sh -c 'echo run > chats/by-id/ses_1/control/delete'; umount chats"""
    assert HIT in machine(script, entry("setuid=owner"))
    assert len(list(home.glob(".local/share/convofs/trash/*.undo"))) == 1


def test_mount_fails_with_the_reason(machine):
    assert "unknown mount option 'fast'" in machine("! mount -a 2>&1", entry("fast"))


@pytest.mark.parametrize("preparation", ["", "as owner mkdir -p -m 777 $cache $trash"])
def test_another_user_can_enter_neither_the_mount_nor_the_cache_nor_the_trash(machine, preparation):
    shown = machine(
        f"""umask 0; cache=home/.cache/convofs trash=home/.local/share/convofs/trash
        {preparation}
        as owner convofs --home home chats
        as owner {SEARCH} >/dev/null; {AWAIT_CACHE}
        as owner sh -c 'echo run > chats/by-id/ses_1/control/delete'
        as other ls home/.local/share/opencode >/dev/null
        for path in chats chats/README chats/control/purge $cache $trash $trash/*.undo; do
            as owner ls $path >/dev/null
            as other ls $path/ 2>&1 || true
        done"""
    )
    assert [line.split(": ")[-1] for line in shown.splitlines()] == ["Permission denied"] * 6


def test_a_daemon_that_works_logs_nothing(machine, system_log):
    machine(
        f"""convofs --home home chats; {SEARCH}; echo nonsense > chats/control/strip || true
        umount chats; while pgrep -x -r D,R,S convofs; do sleep 0.05; done"""
    )
    assert system_log() == []


def test_a_crash_is_logged_and_the_next_mount_gives_the_cure(machine, system_log):
    shown = machine(
        f"""ulimit -c 0; convofs --home home chats; {SEARCH}
        kill -ABRT $(pgrep -x convofs); while stat -f chats >/dev/null; do sleep 0.05; done
        mount /run/scratch/chats 2>&1 || true
        fusermount3 -u chats; mount -a; {SEARCH}""",
        entry("defaults"),
    )
    assert "stale mount; clear it with: fusermount3 -u" in shown and shown.count(HIT) == 2
    [line] = system_log()
    assert "convofs[" in line and "crashed with SIGABRT" in line
