"""Runs a command at a terminal of its own, and types at it."""

from __future__ import annotations

import os
import pty
import select
import subprocess
from contextlib import suppress

from mounting import PATIENCE, Mount

CONTROL_C = "\x03"


class Terminal:
    """A bash command in the root of a mount. `screen` is all that it has printed so far."""

    def __init__(self, mounted: Mount, command: str) -> None:
        self.keyboard, device = pty.openpty()
        self.screen = ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "-c", command],
            cwd=mounted.root,
            env=mounted.environment,
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def read(self) -> bool:
        """Waits for more output. False once the command has closed the terminal."""
        assert select.select([self.keyboard], [], [], PATIENCE)[0], self.screen
        with suppress(OSError):
            self.screen += os.read(self.keyboard, 65536).decode(errors="replace")
            return True
        return False

    def expect(self, text: str) -> None:
        while text not in self.screen:
            assert self.read(), self.screen

    def type(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def finish(self) -> int:
        while self.read():
            pass
        return self.process.wait(PATIENCE)
