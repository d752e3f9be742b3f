"""Where each session is listed, and under what name."""

import itertools
import os
import re
import shutil
import subprocess

import pytest

from builders.history import DEFAULT_TIME, Chat, Say, Turn
from mounting import scratch_environment, wait_for
from reading import facts, ids, listed_sessions, transcript


@pytest.fixture
def add(store):
    """Adds a session, each later than the last, of which the store knows only the directory."""
    times = itertools.count(DEFAULT_TIME, 60_000)

    def add_chat(directory="/home/dev/shop", title="Chat", **more):
        turns = [Turn("Hello", [Say("Hi.")])]
        chat = Chat(title, turns, str(directory), next(times), **more)
        with store.transaction():
            store.add_family(chat, None)
            store.db.execute("UPDATE project SET worktree = '/'")
            store.db.execute("DELETE FROM worktree")
        return chat.id

    return add_chat


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        environment = scratch_environment(tmp_path)
        subprocess.run(
            ["git", *identity, *arguments], env=environment, check=True, capture_output=True
        )

    return run


@pytest.fixture
def shop(git, tmp_path):
    """A repository with a commit and a subfolder."""
    path = tmp_path / "code/shop"
    (path / "src").mkdir(parents=True)
    git("init", path)
    git("-C", path, "commit", "--allow-empty", "-m", "Start")
    return path


def workspaces(mounted, *chats):
    return [mounted.session(chat).parent.name for chat in chats]


def test_worktrees_and_subfolders_join_the_main_checkout(add, git, shop, mount, tmp_path):
    git("-C", shop, "worktree", "add", tmp_path / "elsewhere/fix")
    chats = [add(tmp_path / "elsewhere/fix/lib"), add(shop / "src"), add(shop), add(f"{shop}/")]
    assert workspaces(mount(), *chats) == ["shop"] * 4


def test_a_checkout_reached_through_a_symlink_is_the_same(add, git, shop, mount, tmp_path):
    (tmp_path / "link").symlink_to(shop.parent)
    chats = [add(shop), add(tmp_path / "link/shop/src")]
    assert workspaces(mount(), *chats) == ["shop"] * 2


def test_worktrees_of_a_bare_repository_join_its_folder(add, git, shop, mount, tmp_path):
    top = tmp_path / "market"
    git("clone", "--bare", shop, top / ".bare")
    (top / ".git").write_text("gitdir: ./.bare\n")
    git("-C", top, "worktree", "add", "fix")
    chats = [add(top / "fix"), add(top)]
    assert workspaces(mount(), *chats) == ["market"] * 2


def test_clones_and_inner_repositories_stay_apart(add, git, shop, mount, tmp_path):
    git("clone", shop, tmp_path / "review/shop")
    git("init", shop / "vendor/parser")
    chats = [add(shop), add(tmp_path / "review/shop"), add(shop / "vendor/parser")]
    first, clone, inner = workspaces(mount(), *chats)
    assert (first, inner) == ("shop", "parser")
    assert re.fullmatch("shop-[0-9a-f]{6}", clone)


def test_a_home_that_is_a_repository_swallows_nothing(add, git, home, mount):
    git("init", home)
    chats = [add(home), add(home / "notes"), add(home / "notes/2026"), add(home / ".config")]
    assert workspaces(mount(), *chats) == ["home", "notes", "2026", "config"]


def test_a_folder_that_becomes_a_repository_gains_its_subfolders(add, git, mount, tmp_path):
    first = add(tmp_path / "fresh")
    mounted = mount()
    git("init", tmp_path / "fresh")
    second = add(tmp_path / "fresh/src")
    wait_for(lambda: second in ids(mounted))
    assert workspaces(mounted, first, second) == ["fresh"] * 2


