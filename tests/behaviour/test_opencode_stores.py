"""Which of OpenCode's sessions are listed, from which store, and in which workspace."""

import json
import os
import shutil

import pytest

from builders.history import DEFAULT_TIME, Chat, Say, Turn
from builders.opencode import (
    CREDENTIAL,
    DATA,
    OpenCode1,
    OpenCode2,
    OpenCodeEarly1,
    OpenCodePreview,
    OpenCodeTree,
    project_id,
)
from mounting import wait_for

HOUR = 3_600_000
IMPORT_TIME = DEFAULT_TIME + HOUR
DATABASES = [OpenCode1, OpenCode2, OpenCodeEarly1, OpenCodePreview]


def chat(prompt, **more):
    return Chat(prompt, [Turn(prompt, [Say("Done.")])], **more)


def listed(mounted, field="title"):
    return sorted(session[field] for session in mounted.sessions())


def prompts(mounted, session):
    return [each["parts"][0]["text"] for each in mounted.messages(session)[::2]]


@pytest.mark.parametrize("layout", DATABASES)
def test_every_layout_is_read_and_no_credential_shows(layout, home, mount):
    session = layout(home).add(chat("hello"))
    mounted = mount()
    assert prompts(mounted, session) == ["hello"]
    assert mounted.run(f"grep -r {CREDENTIAL} .").returncode == 1
    assert mounted.status()["problems"] == []


def test_an_unreadable_event_table_does_not_matter(home, mount):
    store = OpenCode1(home)
    session = store.add(chat("hello"))
    query = "SELECT rootpage FROM sqlite_schema WHERE tbl_name IN ('event', 'credential')"
    pages = [page for (page,) in store.execute(query)]
    [(page_size,)] = store.execute("PRAGMA page_size")
    store.close()
    with store.path.open("r+b") as file:
        for page in pages:
            os.pwrite(file.fileno(), b"\xff" * page_size, (page - 1) * page_size)
    mounted = mount()
    assert prompts(mounted, session) == ["hello"]
    assert mounted.status()["problems"] == []


@pytest.mark.parametrize("layout", [OpenCode1, OpenCode2, OpenCodeTree])
def test_an_unnamed_session_takes_its_first_prompt(layout, home, mount):
    layout(home).add(Chat(None, [Turn("Fix the\nlogin"), Turn("Later")]))
    assert listed(mount()) == ["Fix the login"]


def test_channel_databases_are_read_with_each_session_once(home, mount):
    OpenCode1(home).add(chat("shared", id="ses_both"))
    OpenCodePreview(home, "opencode-next.db").add(chat("next"))
    stable = OpenCode1(home, "opencode-stable.db")
    stable.add(chat("stable"))
    stable.add(longer := chat("shared", id="ses_both"))
    stable.append(longer, Turn("more"))
    mounted = mount()
    assert listed(mounted) == ["next", "shared", "stable"]
    assert prompts(mounted, "ses_both") == ["shared", "more"]


@pytest.mark.parametrize("chosen", ["relative", "absolute"])
def test_the_clients_variables_say_where_to_look(chosen, tmp_path, home, mount):
    other = tmp_path / "other"
    path = {"relative": "mine/history.sqlite", "absolute": str(tmp_path / "anywhere")}[chosen]
    OpenCode2(home).add(chat("default"))
    OpenCode2(other).add(chat("moved"))
    OpenCode2(other, path).add(chat("chosen", created=IMPORT_TIME))
    variables = {"XDG_DATA_HOME": str(other / ".local/share"), "OPENCODE_DB": path}
    assert listed(mount(HOME=str(home), **variables)) == ["chosen", "moved"]
    assert listed(mount("--home", home, **variables)) == ["default"]


def test_a_database_is_recognised_under_any_name(tmp_path, home, mount):
    OpenCode1(home, tmp_path / "copy.bak").add(chat("hello"))
    mounted = mount("--source", tmp_path / "copy.bak")
    assert listed(mounted) == ["hello"]


def test_a_session_row_past_the_limit_costs_only_itself(home, mount):
    store = OpenCode2(home)
    for title in "first", "x" * 34_000_000, "last":
        store.add(Chat(title))
    mounted = mount()
    assert listed(mounted) == ["first", "last"]
    assert "larger than" in mounted.status()["problems"][0]


