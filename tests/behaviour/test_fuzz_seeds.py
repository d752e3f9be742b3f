"""The fuzzing targets still build, start and pass their seeds. tests/fuzz/run does the fuzzing."""

import subprocess

import pytest

from fuzz.targets import TARGETS, prepare
from mounting import BUILD


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_its_seeds(name, tmp_path):
    environment = prepare(name, tmp_path)
    replay = [BUILD / "tests/fuzz/replay"]
    result = subprocess.run(replay, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout) > 0
