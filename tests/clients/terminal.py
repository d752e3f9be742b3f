"""A client's terminal interface, on a pseudo-terminal."""

from __future__ import annotations

import os
import re
import select
import signal
import subprocess
import termios
import time

from drivers.client import TIMEOUT, Client

UP = b"\x1b[A"
DOWN = b"\x1b[B"


class Terminal:
    def __init__(self, client: Client, *arguments: str) -> None:
        self.written = b""
        self.keyboard, screen = os.openpty()
        termios.tcsetwinsize(screen, (40, 120))
        self.process = subprocess.Popen(
            [client.executable, *arguments],
            cwd=client.project,
            env=client.environment | {"TERM": "xterm-256color"},
            stdin=screen,
            stdout=screen,
            stderr=screen,
            start_new_session=True,
        )
        os.close(screen)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *failure: object) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.keyboard)

    @property
    def shown(self) -> str:
        """All that has been on the screen, without the colours."""
        return re.sub(r"\x1b\[[0-9;]*m", "", self.written.decode(errors="replace"))

    def press_until(self, key: bytes, text: str) -> None:
        """Presses the key whenever the screen stands still, until it has shown the text."""
        deadline = time.monotonic() + TIMEOUT / 2
        while text not in self.shown:
            assert time.monotonic() < deadline, self.shown[-3000:]
            if select.select([self.keyboard], [], [], 0.5)[0]:
                self.written += os.read(self.keyboard, 65536)
            else:
                os.write(self.keyboard, key)
