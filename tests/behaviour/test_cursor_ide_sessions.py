"""Which chats of the Cursor editor are listed, where, and how changes to them are noticed."""

import json
import shutil
from pathlib import Path

import pytest

from builders.cursor_ide import TABS_KEY, CursorBuilder, CursorTabsBuilder
from builders.cursor_rows import at, prompt, reply
from builders.history import Chat, Say, Turn
from mounting import wait_for


def listed(mounted, member):
    sessions = mounted.sessions()
    by_id = {session["id"]: session[member] for session in sessions}
    assert len(by_id) == len(sessions)
    return by_id


def transcript(mounted, chat_id="c"):
    return (mounted.session(chat_id) / "transcript.md").read_text()


def with_one_chat(builder):
    builder.add(Chat("title", [Turn("question", [Say("answer")])], id="c"))
    builder.close()
    return builder


@pytest.mark.parametrize("below", [".config", "Library/Application Support", "AppData/Roaming"])
def test_the_layout_of_each_system_is_found(home, mount, below):
    with_one_chat(CursorBuilder(home, f"{below}/Cursor/User"))
    assert listed(mount(), "agent") == {"c": "cursor"}


def test_xdg_config_home_moves_the_store(home, mount):
    with_one_chat(CursorBuilder(home, "elsewhere/Cursor/User"))
    mounted = mount(HOME=str(home), XDG_CONFIG_HOME=str(home / "elsewhere"))
    assert listed(mounted, "title") == {"c": "title"}


@pytest.mark.parametrize("below", ["..", "", "globalStorage", "globalStorage/state.vscdb"])
def test_a_source_may_be_any_level_of_the_store(home, mount, below):
    user = with_one_chat(CursorTabsBuilder(home)).user
    assert listed(mount("--source", user / below), "directory") == {"c": "/home/dev/shop"}


@pytest.mark.parametrize("generation, holder", [(CursorBuilder, "*"), (CursorTabsBuilder, "*/*")])
def test_a_source_may_be_a_database_of_any_name(home, mount, tmp_path, generation, holder):
    [database] = with_one_chat(generation(home)).user.glob(f"{holder}/state.vscdb")
    assert "answer" in transcript(mount("--source", shutil.copy(database, tmp_path / "saved #1")))


def test_each_way_of_finding_a_workspace_gives_way_to_the_one_before(cursor, mount):
    def folder(name):
        return {"folder": f"file:///{name}"}

    def heads(names, **members):
        return {"allComposers": [{"composerId": name, **members} for name in names]}

    for name in "123456":
        own = {"workspaceIdentifier": {"uri": {"fsPath": "/own"}}} if name <= "2" else {}
        cursor.put_chat(name, prompt("q", workspaceUris=["file:///bubble"]), **own)
    cursor.put_workspace("table", folder("table"), {})
    cursor.put_entry("1", "table", {})
    cursor.put_entry("2", "empty-window", {})
    cursor.put_workspace("global", folder("global"), {})
    in_global = heads("123", workspaceIdentifier={"id": "global"})
    cursor.put("composer.composerHeaders", in_global, "ItemTable")
    cursor.put_workspace("list", folder("list"), {"composer.composerData": heads("1234")})
    opened = {"selectedComposerIds": list("12345"), "lastFocusedComposerIds": ["focused"]}
    pane = {"workbench.panel.aichat.view.pane": {"collapsed": False}}
    items = {"composer.composerData": opened, "workbench.panel.composerChatViewPane.x": pane}
    cursor.put_workspace("a-open", folder("open"), items)
    for name in ["focused", "pane", "nowhere"]:
        cursor.put_chat(name, prompt("q"))
    cursor.put_chat("project", prompt("q", workspaceProjectDir="/project"))
    assert listed(mount(), "directory") == {
        **dict(zip("123456", ["/table", "/own", "/global", "/list", "/open", "/bubble"])),
        "focused": "/open",
        "pane": "/open",
        "project": "/project",
        "nowhere": None,
    }


