"""Every fuzzing target, and the scratch directory in which it runs."""

from pathlib import Path

from fuzz.homes import HOMES
from mounting import scratch_environment

# By name: the target in the C program, and the home that it starts from.
TARGETS = {
    **{name: ("store", name) for name in HOMES},
    **{name: (name, "claude") for name in ("json", "text", "fold", "query", "preset", "secret")},
    "protobuf": ("protobuf", "cursor-cli"),
    "command": ("command", "claude"),
    "backup": ("backup", "claude"),
    "cache": ("cache", "opencode-2"),
    "notes": ("notes", "claude"),
    "trash-files": ("trash", "claude"),
    "trash-rows": ("trash", "opencode-1"),
}


def prepare(name: str, scratch: Path) -> dict[str, str]:
    """Fills `scratch`, and returns the environment in which to start the program there."""
    target, home = TARGETS[name]
    (scratch / "seeds").mkdir()
    (scratch / "home").mkdir()
    HOMES[home](scratch / "home")
    return scratch_environment(scratch / "home", FUZZ_TARGET=target, G_SLICE="always-malloc")
