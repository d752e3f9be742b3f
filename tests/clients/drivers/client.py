"""What a test may ask of any client. Turns are described as they are for the builders."""

from __future__ import annotations

import json
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from builders.history import Call, Say, Turn
from model import Model, Script
from mounting import scratch_environment
from protocols import Json, Protocol, Request, ToolUse, new_id

# This exists only inside the namespaces, so no client can be started outside them.
INSIDE = Path("/run/convofs")

TIMEOUT = 120


@dataclass
class Delegate:
    """A part of a reply: a sub-agent is given `turn`."""

    turn: Turn


class Client(ABC):
    """A client whose home is `home`, and which works in `home/shop`.

    A reply is a list of Think, Say, Call (of kind "shell", which really runs), Delegate and
    Meanwhile, and ends with a Say. Every method returns once the client is idle again.
    """

    agent: ClassVar[str]  # the agent's word in names
    protocol: ClassVar[Protocol]
    program: ClassVar[str]  # under the folder that `run` installs into
    # What the client or its driver cannot do, of: "children", "delete", "resends_reasoning".
    lacks: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, home: Path) -> None:
        self.home = home
        self.project = home / "shop"
        self.project.mkdir(exist_ok=True)
        self.executable = INSIDE / "clients" / self.program
        self.model = Model(self.protocol)
        self.environment = scratch_environment(
            home, PATH=f"{INSIDE}/bin:/usr/bin:/bin", SHELL="/bin/bash", **self.configure()
        )

    def start(self, turn: Turn) -> str:
        """Plays the turn in a new session, and returns its id."""
        return self._play(turn, None)[0]

    def resume(self, session_id: str, turn: Turn | None = None) -> Request:
        """Plays one more turn, and returns the first request that it sent to the model."""
        resumed_id, request = self._play(turn or small_turn(), session_id)
        assert resumed_id == session_id
        return request

    def fork(self, session_id: str, turn: Turn | None = None) -> str:
        """Plays a turn in a fork of the session, and returns the fork's id."""
        return self._play(turn or small_turn(), session_id, fork=True)[0]

    @abstractmethod
    def offers(self, session_id: str) -> bool:
        """Whether the client would still let its user continue the session."""

    def delete(self, session_id: str) -> None:
        """The client's own delete."""
        raise NotImplementedError

    def stop(self) -> None:
        """Ends the server, if the client has one. The next call that needs it starts another."""

    def close(self) -> None:
        self.stop()
        self.model.close()

    @abstractmethod
    def configure(self) -> dict[str, str]:
        """Writes the client's settings, and returns its environment variables."""

    @abstractmethod
    def shell(self, command: str) -> ToolUse:
        """The call that runs a command."""

    def delegate(self, prompt: str) -> ToolUse:
        """The call that starts a sub-agent."""
        raise NotImplementedError

    @abstractmethod
    def send(self, prompt: str, session_id: str | None, fork: bool) -> str:
        """Sends a prompt, waits for the whole reply, and returns the id of its session."""

    def write(self, relative: str, content: str | Json) -> None:
        path = self.home / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            [self.executable, *arguments],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def run_for(self, key: str, *arguments: str | Path) -> str:
        """Runs a command that prints JSON Lines, and returns the first value of `key`."""
        events = map(json.loads, self.run(*arguments).stdout.splitlines())
        return next(str(event[key]) for event in events if key in event)

    def _expect(self, turn: Turn) -> Script:
        reply = []
        for part in turn.reply:
            if isinstance(part, Call):
                assert part.kind == "shell"
                part = self.shell(part.subject)
            elif isinstance(part, Delegate):
                part = self.delegate(self._expect(part.turn).prompt)
            reply.append(part)
        return self.model.expect(turn.prompt, reply)

    def _play(self, turn: Turn, session_id: str | None, fork: bool = False) -> tuple[str, Request]:
        script = self._expect(turn)
        played_in = self.send(turn.prompt, session_id, fork)
        self.model.check()
        assert not any(each.steps for each in self.model.scripts), "the client stopped early"
        return played_in, script.requests[0]


def small_turn() -> Turn:
    return Turn(new_id("Carry on"), [Say("Carried on.")])
