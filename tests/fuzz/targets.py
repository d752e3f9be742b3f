"""Every fuzzing target, and the scratch directory in which it runs."""

from contextlib import closing
from pathlib import Path

from builders.formats import BUILDERS
from builders.history import Call, Chat, File, Turn
from editing import worked
from mounting import scratch_environment

# By name: the target in the C program, and the format of the store that it starts from.
TARGETS = {
    **{name: ("store", name) for name in BUILDERS},
    **{name: (name, "claude") for name in ("json", "text", "fold", "query", "preset", "secret")},
    "protobuf": ("protobuf", "cursor-cli"),
    "command": ("command", "claude"),
    "cache": ("cache", "opencode-2"),
    "notes": ("notes", "claude"),
    "trash-files": ("trash", "claude"),
    "trash-rows": ("trash", "opencode-1"),
}


def prepare(name: str, scratch: Path) -> dict[str, str]:
    """Fills `scratch`, and returns the environment in which to start the program there."""
    target, store = TARGETS[name]
    (scratch / "seeds").mkdir()
    (scratch / "home").mkdir()
    with closing(BUILDERS[store](scratch / "home")) as builder:
        turns = [worked(builder, "café"), Turn("more")]
        if "tools" not in builder.lacks:
            turns[1].reply = [Call("edit", "/home/dev/shop/a.c", "no", exit_code=1)]
        if "files" not in builder.lacks:
            turns[1].files = [File("a.png", "image/png", b"\x89PNG")]
        children = [] if "children" in builder.lacks else [Chat("Helper", [Turn("help")])]
        builder.add(Chat("Seed", turns, children=children))
    return scratch_environment(scratch / "home", FUZZ_TARGET=target, G_SLICE="always-malloc")
