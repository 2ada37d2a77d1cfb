"""Annotating a function of a large binary, beside `perf annotate --stdio`."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.reading import Contest, hold
from tests.bench.table import markdown
from tests.support.processes import Argument, running, words
from tests.support.profiler import PROGRAM
from tests.support.workloads import SOURCES

SECONDS = 3
# In Debian's debug build of CPython, which holds its own DWARF: its largest hot function, and a
# small one.
FUNCTIONS = ("_PyEval_EvalFrameDefault", "_PyObject_Malloc")


def record(folder: Path) -> tuple[Path, Path]:
    """Both tools sample one process at the same rate, one after the other."""
    ours, theirs = folder / "profile.pb.gz", folder / "perf.data"
    with running("python3.11d", SOURCES / "interpreter.py") as python:
        target: list[Argument] = ["-e", "cpu-clock", "-F", 999, "-p", python.pid]
        commands: list[list[Argument]] = [
            ["perf", "record", *target, "--no-buildid-cache", "-o", theirs, "sleep", SECONDS],
            [PROGRAM, *target, "-o", ours, SECONDS],
        ]
        for command in commands:
            subprocess.run(words(command), check=True, capture_output=True)
    return ours, theirs


def benchmark(arguments: argparse.Namespace) -> str:
    if os.geteuid() != 0:
        sys.exit("Annotating starts from recordings: run the benchmark with sudo.")
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name:
        ours, theirs = record(Path(name))
        contests = [
            Contest(
                f"{function}: annotate / perf annotate",
                [PROGRAM, "annotate", ours, function, "--full"],
                ["perf", "annotate", "--stdio", "-i", theirs, function],
            )
            for function in FUNCTIONS
        ]
        rows = [hold(contest, arguments.rounds, Path(name)) for contest in contests]
    return markdown([["", "seconds", "peak MB", "time", "CPU time", "memory"], *rows])
