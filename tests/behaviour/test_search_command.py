"""convofsctl search, and the picker that is built on it."""

import os
import pty
import shlex
import shutil
import subprocess

import pytest

from builders.history import DEFAULT_TIME, Call, Chat, Turn
from mounting import PROJECT, wait_for
from reading import facts
from searching import saying, write_endless_history


def search(mounted, *arguments, cwd=None):
    return mounted.run(shlex.join(["convofsctl", "search", *map(str, arguments)]), cwd)


def found(result):
    assert result.stderr == ""
    assert result.returncode == (0 if result.stdout else 1)
    return [line.split(": ", 1)[1] for line in result.stdout.splitlines()]


def test_it_prints_the_lines_of_all_txt(store, mount):
    store.add(saying("\n".join(f"no more pages\t{number}" for number in range(250))))
    mounted = mount()
    result = search(mounted, "no more pages\t")
    assert len(found(result)) == 250
    assert result.stdout == (mounted / "search/no more pages\t/all.txt").read_text()
    assert found(search(mounted, "absent")) == []


def test_any_text_is_a_query_as_it_stands(store, mount):
    texts = ["a/b", "%2F", "+tools", "..", ".git", "HEAD", "messages", "transcript.md", "--x", "税"]
    store.add(saying(*texts))
    mounted = mount()
    for text in texts:
        assert found(search(mounted, "--", text, "workspaces/shop")) == [text]


def test_options_are_the_modifiers(store, mount):
    store.add(Chat("A", [Turn("red", [Call("shell", "ls", "green")])]))
    store.add(saying("red again", created=DEFAULT_TIME + 86_400_000))
    mounted = mount()
    assert found(search(mounted, "green")) == []
    assert found(search(mounted, "--tools", "green red", "--words")) == ["red", "green"]
    assert found(search(mounted, "--since", "2026-03-02", "red")) == ["red again"]
    assert found(search(mounted, "--until=2026-03-01", "red")) == ["red"]


def test_the_scope_is_the_path_or_else_the_working_directory(store, mount, tmp_path):
    chat = store.add(saying("pin shop"))
    store.add(saying("pin blog", directory="/home/dev/blog"))
    mounted = mount()
    assert found(search(mounted, "pin", mounted / "by-id" / chat, cwd=tmp_path)) == ["pin shop"]
    assert found(search(mounted, "pin", cwd=mounted.session(chat) / "messages")) == ["pin shop"]
    assert found(search(mounted, "pin", cwd=mounted / "workspaces/blog")) == ["pin blog"]


