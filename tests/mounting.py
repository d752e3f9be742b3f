"""Runs convofs on scratch stores, in an environment that cannot reach anyone's real history."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

PROJECT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CONVOFS_BUILD", PROJECT / "build")).resolve()
CONVOFS = BUILD / "src" / "convofs"

# A generous bound on anything that should happen at once. Speed is the benchmarks' business.
PATIENCE = 20

T = TypeVar("T")


def scratch_environment(home: Path, **extra: str) -> dict[str, str]:
    """The whole environment of a process under test."""
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    return {
        "HOME": str(home),
        "PATH": f"{CONVOFS.parent}:/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        **sanitizers,
        **extra,
    }


def wait_for(condition: Callable[[], T], patience: float = PATIENCE, interval: float = 0.01) -> T:
    """The first true value of `condition`. A file that is not there yet counts as false."""
    deadline = time.monotonic() + patience
    while True:
        try:
            if value := condition():
                return value
        except FileNotFoundError:
            pass
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(interval)


class Mount:
    """A foreground convofs under `scratch`, whose own HOME is `scratch/user`."""

    def __init__(self, scratch: Path, *arguments: str | Path, **environment: str) -> None:
        self.root = scratch / "mnt"
        self.home = scratch / "user"
        self.log = scratch / "convofs.log"
        self.root.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.environment = scratch_environment(self.home, **environment)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [CONVOFS, "-f", *arguments, self.root],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_for(lambda: self.root.is_mount() or self.process.poll() is not None, interval=0.001)
        assert self.process.poll() is None, self.log.read_text()

    def __truediv__(self, relative: str | Path) -> Path:
        return self.root / relative

    def session(self, session_id: str | None) -> Path:
        """The directory of a session."""
        return (self.root / "by-id" / str(session_id)).resolve(strict=True)

    def sessions(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self / "sessions.jsonl").read_bytes().splitlines()]

    def messages(self, session_id: str | None) -> list[dict[str, Any]]:
        """A session's messages in order, as their .json files give them."""
        files = sorted((self.session(session_id) / "messages").iterdir())
        return [json.loads(file.with_suffix(".json").read_bytes()) for file in files]

    def status(self) -> dict[str, Any]:
        return dict(json.loads((self / "status.json").read_bytes()))

    def run(self, command: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a bash command, by default in the root of the mount."""
        return subprocess.run(
            ["bash", "-c", command],
            cwd=cwd or self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=6 * PATIENCE,
            check=False,
        )

    def kill(self) -> None:
        """Ends the daemon as a crash would."""
        self.process.kill()
        self.process.wait()
        subprocess.run(["fusermount3", "-u", "-z", self.root], check=True)

    def unmount(self) -> None:
        """Fails if the daemon crashed or printed anything, a sanitizer's report included."""
        if self.process.returncode is not None:
            return
        subprocess.run(["fusermount3", "-u", "-z", "-q", self.root], check=False)
        # A mount namespace that any process made meanwhile has a copy of the mount, which keeps the
        # daemon alive. Removing the mountpoint detaches every copy.
        with suppress(OSError):
            self.root.rmdir()
        try:
            code = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        printed = self.log.read_text(errors="replace")
        assert (code, printed) == (0, ""), f"convofs exited with {code}\n{printed}"
