"""Runs fuzzing targets, and prints what each did. A failure keeps its scratch directory."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.targets import TARGETS, prepare
from mounting import BUILD

# Set ASAN_OPTIONS to anything else to have a report say where memory was allocated and freed.
QUICK_ALLOCATION = "quarantine_size_mb=4:malloc_context_size=0"


def fuzz(name: str, seconds: int) -> bool:
    scratch = Path(tempfile.mkdtemp(prefix=f"convofs-fuzz-{name}-"))
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    # Each seed of a store leaves it as it was, so all but one would be dropped as nothing new.
    options = [f"-max_total_time={seconds}", "-keep_seed=1", "-timeout=60", "-print_final_stats=1"]
    command = ["nice", str(BUILD / "tests/fuzz/fuzz"), *options, str(corpus), "seeds"]
    with (scratch / "log").open("wb") as log:
        environment = {"ASAN_OPTIONS": QUICK_ALLOCATION} | prepare(name, scratch)
        process = subprocess.Popen(command, cwd=scratch, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    runs = re.findall(rb"executed_units: (\d+)", (scratch / "log").read_bytes()) or [0]
    verdict = f"FAILED: see {scratch}/log" if status else "ok"
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:18} {cpu:6.0f} s of CPU {int(runs[0]):10} runs  {verdict}", flush=True)
    if not status:
        shutil.rmtree(scratch)
    return not status


parser = argparse.ArgumentParser(prog="tests/fuzz/run", description=__doc__)
parser.add_argument("seconds", nargs="?", type=int, default=600, help="for each target")
parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS), metavar="TARGET")
parser.add_argument("--jobs", type=int, default=os.cpu_count())
arguments = parser.parse_args()
with ThreadPoolExecutor(arguments.jobs) as pool:
    passed = list(pool.map(lambda name: fuzz(name, arguments.seconds), arguments.only))
sys.exit(not all(passed))
