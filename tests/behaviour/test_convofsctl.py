"""convofsctl, in scripts and at a terminal."""

import re
import signal

import pytest

from editing import (
    add_chat,
    add_family,
    await_job,
    do,
    family_ids,
    jobs_held,
    snapshot,
    stripped_numbers,
    trash,
    worked,
)
from mounting import wait_for
from reading import ids, texts
from terminal import CONTROL_C, Terminal

QUESTION = "[y/N] "


@pytest.fixture
def chat(store):
    return add_chat(store, "one", "two")


@pytest.fixture
def mounted(chat, mount):
    return mount()


def succeed(mounted, command, cwd=None):
    result = mounted.run(command, cwd)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_help_and_version(mounted):
    assert re.fullmatch(r"convofsctl version [\d.]+\n", succeed(mounted, "convofsctl --version"))
    text = succeed(mounted, "convofsctl --help")
    verbs = {file.name for file in mounted.root.glob("control/*")} | {"delete", "compact"}
    assert [verb for verb in verbs if f"\n  {verb} PATH" not in text] == []


@pytest.mark.parametrize(
    "arguments, status, reason",
    [
        ("", 2, "missing verb"),
        ("shred .", 2, "unknown verb 'shred'"),
        ("delete", 2, "missing path"),
        ("--force delete .", 2, "--force"),
        ("-y strip recent/01-* 9", 2, "only 4 messages"),
        ("-y strip recent", 2, "is not a session"),
        ("-y strip recent/01-* $'2\\nrun'", 2, "one line"),
        ("-y delete recent/01-*/messages/last", 2, "is not a session"),
        ("-y purge recent/01-* all", 2, "for the whole mount"),
        ("-y backup workspaces/shop ~/backup", 2, "for the whole mount"),
        ("-n content . all", 2, "no plan"),
        ("search two words", 2, "quote a QUERY"),
        ("-n search word", 2, "search comes first"),
        ("-y strip older=30", 2, "missing path before"),
        ("-y delete by-id/* recent/*", 2, "takes one PATH"),
        ("-y delete nowhere", 1, "No such file"),
        ("-y delete ~", 1, "not in a convofs mount"),
        ("-y delete workspaces/shop", 1, "does not offer delete"),
        ("-y cleanup recent/01-*", 1, "does not offer cleanup"),
        ("-y restore . nothing", 1, "nothing of that name"),
        ("delete recent/01-*", 1, "nothing was changed: there is no terminal"),
    ],
)
def test_a_refusal_gives_its_reason_and_changes_nothing(mounted, home, arguments, status, reason):
    before = snapshot(home)
    result = mounted.run(f"yes | convofsctl {arguments}")
    assert result.returncode == status
    assert result.stderr.startswith("convofsctl: ") and reason in result.stderr
    assert snapshot(home) == before


def test_a_dry_run_shows_the_plan_even_with_yes(mounted, chat):
    text = succeed(mounted, "convofsctl delete --dry-run --yes recent/01-*")
    assert text.startswith("would delete workspaces/shop/") and "id: " not in text
    assert ids(mounted) == {chat.id}


@pytest.mark.parametrize("path", [".", "transcript.md", "control", "~/link"])
def test_a_delete_is_reported_though_its_control_file_is_gone(mounted, chat, path):
    session = mounted.session(chat.id)
    (mounted.home / "link").symlink_to(mounted / "by-id" / chat.id)
    text = succeed(mounted, f"convofsctl delete --yes {path}", session)
    assert text.startswith(f"deleted workspaces/shop/{session.name}") and "would" not in text
    assert text.endswith(f"trash: {trash(mounted)[0]}\n")
    assert ids(mounted) == set()


def test_a_path_never_stands_for_the_session_above_it(store, mount):
    family = add_family(store, "one")
    mounted = mount()
    assert mounted.run(f"convofsctl -y delete by-id/{family.id}/subsessions").returncode == 2
    assert ids(mounted) == family_ids(family)
    succeed(mounted, f"convofsctl -y delete by-id/{family.children[0].id}/session.json")
    assert ids(mounted) == {family.id}


def test_a_workspace_may_have_the_name_of_a_directory_of_ours(store, mount):
    chat, other = add_chat(store, "one", directory="/home/dev/control"), add_chat(store, "two")
    mounted = mount()
    succeed(mounted, "convofsctl -y strip workspaces/control")
    assert (stripped_numbers(mounted, chat.id), stripped_numbers(mounted, other.id)) == ([2], [])


def test_stripping_a_message_file_strips_that_message(mounted, chat):
    succeed(mounted, "convofsctl -y strip recent/01-*/messages/last")
    assert stripped_numbers(mounted, chat.id) == [4]


@pytest.mark.parametrize("arguments", ["trash/*", ". all", ". trash/*"])
def test_restore_takes_an_entry_or_the_mount(mounted, chat, arguments):
    do(mounted.session(chat.id), "strip")
    assert "undid the strip" in succeed(mounted, f"convofsctl -y restore {arguments}")
    assert stripped_numbers(mounted, chat.id) == []


def test_a_summary_is_found_from_the_working_directory(mounted, chat):
    (mounted.home / "my notes").write_text("All is well.")
    session = mounted.session(chat.id)
    succeed(mounted, f"convofsctl -y compact {session} summary='my notes'", mounted.home)
    assert "All is well." in texts(mounted.messages(chat.id)[-1])[0]


