"""Generates a history, or reuses one. The same seed and installed files give the same text.

    recipe.json      the size and seed that were asked for; written first
    mixed/           a home directory of that size
    wide/ long/ huge/
    manifest.json    what is in them; written last
"""

from __future__ import annotations

import json
import shutil
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import Any

from bench.history import corpus, mixed, shapes, terms

LARGEST_CORPUS = 1_000_000_000


@dataclass
class Manifest:
    stored_bytes: int  # of the mixed history, like all but `shapes`
    corpus_bytes: dict[str, int]
    sessions: dict[str, int]  # by format, sub-sessions included
    typical: list[str]  # the ids of OpenCode 2 sessions of middling length
    terms: dict[str, dict[str, int]]  # the lines that hold each, in "conversation" and "tools"
    shapes: dict[str, str]  # the id of a session in each


def tree_bytes(root: Path) -> int:
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def run_writer(write: Callable[..., Any], folder: Path, seed: str, *arguments: Any) -> Any:
    return write(corpus.Corpus(folder, Random(seed)), *arguments)


def generate(directory: Path, size: int, seed: int) -> Manifest:
    rng, texts, home = Random(seed), directory / "corpus", directory / "mixed"
    corpus_bytes = corpus.collect(texts, min(size // 2, LARGEST_CORPUS), rng)
    rare_terms = terms.invent(corpus.Corpus(texts, rng))
    with ProcessPoolExecutor() as pool:

        def start(write: Callable[..., Any], where: Path, name: str, *more: Any) -> Any:
            return pool.submit(run_writer, write, texts, f"{seed} {name}", where, name, *more)

        formats = {
            name: start(mixed.write, home, name, size, plantings)
            for name, plantings in mixed.share_plantings(rare_terms, rng).items()
        }
        extremes = {name: start(shapes.write, directory / name, name) for name in shapes.SHAPES}
    shutil.rmtree(texts)
    written = {name: future.result() for name, future in formats.items()}
    planted = sum((each.planted for each in written.values()), Counter())
    return Manifest(
        stored_bytes=tree_bytes(home),
        corpus_bytes=corpus_bytes,
        sessions={name: each.sessions for name, each in written.items()},
        typical=written["opencode-2"].typical[:20],
        terms={t: {place: planted[t, place] for place in terms.PLANTINGS} for t in rare_terms},
        shapes={name: future.result() for name, future in extremes.items()},
    )


def claim(directory: Path, recipe: dict[str, int]) -> None:
    """Refuses a directory that holds anything but this history."""
    path = directory / "recipe.json"
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        path.write_text(json.dumps(recipe))
    elif not path.exists():
        raise RuntimeError(f"{directory} is not empty, and holds no generated history")
    elif json.loads(path.read_text()) != recipe:
        raise RuntimeError(f"{directory} holds another history: {path.read_text()}")


def obtain(directory: Path, size: int, seed: int) -> Manifest:
    claim(directory, {"size": size, "seed": seed})
    path = directory / "manifest.json"
    if not path.exists():
        for unfinished in ("corpus", "mixed", *shapes.SHAPES):
            shutil.rmtree(directory / unfinished, ignore_errors=True)
        manifest = asdict(generate(directory, size, seed))
        path.write_text(json.dumps(manifest, ensure_ascii=False, indent=2), encoding="utf-8")
    return Manifest(**json.loads(path.read_bytes()))
