"""search/: what a query finds, its files, and what it says of what it could not read."""

import errno
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from builders.claude import ClaudeBuilder
from builders.history import DEFAULT_TIME, Call, Chat, File, Say, Think, Turn
from editing import do, plan, snapshot
from mounting import wait_for
from searching import excerpts, hits_in, lines_of, paged_hits, pages, saying, wait_for_filter

DAY = 86_400_000


def numbered(word, count):
    return "\n".join(f"{word} {number}" for number in range(count))


def error_of(path):
    with pytest.raises(OSError) as raised:
        path.read_bytes()
    return errno.errorcode[raised.value.errno]


def test_a_query_is_a_literal_in_any_script_case_or_composition(store, mount):
    found_by = {
        "冪等にする": ["冪等", "冪"],
        "un éclair": ["ÉCLAIR", "e\u0301clair"],
        "CAFE\u0301": ["café"],
        "Straße": ["STRASSE"],
        "İSTANBUL": ["istanbul"],
        "cur->next[i] = 0": ["cur->next[i]", "["],
        'cd "C:\\temp"': ['"C:\\temp"'],
        "100% sure": ["100%", "100%25"],
        "see .env or .git": [".env", "%2Egit"],
        "in src/main.c": ["src%2Fmain.c", "%2f"],
        "c++ +tools": ["c++", "%2Btools"],
    }
    store.add(saying(*found_by))
    mounted = mount()
    for line, names in found_by.items():
        for name in names:
            assert excerpts(mounted / "search" / name) == [line], name
    assert excerpts(mounted / "search/cur.*next") == []


def test_tools_and_reasoning_are_searched_on_request_whatever_the_preset(store, mount):
    reply = [Think("pin thought"), Call("shell", "pin command", "pin output"), Say("pin reply")]
    store.add(Chat("A", [Turn("pin prompt", reply)]))
    search = mount("-o", "content=none") / "search"
    assert excerpts(search / "pin") == ["pin prompt", "pin reply"]
    assert "tools not included" in lines_of(search / "pin/results.txt")[-1]
    assert len(excerpts(search / "+tools/pin")) == 5
    assert "tools included" in lines_of(search / "+tools/pin/results.txt")[-1]


def test_keys_signatures_base64_and_headings_never_match(builder, mount):
    reply = [Think("hm")] * ("reasoning" not in builder.lacks)
    reply += [Call("shell", "ls", "x")] * ("tools" not in builder.lacks) + [Say("ok")]
    files = [File("a.png", "image/png", b"\x89PNG\r\n\x1a\n" * 9)] * ("files" not in builder.lacks)
    builder.add(Chat("A", [Turn("hi", reply, files)]))
    search = mount() / "search/+tools"
    assert excerpts(search / "ok") == ["ok"]
    for name in ["c2lnbmF0dXJl", "iVBORw", '"type"', "command:", "Assistant", "Input:"]:
        assert excerpts(search / name) == [], name


def test_a_scope_takes_in_what_is_below_it_and_nothing_beside(store, mount, tmp_path):
    shop = tmp_path / "shop"
    (shop / ".git/worktrees/fix").mkdir(parents=True)
    (shop / ".git/worktrees/fix/commondir").write_text("../..\n")
    (shop / "src").mkdir()
    (tmp_path / "fix").mkdir()
    (tmp_path / "fix/.git").write_text(f"gitdir: {shop}/.git/worktrees/fix\n")
    claude = ClaudeBuilder(store.home)
    child = saying("pin child", directory=str(shop))
    parent = claude.add(saying("pin parent", directory=str(shop), children=[child]))
    for place in ["shop/src", "fix", "shop-old"]:
        claude.add(saying(f"pin {place}", directory=str(tmp_path / place)))
    mounted = mount()

    def found(scope):
        return sorted(excerpt[4:] for excerpt in excerpts(scope / "search/pin"))

    assert found(mounted.session(child.id)) == ["child"]
    assert found(mounted.session(parent)) == ["child", "parent"]
    assert found(mounted / "workspaces/shop") == ["child", "fix", "parent", "shop/src"]
    assert len(found(mounted.root)) == 5