def test_a_slug_in_a_bubble_or_of_a_transcript_leads_to_a_known_folder(cursor, mount, home):
    cursor.put_chat("known", workspaceIdentifier={"uri": {"path": "/srv/my_shop"}})
    cursor.put_chat("c", prompt("q", workspaceProjectDir="/home/a/.cursor/projects/srv-my-shop"))
    cursor.put_chat("logged", prompt("from the database"))
    log = home / ".cursor/projects/srv-my-shop/agent-transcripts/logged.txt"
    log.parent.mkdir(parents=True)
    log.write_text("user:\nfrom the log\n")
    mounted = mount()
    assert listed(mounted, "directory") == dict.fromkeys(["known", "c", "logged"], "/srv/my_shop")
    assert "from the database" in transcript(mounted, "logged")


def test_folders_are_read_in_every_spelling(cursor, mount):
    encoded = json.dumps({"hostName": "Box"}).encode().hex()
    spellings = {
        "file:///home/a/c++%20%E5%BA%97": (None, "/home/a/c++ 店"),
        "file:///c%3A/Users/a/shop": (None, "c:/Users/a/shop"),
        "file://server/share/shop": ("server", "/share/shop"),
        "vscode-remote://wsl%2Bubuntu/home/a/shop": ("wsl+ubuntu", "/home/a/shop"),
        "vscode-remote://ssh-remote%2Bbox/home/a/shop": ("box", "/home/a/shop"),
        f"vscode-remote://ssh-remote%2B{encoded}/srv": ("box", "/srv"),
    }
    expected = {}
    for number, (uri, place) in enumerate(spellings.items()):
        cursor.put_workspace(f"w{number}", {"folder": uri}, {})
        cursor.put_chat(f"c{number}", workspaceIdentifier={"id": f"w{number}"})
        expected[f"c{number}"] = place
    cursor.put_workspace("multi", {"workspace": "file:///a/both.code-workspace"}, {})
    cursor.put_chat("multi", workspaceIdentifier={"id": "multi"})
    cursor.put_chat("windows", workspaceIdentifier={"uri": {"fsPath": "C:\\Users\\a\\shop"}})
    remote = {"scheme": "vscode-remote", "authority": "wsl+Ubuntu", "path": "/home/a/shop"}
    cursor.put_chat("object", workspaceIdentifier={"uri": remote})
    expected |= {"multi": (None, "/a/both.code-workspace"), "windows": expected["c1"]}
    expected["object"] = expected["c3"]
    sessions = mount().sessions()
    assert {each["id"]: (each["host"], each["directory"]) for each in sessions} == expected


def test_drafts_are_sessions_but_the_placeholder_and_leftovers_are_not(cursor, mount):
    cursor.put_chat("draft", text="unsent")
    cursor.put_chat("empty-state-draft")
    whole = {"name": "n", "createdAt": at(0), "lastUpdatedAt": at(1)}
    whole["workspaceIdentifier"] = {"uri": {"path": "/shop"}}
    for name in ["null", "head-only"]:
        cursor.put_entry(name, "w", whole)
    cursor.put("composerData:null", None)
    cursor.put("bubbleId:null:b", None)
    mounted = mount()
    assert list(listed(mounted, "id")) == ["draft"]
    assert mounted.messages("draft") == []
    assert mounted.status()["problems"] == []


def test_an_id_with_a_colon_is_one_session(cursor, mount):
    cursor.put_chat("task:1", prompt("q"))
    assert listed(mount(), "title") == {"task:1": "q"}


def test_names_times_and_states_come_from_whatever_has_them(cursor, mount):
    cursor.put_chat("nameless", prompt("Why is\nit slow?", 7), reply("a", 9), createdAt=None)
    cursor.put_chat("archived", prompt("q"))
    cursor.put_entry("archived", "w", {"name": "From the table"}, archived=True)
    cursor.put_chat("stopped", prompt("q"), name="Stopped", status="aborted", lastUpdatedAt=at(1))
    mounted = mount()
    assert listed(mounted, "title") == {
        "nameless": "Why is it slow?",
        "archived": "From the table",
        "stopped": "Stopped",
    }
    assert listed(mounted, "state") == dict(nameless="idle", archived="archived", stopped="idle")
    assert listed(mounted, "created")["nameless"].startswith("2026-03-01T12:00:07")
    assert listed(mounted, "updated")["nameless"].startswith("2026-03-01T12:00:09")


