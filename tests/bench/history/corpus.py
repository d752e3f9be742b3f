"""Source code, prose and Japanese, collected from what is installed on this machine."""

from __future__ import annotations

import gettext
import gzip
import hashlib
import mmap
import os
import re
import stat
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from random import Random

ROOTS = ("/usr/include", "/usr/lib", "/usr/local", "/usr/share", sysconfig.get_path("stdlib"))
KINDS = {
    "code": re.compile(r"\.(c|cc|cpp|h|hpp|py|pl|pm|js|ts|go|rs|rb|java|pas|pp|sh|vim|json)$"),
    "prose": re.compile(r"(\.(pod|md|rst|txt)|/(README|NEWS|changelog))(\.gz)?$"),
    "japanese": re.compile(r"/ja/LC_MESSAGES/.*\.mo$"),
}
LARGEST_FILE = 1_000_000
LEAST_TEXT = 1_000_000
UNPRINTABLE = bytes({*range(32), 127} - {*b"\t\n"})

# Small installations have no translations.
OWN_JAPANESE = """\
ログイン後のリダイレクトが失敗する原因を調べてください。
決済処理を冪等にしたいので、再試行の設計を見直しましょう。
税率の計算で端数が切り捨てられています。テストを追加しました。
接続が切断された場合は、待機時間を延長して再送します。
"""


def find_files() -> dict[str, list[str]]:
    paths = {
        os.path.join(folder, name)
        for root in ROOTS
        for folder, _, names in os.walk(root)
        for name in names
    }
    return {kind: sorted(filter(pattern.search, paths)) for kind, pattern in KINDS.items()}


def read_text(path: str) -> bytes:
    """Empty for a file that is not public, or not plain text in lines."""
    status = os.lstat(path)
    is_public = stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IROTH
    if not is_public or status.st_size > LARGEST_FILE:
        return b""
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        if path.endswith(".mo"):
            messages = gettext.GNUTranslations(file)._catalog.values()
            text = "\n".join(each for each in messages if not each.isascii()).encode()
        else:
            text = file.read(LARGEST_FILE)
    return text.translate(None, UNPRINTABLE) if len(text) < 200 * text.count(b"\n") else b""


def distinct_texts(paths: list[str], limit: int) -> Iterator[bytes]:
    seen = set()
    for path in paths:
        try:
            text = read_text(path)
        except (OSError, ValueError, EOFError):
            continue
        if (digest := hashlib.sha1(text).digest()) not in seen:
            seen.add(digest)
            yield text
            limit -= len(text)
            if limit <= 0:
                return


def collect(folder: Path, limit: int, rng: Random) -> dict[str, int]:
    """Writes a file of about `limit` bytes at most for each kind, and returns their sizes."""
    folder.mkdir()
    sizes = {}
    for kind, paths in find_files().items():
        rng.shuffle(paths)
        with (folder / kind).open("wb") as file:
            file.writelines(distinct_texts(paths, max(limit, LEAST_TEXT)))
            if kind == "japanese":
                file.write(OWN_JAPANESE.encode() * 20)
            elif file.tell() < LEAST_TEXT:
                raise RuntimeError(f"too little {kind} to cut text from in {', '.join(ROOTS)}")
            sizes[kind] = file.tell()
    return sizes


class Corpus:
    """Cuts passages from what collect() wrote."""

    WORD = re.compile(r"[A-Za-z]{4,12}")
    PIECE = 3000

    def __init__(self, folder: Path, rng: Random) -> None:
        self.rng = rng
        self.texts = {}
        for kind in KINDS:
            with (folder / kind).open("rb") as file:
                self.texts[kind] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        sample = "\n".join(self.cut("prose", 500) for _ in range(2000))
        self.words = sorted(set(re.findall(r"(?<= )[a-z]{4,12}(?= )", sample)))

    def cut(self, kind: str, length: int) -> str:
        """About `length` bytes as they were found, from the start of a line."""
        text = self.texts[kind]
        somewhere = self.rng.randrange(max(1, len(text) - length))
        start = text.rfind(b"\n", 0, somewhere) + 1
        end = start + length
        return text[start:end].decode(errors="ignore")

    def passage(self, kind: str, length: int) -> str:
        """Pieces with words renamed, so that history can outgrow the corpus and seldom repeat."""
        sizes = (min(self.PIECE, left) for left in range(length, 0, -self.PIECE))
        return "\n".join(self.vary(self.cut(kind, size)) for size in sizes).strip() or "ok"

    def vary(self, piece: str) -> str:
        for start in range(0, len(piece), 500):
            if word := self.WORD.search(piece, start):
                piece = piece.replace(word[0], self.rng.choice(self.words))
        return piece

    def phrase(self, count: int, separator: str = " ") -> str:
        return separator.join(self.rng.sample(self.words, count))