def test_modifiers_combine_in_any_order(store, mount):
    for day, words in enumerate([["red", "green"], ["green", "red", "blue"], ["red"]]):
        replies = [f"{word} {day + 1}" for word in words]
        store.add(saying(*replies, created=DEFAULT_TIME + day * DAY))
    search = mount() / "search"
    assert excerpts(search / "red") == ["red 3", "red 2", "red 1"]
    assert excerpts(search / "+words/red green") == ["green 2", "red 2", "red 1", "green 1"]
    assert excerpts(search / "+until=2026-03-02/+since=2026-03-02/red") == ["red 2"]
    for names in ["+words/+until=2026-03-01", "+until=2026-03-01/+tools/+words"]:
        assert excerpts(search / names / "green red") == ["red 1", "green 1"]


def test_a_date_is_a_local_day(store, mount):
    store.add(saying("pin"))  # at noon UTC, which is the next day in Auckland
    search = mount(TZ="Pacific/Auckland") / "search"
    assert excerpts(search / "+since=2026-03-02/pin") == ["pin"]
    assert excerpts(search / "+until=2026-03-01/pin") == []


def test_a_bad_name_is_an_error_and_not_a_query(store, mount):
    store.add(saying("+tool"))
    mounted = mount()
    for name in ["+tool", "+since=yesterday", "+until=2026-02-30", "a\nb", "\udcff", "+words/ "]:
        assert error_of(mounted / "search" / name / "results.txt") == "EINVAL", name
    assert error_of(mounted / "search" / ("x" * 256) / "results.txt") == "ENAMETOOLONG"
    assert mounted.status()["scans"] == 0
    assert excerpts(mounted / "search" / ("x" * 255)) == []


def test_a_page_gives_its_hits_as_text_links_and_json(store, mount):
    chat = store.add(Chat('A "pin"', [Turn("one\n  é pin, pin", [Say("PIN")])]))
    mounted = mount()
    session, query = mounted.session(chat), mounted / "search/pin"
    files = ["session.json", "messages/0001-user.md", "messages/0002-assistant.md"]
    hits = [
        f'{session}/{files[0]}:4:17: A "pin"',
        f"{session}/{files[1]}:4:6: é pin, pin",
        f"{session}/{files[2]}:3:1: PIN",
    ]
    assert lines_of(query / "results.txt") == [
        '## A "pin" (OpenCode, /home/dev/shop)',
        *hits,
        "",
        "3 hits on this page; 2 messages searched, 0 skipped; tools not included; no more pages",
    ]
    assert lines_of(query / "all.txt") == hits
    assert lines_of(query / "sessions.txt") == [f'3\t{session}\tA "pin"']
    described = [json.loads(line) for line in lines_of(query / "all.jsonl")]
    assert ["{path}:{line}:{column}: {excerpt}".format(**hit) for hit in described] == hits
    *links, results, status = sorted(query.iterdir())
    assert [link.resolve(strict=True) for link in links] == [session / file for file in files]
    assert (results.name, status.name) == ("results.txt", "status")
    assert {"hits: 3", "next page: none", "skipped: 0"} <= set(lines_of(status))


def test_an_excerpt_is_short_and_shows_the_match(store, mount):
    store.add(saying(*("a" * shift + "税" * 500 + "pin" + "🧾" * 500 for shift in range(4))))
    found = excerpts(mount() / "search/pin")
    assert len(found) == 4
    for excerpt in found:
        assert excerpt.strip("…税🧾") == "pin" and len(excerpt.encode()) < 200


@pytest.mark.skipif(not shutil.which("vim"), reason="vim is not installed")
def test_vim_lands_on_every_hit(store, mount, tmp_path):
    reply = [Call("shell", "echo 税 pin", "x\n\tpin:1:2: y"), Say("é PIN")]
    store.add(Chat('税 "pin"', [Turn("a\n\nb pin", reply)]))
    seen = tmp_path / "seen"
    note = f"cdo call writefile([strpart(getline('.'), col('.') - 1, 3)], '{seen}', 'a')"
    mount().run(f'vim -es -u NONE -i NONE -n -q search/+tools/pin/all.txt -c "{note}" -c qa!')
    assert seen.read_text().split() == ["pin", "pin", "pin", "pin", "PIN"]


