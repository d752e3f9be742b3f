"""contrib/try and the README, as a newcomer runs them."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from builders.formats import BUILDERS
from builders.history import Chat, Say, Turn
from mounting import BUILD, PROJECT, scratch_environment


@pytest.fixture
def shell(home, tmp_path):
    """Runs a script in the scratch home and returns its output. Unmounts what it left mounted."""
    environment = scratch_environment(
        home, CONVOFS_BUILD=str(BUILD), TMPDIR=str(tmp_path), TRY=str(PROJECT / "contrib/try")
    )

    def run(script):
        result = subprocess.run(
            ["bash", "-ec", script], cwd=home, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    yield run
    for path in filter(Path.is_mount, home.iterdir()):
        subprocess.run(["fusermount3", "-u", "-z", path], check=True)


def suggested_commands(output):
    return "\n".join(line for line in output.partition("Try:")[2].splitlines() if line[:1] == " ")


def test_with_no_history_a_demo_is_mounted_and_the_suggestions_work(shell, home):
    output = shell('"$TRY"')
    chats = home / "chats"
    assert "this is a demo" in output

    sessions = [json.loads(line) for line in (chats / "sessions.jsonl").read_text().splitlines()]
    assert sorted(session["agent"] for session in sessions) == ["cursor"] * 2 + ["opencode"] * 4
    assert shell("ls chats/workspaces").split() == ["invoices", "shop-api", "storefront"]
    assert "31円" in (chats / "by-id/ses_tax/transcript.md").read_text()
    hooks = chats / "by-id/ses_hooks"
    assert (hooks / "attachments/0001-errors.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(hooks.glob("subsessions/*"))) == 1
    assert len(list(hooks.glob("messages/*-compaction.md"))) == 1
    shell("grep -r . chats/workspaces")
    assert json.loads((chats / "status.json").read_text())["problems"] == []

    shown = shell(suggested_commands(output))
    assert "the browser says connection refused" in shown
    assert "read ECONNRESET" in shown
    assert "would strip 6 sessions" in shown
    assert "undid the delete of workspaces/shop-api/" in shown
    assert not chats.is_mount()
    assert list(home.iterdir()) == [chats]


def readme_examples():
    """Each command of the console blocks, with a pattern for its output: … is any text."""
    readme = (PROJECT / "README.md").read_text()
    for block in re.findall(r"^```console\n(.*?)^```", readme, re.M | re.S):
        for example in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, _, shown = example.partition("\n")
            yield command, ".*".join(map(re.escape, shown.split("…")))


def test_the_readme_shows_what_the_demo_does(shell):
    shell('"$TRY"')
    examples = list(readme_examples())
    assert len(examples) > 5
    for command, pattern in examples:
        assert re.fullmatch(pattern, shell(f"cd chats; {command}"), re.S), command


@pytest.mark.parametrize(
    ("session", "change"),
    [
        ("workspaces/*/*webhooks*", "rm -r"),
        ("workspaces/*/*webhooks*", "convofsctl --yes strip"),
        ("workspaces/*/*webhooks*", "convofsctl --yes compact"),
        ("workspaces/*/*dark-mode*", "convofsctl --yes strip"),
    ],
)
def test_the_demo_can_be_changed_and_restored(shell, session, change):
    shell('"$TRY"')
    read = f"cd chats; cat {session}/messages/* 2>&1 || true"
    before = shell(read)
    shell(f"cd chats; {change} {session}")
    assert shell(read) != before
    shell("convofsctl --yes restore chats all")
    assert shell(read) == before


def test_your_own_history_is_mounted_once_where_you_ask(shell, home):
    builder = BUILDERS["opencode-2"](home)
    session = builder.add(Chat("Mine", [Turn("Hello?", [Say("Hello.")])]))
    builder.close()

    assert "this is a demo" not in shell('"$TRY" "my \\$chats"')
    assert shell("ls 'my $chats/by-id'").split() == [session]

    output = shell('"$TRY" "my \\$chats"')
    assert "already" in output
    before = builder.path.read_bytes()
    shell(suggested_commands(output))
    assert not (home / "my $chats").is_mount()
    assert builder.path.read_bytes() == before