def test_a_complete_head_is_listed_without_reading_the_chat(cursor, mount):
    cursor.add(Chat("title", [Turn("question", [Say("answer")])], id="c"))
    cursor.put("composerData:c", "{torn")
    mounted = mount()
    assert listed(mounted, "title") == {"c": "title"}
    assert mounted.status()["problems"] == []
    assert "answer" in transcript(mounted)
    assert mounted.status()["problems"]


def test_a_sub_agent_belongs_to_the_original_and_not_to_its_fork(cursor, mount):
    cursor.put_chat("a-fork", subagentComposerIds=["listed", "told"], createdAt=at(9))
    cursor.put_chat("original", subagentComposerIds=["listed"], subComposerIds=["variant"])
    cursor.put_chat("told", subagentInfo={"parentComposerId": "original"})
    for name in ["listed", "variant"]:
        cursor.put_chat(name)
    children = {name: "original" for name in ["listed", "told", "variant"]}
    assert listed(mount(), "parent") == {"a-fork": None, "original": None, **children}


def test_a_damaged_workspace_is_named_and_the_rest_is_served(cursor, mount):
    cursor.put_chat("c", prompt("q"))
    (cursor.put_workspace("broken", None, {}) / "state.vscdb").write_bytes(b"no database" * 99)
    cursor.put_workspace("torn", None, {TABS_KEY: "{torn"})
    mounted = mount()
    assert list(listed(mounted, "id")) == ["c"]
    broken, torn = sorted(mounted.status()["problems"])
    assert "broken/state.vscdb" in broken and "torn/state.vscdb" in torn


def test_tabs_are_served_beside_a_damaged_global_database(home, mount):
    with_one_chat(CursorTabsBuilder(home)).path.write_bytes(b"no database" * 99)
    mounted = mount()
    assert "answer" in transcript(mounted)
    assert "not a database" in mounted.status()["problems"][0]


def test_workspace_databases_are_followed_but_not_kept_open(cursor, mount):
    cursor.put_chat("c", prompt("q"))
    mounted = mount()
    tabs = {"tabs": [{"tabId": "tab", "bubbles": [{"type": "user", "text": "old"}]}]}
    items = {TABS_KEY: tabs, "composer.composerData": {"selectedComposerIds": ["c"]}}
    storage = cursor.put_workspace("new", {"folder": "file:///new"}, items)
    wait_for(lambda: listed(mounted, "directory") == {"c": "/new", "tab": "/new"})
    assert "old" in transcript(mounted, "tab")
    descriptors = Path(f"/proc/{mounted.process.pid}/fd")
    wait_for(lambda: all(fd.readlink().parent != storage for fd in descriptors.iterdir()))
    storage.rename(cursor.user / "moved away")
    wait_for(lambda: listed(mounted, "directory") == {"c": None})


def test_each_kind_of_write_is_noticed(cursor, mount):
    cursor.put_chat("c", prompt("q"), reply("first"), name="before")
    cursor.put_chat("doomed", prompt("q"))
    mounted = mount()
    assert "first" in transcript(mounted)

    cursor.put("bubbleId:c:b1", reply("replaced"))
    wait_for(lambda: "replaced" in transcript(mounted))
    cursor.run("UPDATE cursorDiskKV SET value = replace(value, 'replaced', 'in place')")
    wait_for(lambda: "in place" in transcript(mounted))
    both = "replace(replace(value, 'before', 'after'), 'in place', 'again')"
    cursor.run(f"UPDATE cursorDiskKV SET value = {both}")
    wait_for(lambda: listed(mounted, "title")["c"] == "after" and "again" in transcript(mounted))
    cursor.run("DELETE FROM cursorDiskKV WHERE key LIKE '%doomed%'")
    wait_for(lambda: list(listed(mounted, "id")) == ["c"])
    cursor.run("VACUUM")
    cursor.put("bubbleId:c:b1", reply("renumbered"))
    wait_for(lambda: "renumbered" in transcript(mounted))
    cursor.put_entry("c", "w", {"name": "renamed"})
    wait_for(lambda: listed(mounted, "title") == {"c": "renamed"})
