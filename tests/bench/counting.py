"""What counting a command that does nothing costs, beside `perf stat`."""

import argparse
import subprocess
import time
from statistics import median, quantiles

from tests.bench.table import markdown
from tests.support.profiler import PROGRAM

RUNS_A_ROUND = 100
COMMANDS = {
    "true": ["true"],
    "perf stat true": ["perf", "stat", "true"],
    "bpfprof stat -- true": [str(PROGRAM), "stat", "--", "true"],
}
PEER = "perf stat true"


def _milliseconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - began)


def _ratio_cell(ours: list[float], theirs: list[float]) -> str:
    """Ratios are taken within a turn, where both met the same machine."""
    low, middle, high = quantiles(a / b for a, b in zip(ours, theirs))
    return f"{middle:.2f} ({low:.2f}-{high:.2f})"


def benchmark(arguments: argparse.Namespace) -> str:
    times: dict[str, list[float]] = {name: [] for name in COMMANDS}
    for turn in range(arguments.rounds * RUNS_A_ROUND):
        for name in reversed(COMMANDS) if turn % 2 else COMMANDS:
            times[name].append(_milliseconds(COMMANDS[name]))
    rows = [
        [name, f"{median(taken):.1f}", "-" if name == PEER else _ratio_cell(taken, times[PEER])]
        for name, taken in times.items()
    ]
    return markdown([["command", "ms", "time / perf's"], *rows])
