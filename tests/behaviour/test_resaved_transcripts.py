"""Claude Code's and Gemini CLI's files read the same after Windows, an editor or a crash."""

import json
import shutil

import pytest

from builders.claude import ClaudeBuilder
from builders.formats import BUILDERS
from builders.gemini import GeminiBuilder
from builders.history import Call, Chat, File, Say, Think, Turn
from expected import dialogue

BOM = b"\xef\xbb\xbf"


def each_record(data, **style):
    """Writes every record again in another style."""
    if data.startswith(b"{\n"):
        return json.dumps(json.loads(data), indent="\t", **style).encode()
    return b"".join(json.dumps(json.loads(x), **style).encode() + b"\n" for x in data.splitlines())


DAMAGE = {"torn": b'{"type":"user","id":"to\n', "glued": b'{"id":"to', "nul": b"\0" * 5000}
RESAVINGS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: BOM + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n  \n"),
    "no final newline": lambda data: data.rstrip(),
    "escapes": lambda data: each_record(data).replace(b"<", b"\\u003c").replace(b"/", b"\\/"),
    "sorted keys": lambda data: each_record(data, sort_keys=True, ensure_ascii=False),
}


@pytest.fixture(params=["claude", "gemini", "gemini document"])
def log(request, home):
    builder = (ClaudeBuilder if request.param == "claude" else GeminiBuilder)(home)
    reply = [Think("hm"), Call("shell", "ls /", "bin", 2), Call("read", "a", "é"), Say("はい 🛒")]
    turn = Turn("Où <est> ça?", reply, [File("a.png", "image/png", b"\xff\xff\xff")])
    log = builder.logs[builder.add(Chat("在庫", [turn], "/src/café"))]
    if request.param == "claude":
        log.user("<local-command-stdout>injected</local-command-stdout>")
    else:
        log.message("user", "<session_context>injected</session_context>")
    log.flush()
    if request.param == "gemini document":
        log.path.unlink()
        log.path = log.path.with_suffix(".json")
        document = log.header | {"messages": list(log.messages.values()), "summary": "在庫"}
        log.path.write_text(json.dumps(document, indent=2, ensure_ascii=False))
    return log


def everything(mounted, log):
    [session] = mounted.sessions()
    del session["path"]
    files = [path.read_bytes() for path in (mounted.session(log.id) / "attachments").iterdir()]
    return session, mounted.messages(log.id), files, mounted.status()["problems"]


@pytest.mark.parametrize("resaving", RESAVINGS)
def test_a_resaved_file_reads_the_same(mount, log, resaving):
    original = everything(mount("--source", log.path), log)
    log.path.write_bytes(RESAVINGS[resaving](log.path.read_bytes()))
    assert everything(mount("--source", log.path), log) == original


def test_a_file_is_recognised_whatever_its_name(mount, log, tmp_path):
    copy = shutil.copy(log.path, tmp_path / "saved.txt")
    mounted = mount("--source", copy)
    assert len(mounted.status()["stores"]) == 1
    assert mounted.messages(log.id) == mount().messages(log.id)


@pytest.mark.parametrize("name", ["claude", "gemini"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_every_whole_record_after_damage_is_read(mount, home, name, damage):
    builder = BUILDERS[name](home)
    chat = Chat(None, [Turn("before", [Say("one")])])
    with builder.logs[builder.add(chat)].path.open("ab") as file:
        file.write(damage)
    builder.append(chat, Turn("half \ud83d \0 emoji", [Say("two")]))
    spoken = [text for _, text in dialogue(mount(), chat.id)]
    assert spoken == ["before", "one", "half \ufffd \ufffd emoji", "two"]


def test_the_files_of_other_agents_are_not_claimed(mount, builder):
    builder.add(Chat("title", [Turn("first", [Say("one")])]))
    builder.close()
    stores = [store["path"] for store in mount().status()["stores"]]
    files = sorted(builder.home.rglob("*.jsonl"), key=lambda file: len(file.parts))[-1:]
    arguments = [word for source in [*stores, *files] for word in ("--source", source)]
    claimed = mount(*arguments).status()["stores"]
    assert {store["agent"] for store in claimed} == {builder.agent}
