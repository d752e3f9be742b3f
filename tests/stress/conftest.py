"""Fixtures of the stress tests."""

import os
from collections import Counter
from pathlib import Path

import pytest

from mounting import BUILD

THREAD_NOTES = BUILD / "tests/stress/libglib_threads.so"  # only in a build for ThreadSanitizer


def pytest_terminal_summary(terminalreporter):
    """Adds up what the tests that passed say they have done."""
    totals = Counter()
    for report in terminalreporter.stats.get("passed", []):
        if report.nodeid.startswith("stress/"):
            totals.update(dict(report.user_properties))
    for unit, total in totals.items():
        terminalreporter.write_line(f"stress: {total:g} {unit}")


@pytest.fixture
def sharing(mount, tmp_path):
    """Like `mount`, but all share one cache and one trash, and ThreadSanitizer can follow them."""
    environment = {"XDG_DATA_HOME": f"{tmp_path}/data", "XDG_CACHE_HOME": f"{tmp_path}/cache"}
    if THREAD_NOTES.exists():
        suppressions = Path(__file__).with_name("threads.supp")
        environment |= {
            "LD_PRELOAD": str(THREAD_NOTES),
            "TSAN_OPTIONS": f"suppressions={suppressions} {os.environ.get('TSAN_OPTIONS', '')}",
        }
    return lambda *arguments: mount(*arguments, G_SLICE="always-malloc", **environment)
