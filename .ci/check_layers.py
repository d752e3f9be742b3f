"""Checks that includes point only down the layers, and that only src/fs knows FUSE."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["cli", "fs", "edit", "usage", "search", "render", "catalog", "sources", "model", "base"]

PROJECT = Path(__file__).resolve().parent.parent
ROOTS = [PROJECT / "src", PROJECT / "include" / "convofs"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
FUSE_HEADER = re.compile(r"(.*/)?[cf]use\w*\.h")


def layer_of(file: Path) -> str:
    return next(file.relative_to(root).parts[0] for root in ROOTS if file.is_relative_to(root))


def own_header(name: str, includer: Path) -> Path | None:
    places = [includer.parent, PROJECT / "include", PROJECT / "src"]
    return next(((place / name).resolve() for place in places if (place / name).is_file()), None)


def faults(file: Path) -> Iterator[str]:
    layer = layer_of(file)
    if layer not in LAYERS:
        yield f"{file}: {layer} is not a layer"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        if header := own_header(include[1], file):
            if layer_of(header) in LAYERS[: LAYERS.index(layer)]:
                yield f"{file}:{number}: {layer} includes {layer_of(header)}, which is above it"
        elif FUSE_HEADER.fullmatch(include[1]) and not file.is_relative_to(PROJECT / "src" / "fs"):
            yield f"{file}:{number}: only src/fs may include FUSE"


if __name__ == "__main__":
    files = sorted(file for root in ROOTS for file in root.rglob("*.[ch]"))
    sys.exit("\n".join(fault for file in files for fault in faults(file)) or 0)