def test_sessions_outlast_their_folder(add, git, shop, mount, tmp_path):
    git("-C", shop, "worktree", "add", tmp_path / "fix")
    chat = add(tmp_path / "fix")
    mounted = mount()
    shutil.rmtree(tmp_path / "fix")
    later = add(shop / "never/made")
    wait_for(lambda: later in ids(mounted))
    assert workspaces(mounted, chat, later) == ["shop"] * 2
    assert workspaces(mount(), chat) == ["fix"]


def test_a_session_started_inside_the_mount_is_served(add, mount):
    add()
    mounted = mount()
    chat = add(mounted / "workspaces/shop")
    wait_for(lambda: "Hello" in transcript(mounted, chat))


def test_odd_titles_directories_and_ids_give_usable_names(add, mount):
    odd = ["..", "-rf", ".hidden", "a/../b", "one\ntwo", "税" * 300, "🧾", " ", "same", "same"]
    for number, text in enumerate(odd):
        add(title=text)
        add(f"/srv/{number}/{text}")
        add(id=text * (number + 1))
    mounted = mount()
    names = [
        *listed_sessions(mounted / "workspaces/shop"),
        *os.listdir(mounted / "workspaces"),
        *ids(mounted),
    ]
    assert len(set(names)) == len(names) == 6 * len(odd) + 1
    for name in names:
        assert name[0] not in ".-" and name.isprintable() and len(name.encode()) <= 255
    assert all("Hello" in transcript(mounted, link) for link in ids(mounted))


def test_names_use_the_local_date_and_keep_any_script(add, mount):
    chat = add("/home/dev/経理", "消費税の計算: Café")
    session = mount(TZ="NZST-13").session(chat)
    assert session.parent.name == "経理"
    assert re.fullmatch("2026-03-02_消費税の計算-café_opencode-[0-9a-f]{6}", session.name)


def test_a_retitled_session_keeps_its_suffix_and_its_old_name_opens(add, store, mount):
    chat = add(title="Draft")
    mounted = mount()
    old = mounted.session(chat)
    inode = (old / "transcript.md").stat().st_ino
    assert listed_sessions(old.parent) == [old.name]
    store.execute("UPDATE session_v2 SET title = 'Final'")
    new = old.with_name(old.name.replace("draft", "final"))
    wait_for(lambda: listed_sessions(old.parent) == [new.name])
    wait_for(lambda: facts(mounted, chat)["title"] == "Final")
    assert mounted.session(chat) == new
    assert (old / "transcript.md").stat().st_ino == (new / "transcript.md").stat().st_ino == inode
    assert (mount() / old.relative_to(mounted.root) / "transcript.md").read_text()


def test_sessions_whose_short_hashes_agree_are_both_served(add, mount):
    first = add(id="ses_235")
    mounted = mount()
    name = mounted.session(first).name
    second = add(id="ses_2290")
    wait_for(lambda: second in ids(mounted))
    assert mounted.session(first).name == name
    assert mounted.session(second).name[:-10] == name
    assert [facts(mounted, chat)["id"] for chat in (first, second)] == [first, second]


def test_a_very_deep_family_is_reachable_by_ordinary_paths(add, mount):
    child = Chat("税" * 100)
    for _ in range(79):
        child = Chat("税" * 100, children=[child])
    add(children=[child])
    mounted = mount()
    result = mounted.run("find $PWD/workspaces -name session.json -exec cat {} +")
    assert (result.stderr, result.stdout.count('"id"')) == ("", 81)
    assert all(facts(mounted, link)["id"] == link for link in ids(mounted))


def test_sessions_with_a_missing_or_circular_parent_are_all_listed(add, store, mount):
    parents = {"own": "own", "hen": "egg", "egg": "hen", "orphan": "gone"}
    for chat, parent in parents.items():
        add(id=chat)
        store.execute("UPDATE session_v2 SET parent_id = ? WHERE id = ?", parent, chat)
    mounted = mount()
    found = {file.parent for file in (mounted / "workspaces").rglob("transcript.md")}
    assert found == {mounted.session(chat) for chat in parents} and len(found) == 4