@pytest.mark.parametrize("count, sizes", [(100, [100]), (101, [100, 1]), (300, [100] * 3)])
def test_pages_hold_a_hundred_hits_and_name_the_next(store, mount, count, sizes):
    store.add(saying(numbered("pin", count)))
    mounted = mount()
    every = list(pages(mounted / "search/pin"))
    assert [len(hits_in(mounted, page / "results.txt")) for page in every] == sizes
    assert ["next" in os.listdir(page) for page in every] == [True] * (len(sizes) - 1) + [False]
    for page, following in zip(every, every[1:]):
        assert lines_of(page / "results.txt")[-1].endswith(f"next page: {following}")
        assert next(following.glob("001-*")).is_file()
        assert not (mounted / "search/other" / following.name).exists()


@pytest.mark.parametrize("hours_ahead", [-1, 1])
def test_paging_under_a_writer_loses_and_repeats_nothing(builder, mount, hours_ahead):
    created = int(time.time() + hours_ahead * 3600) * 1000
    chats = [
        saying(numbered(f"pin {n}a", 120), numbered(f"pin {n}b", 30), created=created + n)
        for n in range(8)
    ]
    for chat in chats:
        builder.add(chat)
    mounted = mount("-o", "nocache")
    before = excerpts(mounted / "search/PIN")
    seen = []
    for number, page in enumerate(pages(mounted / "search/pin")):
        seen += [line.split(": ")[1] for line in lines_of(page / "results.txt") if line[:1] == "/"]
        if number < 3:
            for chat in chats:
                builder.append(chat, Turn("and", [Say(f"pin new{number} {chat.id}")]))
            wait_for(lambda: len(excerpts(mounted / f"search/new{number}")) == len(chats))
    assert len(before) == 1200 and len(seen) == len(set(seen))
    assert [excerpt for excerpt in seen if "new" not in excerpt] == before
    assert len(paged_hits(mounted, mounted / "search/pin")) == 1200 + 3 * len(chats)


def test_more_hits_than_memory_keeps_need_a_temporary_file(store, mount, tmp_path):
    text = numbered("pin" + "." * 100, 20_000)
    store.add(saying(text))
    spool = tmp_path / "spool"
    mounted = mount(TMPDIR=str(spool))
    assert error_of(mounted / "search/pin/all.txt") == "EIO"
    assert f"cannot keep so many hits in {spool}" in mounted.status()["searches"][0]
    spool.mkdir()
    assert excerpts(mounted / "search/pin") == text.split("\n")
    assert list(spool.iterdir()) == []


@pytest.mark.parametrize("options", ["nocache", "trash_days=7"], ids=["scanned", "filtered"])
def test_bad_and_oversized_records_are_counted_and_named(store, mount, options):
    chat = store.add(saying("pin one", "pin broken", "pin huge", "pin two"))
    change = "UPDATE session_message SET data = {} WHERE data LIKE ? RETURNING id"
    [(broken,)] = store.execute(change.format("'{'"), "%pin broken%")
    [(huge,)] = store.execute(change.format("hex(zeroblob(17000000))"), "%pin huge%")
    mounted = mount("-o", options)
    if options != "nocache":
        wait_for_filter(mounted)
    assert excerpts(mounted / "search/pin") == ["pin one", "pin two"]
    for query in [mounted / "search/pin", mounted / "search/absent"]:
        assert "2 skipped (see status)" in lines_of(query / "results.txt")[-1]
        for line, record in zip(lines_of(query / "status")[-2:], [broken, huge]):
            assert f"by-id/{chat}" in line and record in line


def test_a_corrupt_database_is_a_named_skip(store, mount):
    ClaudeBuilder(store.home).add(saying("pin sound"))
    chat = store.add(saying(*(f"{number} " + "x" * 1000 for number in range(100))))
    store.close()
    data = bytearray(store.path.read_bytes())
    page = data.rindex(b'"50 xxx') // 4096 * 4096
    data[page:page + 4096] = b"\xff" * 4096
    store.path.write_bytes(data)
    query = mount() / "search/pin"
    assert excerpts(query) == ["pin sound"]
    assert chat in lines_of(query / "status")[-1] and "malformed" in lines_of(query / "status")[-1]


