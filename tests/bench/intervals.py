"""How often a 95% interval holds the exact share, for page faults that come in a pattern."""

import argparse
import subprocess
import tempfile
from contextlib import ExitStack
from os import sched_getaffinity
from pathlib import Path
from statistics import mean, median
from typing import Any

from tests.bench.table import markdown
from tests.support.processes import running, words
from tests.support.profiler import PROGRAM
from tests.support.reports import json_of
from tests.support.workloads import Builder

RUNS = 100
ROUNDS = 4000
FUNCTION = "rare"


def _record(program: Path, *flags: str) -> dict[str, Any]:
    """The function's row, and the profile's samples."""
    saved = program.with_suffix(".pb.gz")
    command = words([PROGRAM, "-e", "page-faults", *flags, "-o", saved, "--", program, ROUNDS])
    subprocess.run(command, check=True, capture_output=True)
    report = json_of("report", saved)
    absent = {"self_share": 0, "self_low": 0, "self_high": 0}
    row = next((row for row in report["rows"] if row["name"] == FUNCTION), absent)
    return {**row, "samples": report["samples"]}


def _cells(program: Path, exact: float, flags: list[str]) -> list[str]:
    rows = [_record(program, *flags) for _ in range(RUNS)]
    return [
        f"{sum(row['self_low'] <= exact <= row['self_high'] for row in rows)} of {RUNS}",
        f"{mean(row['self_share'] for row in rows):.2%}",
        f"{median(row['self_high'] - row['self_low'] for row in rows):.2%}",
        f"{median(row['samples'] for row in rows):.0f}",
    ]


def benchmark(arguments: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as folder, ExitStack() as load:
        build = Builder(Path(folder))
        program = build("steady_faults.c")
        exact = _record(program, "--period=1")["self_share"]
        rows = [["no load", *_cells(program, exact, arguments.flags)]]
        for _ in sched_getaffinity(0):
            load.enter_context(running(build("chain.c"), 3600))
        rows.append(["a busy process for each CPU", *_cells(program, exact, arguments.flags)])
    heading = ["machine", f"intervals that hold {exact:.2%}", "mean share", "width", "samples"]
    return markdown([heading, *rows])
