"""Fixtures shared by every suite."""

import itertools
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from builders.cursor_rows import CursorRows
from builders.formats import BUILDERS
from builders.opencode import OpenCode2
from mounting import Mount

# A shell ignores Ctrl-C for a background job, and the tools under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def home(tmp_path):
    """An empty home directory for builders to write to."""
    path = tmp_path / "home"
    path.mkdir()
    return path


@pytest.fixture
def mount(tmp_path, home):
    """Mounts `home`, or whatever the arguments name, until the test ends."""
    unmounts = ExitStack()  # runs them all, even after one has failed
    numbers = itertools.count()

    def start(*arguments, **environment):
        if not {"--home", "--source"} & set(arguments) and "HOME" not in environment:
            arguments = ("--home", home, *arguments)
        mounted = Mount(tmp_path / f"mount{next(numbers)}", *arguments, **environment)
        unmounts.callback(mounted.unmount)
        return mounted

    with unmounts:
        yield start


@pytest.fixture(params=sorted(BUILDERS))
def builder(request, home):
    """A builder of each format in turn."""
    instance = BUILDERS[request.param](home)
    yield instance
    instance.close()


@pytest.fixture
def idle_mount(builder, mount):
    """Like `mount`, once the builder's agent has exited."""

    def start(*arguments):
        builder.close()
        return mount(*arguments)

    return start


@pytest.fixture(params=["codex", "codex-legacy"])
def codex(request, home):
    """A builder of each of Codex's dialects in turn."""
    with closing(BUILDERS[request.param](home)) as instance:
        yield instance


@pytest.fixture
def paginated(home):
    """A builder of the dialect in which Codex's forks cite their source."""
    with closing(BUILDERS["codex"](home)) as instance:
        yield instance


@pytest.fixture
def cursor(home):
    """The Cursor editor's database, to write row by row."""
    rows = CursorRows(home)
    yield rows
    rows.close()


@pytest.fixture
def store(home):
    """One builder, for the tests that need history but of no format in particular."""
    instance = OpenCode2(home)
    yield instance
    instance.close()


@pytest.fixture
def impersonate():
    """Starts an idle process under an agent's name, in a directory, until the test ends."""
    with ExitStack() as stack:

        def start(name, directory):
            process = subprocess.Popen([name, "600"], executable="/bin/sleep", cwd=directory)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def small_disk(tmp_path):
    """An empty filesystem of one megabyte."""
    path = tmp_path / "small"
    path.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", path]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def sample(tmp_path):
    """Copies a store that a real client wrote from $CONVOFS_SAMPLES, which is optional."""

    def copy(name):
        original = Path(os.environ.get("CONVOFS_SAMPLES", "/nonexistent")) / name
        if not original.is_dir():
            pytest.skip(f"CONVOFS_SAMPLES has no {name}")
        copied = shutil.copytree(original, tmp_path / "samples" / name)
        for path in [copied, *copied.rglob("*")]:
            path.chmod(path.stat().st_mode | 0o200)
        return copied

    return copy
