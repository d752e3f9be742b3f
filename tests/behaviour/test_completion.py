"""Pressing Tab in bash, zsh and fish."""

import re
import shlex

import pytest

from builders.history import Chat, Say, Turn
from mounting import BUILD, PROJECT
from terminal import Terminal

# Each shell's command, its files of completions, and its start-up file, in the home directory.
SHELLS = {
    "bash": (
        "bash --noprofile --rcfile ~/.bashrc",
        ["convofs", "convofsctl"],
        ".bashrc",
        ". /usr/share/bash-completion/bash_completion; . ~/convofs; . ~/convofsctl",
    ),
    "zsh": (
        "zsh --no-globalrcs",
        ["_convofs"],
        ".zshrc",
        "fpath=(~ $fpath); autoload compinit; compinit -uD",
    ),
    "fish": (
        "fish",
        ["convofs.fish", "convofsctl.fish"],
        ".config/fish/config.fish",
        "set fish_autosuggestion_enabled 0; source ~/convofs.fish; source ~/convofsctl.fish",
    ),
}


@pytest.fixture
def mounted(store, mount):
    store.add(Chat("Chat", [Turn("Hello", [Say("Hello.")])], directory="/src/search"))
    return mount()


@pytest.fixture(params=sorted(SHELLS))
def complete(request, mounted):
    """Types each line, then Tab, and gives what the lines have become."""
    command, files, start_up, script = SHELLS[request.param]
    for name in files:
        text = (BUILD / "contrib" / name).read_text()
        helper = shlex.quote(str(PROJECT / "contrib/completion/convofs-complete"))
        (mounted.home / name).write_text(re.sub(r'"[^"]*/convofs-complete"', helper, text))
    (mounted.home / start_up).parent.mkdir(parents=True, exist_ok=True)
    (mounted.home / start_up).write_text(script + "\n")
    # Or fish would start reading every manual on the machine.
    (mounted.home / ".local/share/fish/generated_completions").mkdir(parents=True)

    def press_tab(*lines):
        with Terminal(mounted, f"TERM=xterm exec {command}") as terminal:
            for number, line in enumerate(lines):
                terminal.type(f"echo ready $(expr {number} + 100)\n")
                terminal.expect(f"ready {number + 100}")
                # Control-A and Control-E go to the start and the end of the line.
                terminal.type(f"{line}\t\x01echo \x05 >> ~/completed\n")
            terminal.type("exit\n")
            terminal.finish()
        return (mounted.home / "completed").read_text().splitlines()

    return press_tab


def test_verbs_options_arguments_and_paths_are_completed(complete):
    endings = {
        "convofs --fore": "ground",
        "convofs -o ro,trash_da": "ys=",
        "convofs -o content=bal": "anced",
        "convofs --home=works": "paces/",
        "convofsctl --dry": "-run",
        "convofsctl -y comp": "act",
        "convofsctl search --too": "ls",
        "convofsctl search --since 2026-01-01 hello works": "paces/",
        "convofsctl cleanup . sub": "agents",
        "convofsctl content . min": "imal",
        "convofsctl strip workspaces/search/cont": "rol/",
    }
    expected = [(line + ending).rstrip("/") for line, ending in endings.items()]
    assert [line.rstrip("/") for line in complete(*endings)] == expected


def test_completing_a_path_starts_no_scan(complete, mounted):
    # No half-typed name below a query: fish lists its directory, Tab or no Tab, to colour it.
    lines = [
        "convofsctl strip search/hel",
        "convofsctl strip search/hello/",
        "convofsctl strip search/+tools/hello/",
        "convofsctl strip workspaces/search/search/hello/",
        f"convofs --source={mounted.root}/search/hello/",
    ]
    assert complete(*lines) == lines
    assert mounted.status()["scans"] == 0