def test_a_failed_read_is_an_error_that_a_retry_clears(store, mount):
    chat = store.add(saying("pin"))
    mounted = mount("-o", "nocache")
    store.execute("ALTER TABLE session_message RENAME data TO hidden")
    assert error_of(mounted / "search/pin/results.txt") == "EIO"
    assert "Input/output error" in mounted.run("ls search/pin/").stderr
    assert f"failed: by-id/{chat} cannot be read" in mounted.status()["searches"][0]
    store.execute("ALTER TABLE session_message RENAME hidden TO data")
    assert excerpts(mounted / "search/pin") == ["pin"]
    assert mounted.status()["searches"] == []


def test_removing_a_query_only_forgets_it(store, mount, home):
    chat = store.add(saying("pin"))
    before = snapshot(home)
    mounted = mount()
    for scope in [mounted.root, mounted.session(chat)]:
        assert excerpts(scope / "search/pin") == ["pin"]
        removal = mounted.run("rm -r search/pin", cwd=scope)
        assert (removal.returncode, removal.stderr) == (0, "")
        scans = mounted.status()["scans"]
        assert excerpts(scope / "search/pin") == ["pin"]
        assert mounted.status()["scans"] == scans + 1
    assert snapshot(home) == before


def test_a_deleted_session_leaves_the_results_and_the_cache(store, mount):
    doomed = store.add(saying("pin doomed"))
    store.add(saying("pin kept", created=DEFAULT_TIME - DAY))
    mounted = mount()
    wait_for_filter(mounted)
    cache = mounted.home / ".cache/convofs"

    def blobs():
        with closing(sqlite3.connect(cache / "filters.db")) as database:
            return {data for (data,) in database.execute("SELECT data FROM blob")}

    before = blobs()
    assert excerpts(mounted / "search/pin") == ["pin doomed", "pin kept"]
    assert mounted.run(f"rm -r '{mounted.session(doomed)}'").returncode == 0
    assert excerpts(mounted / "search/pin") == ["pin kept"]
    dropped = wait_for(lambda: before - blobs())
    mounted.unmount()
    on_disk = b"".join(path.read_bytes() for path in cache.iterdir())
    assert len(dropped) == 2 and not any(blob in on_disk for blob in dropped)


def test_no_page_quotes_a_secret_once_it_is_redacted(store, mount):
    secret = "sk-0123456789abcdef"
    store.add(saying(numbered(f"pin {secret}", 150)))
    store.close()
    mounted = mount()
    second = list(pages(mounted / "search/pin"))[1] / "results.txt"
    confirm = plan(mounted.root, "redact", secret)
    assert secret in second.read_text()
    do(mounted.root, "redact", confirm)
    assert not second.exists()
    assert excerpts(mounted / "search" / secret) == []
    assert len(excerpts(mounted / "search/pin")) == 150


@pytest.mark.parametrize(
    "command",
    [
        "grep -r pin .",
        "grep -R pin .",
        "rg pin .",
        "rg -L --hidden pin .",
        "find . -ls",
        "ls -laR",
        "cat workspaces/*/*/transcript.md workspaces/*/*/messages/*",
        "shopt -s globstar; cat **/session.json",
        "shopt -s globstar; cat workspaces/**/transcript.md",
        "cd search; compgen -f pi; compgen -d +tools/; test -d pin",
        "cd search; git status; cd pin; git status; cd ../+tools; git status; true",
    ],
)
def test_ordinary_tools_start_no_scan(store, mount, command):
    store.add(saying("pin"))
    mounted = mount()
    result = mounted.run(command)
    assert result.returncode == 0, result.stderr
    assert mounted.status()["scans"] == 0
    assert os.listdir(mounted / "search") == []


def test_erasing_overwrites_the_filters_before_it_returns(store, mount):
    doomed = store.add(saying("a needle that nothing else has"))
    mounted = mount()
    wait_for_filter(mounted)
    cache = mounted.home / ".cache/convofs"
    with closing(sqlite3.connect(cache / "filters.db")) as database:
        largest = max((data for (data,) in database.execute("SELECT data FROM blob")), key=len)

    def is_on_disk():
        return any(largest in file.read_bytes() for file in cache.iterdir())

    assert is_on_disk()
    (mounted.session(doomed) / "control/delete").write_text("run erase\n")
    assert not is_on_disk()