class Imported:
    """One session in a version 1 database that version 2 has opened."""

    def __init__(self, home):
        self.old = OpenCode1(home)
        self.id = self.old.add(chat("hello"))
        self.old.execute("DROP TABLE session_message")
        self.old.execute("DELETE FROM event")
        self.new = OpenCode2(home)
        self.new.add(chat("hello", id=self.id))
        self.new.execute(
            "INSERT INTO kv VALUES ('migration.v1-v2', ?, ?, ?)",
            '{"phase":"completed"}',
            IMPORT_TIME,
            IMPORT_TIME,
        )

    def go_on(self, side, prompt):
        side.clocks[self.id] = IMPORT_TIME + HOUR
        side.append(Chat(None, id=self.id), Turn(prompt, [Say("Done.")]))

    def delete_in_version_2(self):
        self.new.execute("DELETE FROM session_v2 WHERE id = ?", self.id)
        self.new.execute("DELETE FROM event_sequence WHERE aggregate_id = ?", self.id)


@pytest.fixture
def imported(home):
    return Imported(home)


def test_live_sessions_of_both_versions_are_listed_once(imported, mount):
    imported.old.add(chat("only in 1", created=IMPORT_TIME + HOUR))
    imported.new.add(chat("only in 2", created=IMPORT_TIME + HOUR))
    mounted = mount()
    assert listed(mounted) == ["hello", "only in 1", "only in 2"]
    assert mounted.status()["problems"] == []


@pytest.mark.parametrize("side", ["old", "new"])
def test_the_side_that_went_on_is_served(side, imported, mount):
    mounted = mount()
    assert prompts(mounted, imported.id) == ["hello"]
    imported.go_on(getattr(imported, side), "more")
    wait_for(lambda: prompts(mounted, imported.id) == ["hello", "more"])
    assert listed(mounted) == ["hello"]
    assert mounted.status()["problems"] == []


def test_status_says_when_both_sides_went_on(imported, mount):
    imported.go_on(imported.old, "in 1")
    imported.go_on(imported.new, "in 2")
    mounted = mount()
    assert prompts(mounted, imported.id) == ["hello", "in 2"]
    [problem] = mounted.status()["problems"]
    assert imported.id in problem and "both OpenCode 1 and 2" in problem


@pytest.mark.parametrize("went_on_in_1", [False, True])
def test_a_session_deleted_in_version_2_stays_deleted(went_on_in_1, imported, mount):
    if went_on_in_1:
        imported.go_on(imported.old, "more")
    mounted = mount()
    assert listed(mounted) == ["hello"]
    imported.delete_in_version_2()
    wait_for(lambda: listed(mounted) == [])
    assert mounted.status()["problems"] == []


def test_a_session_that_may_have_missed_the_import_is_named_in_status(imported, mount):
    imported.old.add(chat("left behind"))
    mounted = mount()
    assert listed(mounted) == ["hello"]
    assert "did not import" in mounted.status()["problems"][0]


def test_an_unfinished_import_hides_nothing(imported, mount):
    imported.old.add(chat("not yet"))
    imported.new.execute("UPDATE kv SET value = ?", '{"phase":"sessions"}')
    assert listed(mount()) == ["hello", "not yet"]


def workspaces(mounted):
    """The sessions' titles, grouped."""
    groups = {}
    for session in mounted.sessions():
        groups.setdefault(session["workspace"], []).append(session["title"])
    return sorted(map(sorted, groups.values()))


def add_to_project(store, project, directories):
    for directory in directories:
        store.add(Chat(directory, directory=directory))
        update = f"UPDATE {store.session_table} SET project_id = ? WHERE directory = ?"
        store.execute(update, project_id(project), directory)
    store.execute("DELETE FROM project WHERE id <> ?", project_id(project))


@pytest.mark.parametrize("layout", [OpenCode1, OpenCode2, OpenCodeEarly1])
def test_worktrees_and_subfolders_join_their_checkout(layout, home, mount):
    store = layout(home)
    directories = ["/gone/shop", "/gone/shop/src", "/gone/tree", "/gone/tree/src"]
    add_to_project(store, "/gone/shop", directories)
    store.execute("UPDATE project SET sandboxes = ?", '["/gone/tree"]')
    if store.directory_table:
        insert = f"INSERT INTO {store.directory_table} VALUES (?, '/gone/tree', 'git', 0)"
        store.execute(insert, project_id("/gone/shop"))
    assert workspaces(mount()) == [directories]