def test_outside_a_mount_it_takes_the_only_one_that_is_yours(store, mount, tmp_path):
    store.add(saying("pin"))
    mounted = mount()

    def among(*owners):
        """With a mount table of its own, so that no other mount of this machine can be reached."""
        lines = [f"convofs {mounted.root} fuse.convofs rw,user_id={uid} 0 0\n" for uid in owners]
        (tmp_path / "table").write_text("".join(lines))
        script = "mount --bind table /proc/$$/mounts && exec convofsctl search pin"
        return mounted.run(f"unshare -rm sh -c '{script}'", tmp_path)

    if not (nothing := among(1000)).stderr.startswith("convofsctl"):
        pytest.skip(f"there are no user namespaces: {nothing.stderr}")
    assert (nothing.returncode, nothing.stderr) == (2, "convofsctl: you have no convofs mount\n")
    assert found(among(1000, 0)) == ["pin"]
    assert "you have 2 convofs mounts" in among(0, 0).stderr


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ([], "give a QUERY"),
        (["two", "words", "."], "quoted"),
        ([""], "empty"),
        (["a\nb"], "one line"),
        (["x" * 256], "255 bytes"),
        (["--since=../..", "pin"], "2026-12-01"),
        (["--regex", "pin"], "--regex"),
        (["pin", "/"], "not in a convofs mount"),
    ],
)
def test_a_mistake_is_explained(store, mount, arguments, reason):
    store.add(saying("pin"))
    result = search(mount(), *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert reason in result.stderr


def test_skips_and_failures_go_to_standard_error(store, mount):
    chat = store.add(saying("pin broken", "pin\n" * 150))
    store.execute("UPDATE session_message SET data = '{' WHERE data LIKE '%broken%'")
    mounted = mount("-o", "nocache")
    result = search(mounted, "pin")
    assert (result.returncode, result.stdout.count("\n")) == (0, 150)
    assert result.stderr.startswith(f"convofsctl: skipped: 1\n  by-id/{chat}, ")
    assert mounted.run("convofsctl search pin >/dev/full").returncode == 2
    store.execute("ALTER TABLE session_message RENAME data TO hidden")
    result = search(mounted, "pin")
    assert result.returncode == 2 and f"by-id/{chat} cannot be read" in result.stderr


def test_the_first_hits_come_before_the_scan_ends(home, mount):
    write_endless_history(home)
    mounted = mount("-o", "nocache")
    command = ["convofsctl", "search", "early", mounted.root]
    with subprocess.Popen(command, env=mounted.environment, stdout=subprocess.PIPE) as process:
        try:
            assert all(process.stdout.readline().endswith(b": early\n") for _ in range(200))
            wait_for(lambda: mounted.status()["searches"])
        finally:
            process.kill()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_is_declined(store, mount, no_color):
    chat = store.add(saying("the Straße in a.md:1:2: here"))
    mounted = mount(NO_COLOR=no_color)
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        command = ["convofsctl", "search", "STRASSE", mounted.root]
        subprocess.run(command, env=mounted.environment, stdout=output, check=True)
        shown = terminal.readline().decode()
    path = mounted.session(chat) / "messages/0002-assistant.md"
    plain = f"{path}:3:5: the Straße"
    coloured = f"\x1b[35m{path}\x1b[m:\x1b[32m3:5\x1b[m: the \x1b[1;31mStraße\x1b[m"
    assert shown == f"{plain if no_color else coloured} in a.md:1:2: here\r\n"


@pytest.fixture
def tmux(tmp_path):
    """Runs a command of a tmux server that is the test's own."""
    if not (shutil.which("tmux") and shutil.which("fzf")):
        pytest.skip("the picker's test needs fzf and tmux")

    def run(*arguments, env=None):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    yield run
    run("kill-server")


def test_the_picker_searches_previews_opens_and_resumes(store, mount, tmp_path, tmux):
    hit = "it's $(touch ran) /messages/0001-user.md:9:9: {q}"
    output = "far above\n" + "filler\n" * 100 + f"{hit}\njust below"
    chat = store.add(Chat("Tax", [Turn("Go", [Call("shell", "ls", output)])]))
    mounted = mount(EDITOR="printf '%s\\n' >opened", SHELL="/bin/sh")
    picker = shlex.join([f"{PROJECT}/contrib/convofs-pick", "--tools", str(mounted.root)])
    tmux("new", "-d", "-x200", "-y40", "-c", tmp_path, f"{picker} >out", env=mounted.environment)

    def screen():
        return tmux("capture-pane", "-p")

    wait_for(lambda: "search>" in screen())
    tmux("send-keys", "-l", "IT'S $(touch ran) /")
    wait_for(lambda: "just below" in screen() and screen().count(hit) == 2)
    assert f"{mounted.session(chat).name} {hit}" in screen() and "far above" not in screen()

    tmux("send-keys", "Enter")
    line, path = wait_for(lambda: (tmp_path / "opened").read_text().splitlines())
    assert (mounted / path).read_text().splitlines()[int(line) - 1] == hit

    wait_for(lambda: "search>" in screen())
    tmux("send-keys", "C-r")
    assert wait_for((tmp_path / "out").read_text) == facts(mounted, chat)["resume"] + "\n"
    assert not (tmp_path / "ran").exists()