def test_with_no_standard_output_nothing_else_gets_the_outcome(mounted):
    succeed(mounted, "convofsctl content . balanced >&-")
    assert (mounted / "control/content").read_text() == "content: balanced\n"


def test_a_verb_without_a_plan_needs_no_answer(mounted):
    assert succeed(mounted, "convofsctl content . balanced") == "content: balanced\n"


def test_many_at_once_each_confirm_their_own_plan(store, mount):
    chat = add_chat(store, *"abcdefgh")
    mounted = mount()
    succeed(mounted, f"seq 2 2 14 | xargs -P 7 -n 1 convofsctl -y strip by-id/{chat.id}")
    assert stripped_numbers(mounted, chat.id) == list(range(2, 16, 2))


@pytest.mark.parametrize(
    "keys, status",
    [("y\n", 0), ("Yes\n", 0), ("\n", 1), ("yikes\n", 1), ("\x04", 1), (CONTROL_C, -signal.SIGINT)],
)
def test_only_a_yes_goes_ahead(mounted, chat, keys, status):
    with Terminal(mounted, "exec convofsctl delete recent/01-* < /dev/null") as terminal:
        terminal.expect(QUESTION)
        after_bar = re.split(r"%\r +\r", terminal.screen)[-1]  # which a slow plan draws
        assert after_bar.startswith("would delete ")
        terminal.type(keys)
        assert terminal.finish() == status
    assert ids(mounted) == ({chat.id} if status else set())


@pytest.mark.parametrize("verb", ["redact .", "cleanup .", "purge . all"])
def test_it_does_not_ask_when_there_is_nothing_to_do(mounted, verb):
    assert len(succeed(mounted, f"echo never-said | convofsctl {verb}").splitlines()) == 1


def test_a_redaction_that_can_only_leave_copies_fails_without_asking(mounted, mount, tmp_path):
    do(mounted.root, "backup", f"{tmp_path}/backup")
    result = mount("--home", tmp_path / "backup").run("echo answer one | convofsctl redact .")
    assert result.returncode == 1 and "is still in" in result.stderr


def test_a_backup_is_asked_about(mounted):
    assert "no terminal" in mounted.run("convofsctl backup . ~/backup").stderr


def test_with_yes_the_outcome_has_the_skips_of_its_plan(store, mount, home, tmp_path):
    kept = add_chat(store, "one")
    first = mount()
    do(first.root, "backup", f"{tmp_path}/backup")
    do(first.session(kept.id), "delete")
    add_chat(store, "two")
    both = mount("--home", home, "--home", tmp_path / "backup")
    skipped, stripped, *_ = succeed(both, "convofsctl -y strip .").splitlines()
    assert re.match("skipped .*about-one.* is part of a backup", skipped)
    assert re.match("stripped .*about-two", stripped)


def test_only_a_terminal_gets_a_long_list_cut_short(store, mount):
    for word in "abcdefghijklmnopqrst":
        add_chat(store, word)
    mounted = mount()
    assert succeed(mounted, "convofsctl -n strip .").count("would strip workspaces/") == 20
    with Terminal(mounted, "convofsctl -n strip .") as terminal:
        assert terminal.finish() == 0
    assert "... and 14 more\r\nwould strip 20 sessions: " in terminal.screen
    assert terminal.screen.count("would strip workspaces/") == 6
    assert f"every line is in {mounted.root}/control/strip" in terminal.screen


def test_a_terminal_gets_each_figure_of_bytes_freed_once(mounted, chat):
    do(mounted.root, "strip")
    with Terminal(mounted, "convofsctl -y purge . all") as terminal:
        assert terminal.finish() == 0
    assert re.findall(r"freed [a-z ]+", terminal.screen) == ["freed now"]


def test_a_change_while_it_asks_is_refused(store, mounted, chat):
    with Terminal(mounted, "convofsctl delete recent/01-*") as terminal:
        terminal.expect(QUESTION)
        store.append(chat, worked(store, "later"))
        terminal.type("y\n")
        assert terminal.finish() == 1
    assert "changed since the plan" in terminal.screen
    assert ids(mounted) == {chat.id}


@pytest.mark.parametrize("path", [".", "recent/01-*"])
def test_a_bar_shows_while_the_job_runs(mounted, path):
    with jobs_held(mounted):
        terminal = Terminal(mounted, f"convofsctl -y strip {path}")
        terminal.expect("]   0%")
    with terminal:
        assert terminal.finish() == 0
    assert re.search(r"%\r +\rstripped ", terminal.screen)


def test_ctrl_c_stops_the_job(mounted, chat):
    with jobs_held(mounted), Terminal(mounted, "exec convofsctl -y strip .") as terminal:
        terminal.expect("0%")
        terminal.type(CONTROL_C)
        assert terminal.finish() == -signal.SIGINT
    assert "interrupted" in terminal.screen
    assert (mounted.status()["jobs"], stripped_numbers(mounted, chat.id)) == ([], [])


def test_the_job_goes_on_after_a_suspension(mounted, chat):
    with jobs_held(mounted):
        terminal = Terminal(mounted, "exec convofsctl -y strip .")
        terminal.expect("0%")
        terminal.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: mounted.status()["outcomes"])
        terminal.process.send_signal(signal.SIGCONT)
        await_job(mounted)
    with terminal:
        assert terminal.finish() == 0
    assert stripped_numbers(mounted, chat.id) == [2, 4]