@pytest.mark.parametrize("layout", [OpenCode1, OpenCode2])
def test_clones_of_one_project_stay_apart(layout, home, mount):
    store = layout(home)
    add_to_project(store, "/a/shop", ["/a/shop", "/b/shop", "/b/shop/src", "/c/shop"])
    store.execute("UPDATE project SET sandboxes = ?", '["/b/shop", "/c/shop"]')
    insert = f"INSERT INTO {store.directory_table} VALUES (?, '/b/shop', NULL, 0)"
    store.execute(insert, project_id("/a/shop"))
    assert workspaces(mount()) == [["/a/shop"], ["/b/shop", "/b/shop/src"], ["/c/shop"]]


def test_the_project_of_everything_outside_git_is_no_workspace(home, mount):
    store = OpenCode1(home)
    add_to_project(store, "/", ["/", "/notes", "/notes/old"])
    store.execute("UPDATE project SET vcs = NULL")
    assert workspaces(mount()) == [["/"], ["/notes"], ["/notes/old"]]


def test_two_projects_in_one_directory_are_one_workspace(home, mount):
    store = OpenCode2(home)
    store.add(Chat("first", directory="/gone/shop"))
    store.add(Chat("second", directory="/gone/other"))
    store.execute("UPDATE session_v2 SET directory = '/gone/shop'")
    store.execute("UPDATE project SET worktree = '/gone/shop'")
    assert workspaces(mount()) == [["first", "second"]]


def test_forks_and_archived_sessions_say_so(home, mount):
    store = OpenCode2(home)
    source, fork = store.add(chat("source")), store.add(chat("fork"))
    mounted = mount()
    store.execute("UPDATE session_v2 SET fork_session_id = ? WHERE id = ?", source, fork)
    store.execute("UPDATE session_v2 SET time_archived = 1 WHERE id = ?", source)
    wait_for(lambda: listed(mounted, "state") == ["archived", "idle"])
    links = {each["id"]: (each["forked_from"], each["parent"]) for each in mounted.sessions()}
    assert links == {source: (None, None), fork: (source, None)}
    about = json.loads((mounted.session(fork) / "session.json").read_bytes())
    assert f"opencode --session {fork}" in about["resume"]


def test_the_tree_gives_way_to_a_database(home, mount):
    OpenCodeTree(home).add(chat("in the tree"))
    mounted = mount()
    assert listed(mounted) == ["in the tree"]
    OpenCode1(home).add(chat("in the database"))
    wait_for(lambda: listed(mounted) == ["in the database"])
    assert listed(mount()) == ["in the database"]
    assert listed(mount("--source", home / DATA / "storage")) == ["in the tree"]


def test_worktrees_join_their_checkout_in_the_tree(home, mount):
    tree = OpenCodeTree(home)
    tree.add(Chat("main", directory="/gone/shop"))
    tree.add(Chat("linked", directory="/gone/tree"))
    project = {"worktree": "/gone/shop", "vcs": "git", "sandboxes": ["/gone/tree"]}
    tree.write(f"project/{project_id('/gone/tree')}", project)
    assert workspaces(mount()) == [["linked", "main"]]


def test_a_damaged_session_file_is_named_and_its_messages_are_served(home, mount):
    tree = OpenCodeTree(home)
    session = tree.add(chat("hello"))
    next(tree.path.glob("session/*/*.json")).write_text('{"id":')
    mounted = mount()
    assert prompts(mounted, session) == ["hello"]
    assert session in mounted.status()["problems"][0]


@pytest.mark.parametrize("linked", ["part/*/*.json", "part/*", "part", "message/*"])
def test_symlinks_in_the_tree_are_not_followed(linked, tmp_path, home, mount):
    tree = OpenCodeTree(home)
    session = tree.add(Chat("title", [Turn("outside the store")]))
    [inside] = tree.path.glob(linked)
    inside.symlink_to(shutil.move(inside, tmp_path / "outside"))
    mounted = mount()
    assert mounted.run("grep -r 'outside the store' .").stdout == ""
    assert session in " ".join(mounted.status()["problems"])
