"""How the cost of a recording grows with ten times as much of one thing."""

import argparse
import os
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median

from tests.bench import bpf
from tests.bench.measure import Measurement, measuring
from tests.bench.table import markdown
from tests.bench.tools import Bpfprof
from tests.support.processes import children, running, threads, wait_until
from tests.support.workloads import Builder


@dataclass(frozen=True)
class Shape:
    processes: int = 1
    threads: int = 1
    stacks: int = 500
    functions: int = 10_000


BASES = {
    "processes": Shape(processes=50),
    "threads": Shape(threads=50),
    "stacks": Shape(),
    "functions": Shape(),
}
COLUMNS = {
    "BPF ns/sample": ("bpf_ns_per_sample", ".0f"),
    "CPU s": ("cpu_s", ".2f"),
    "peak MB": ("peak_rss_mb", ".0f"),
    "wait s": ("wait_s", ".2f"),
    "saved kB": ("saved_kb", ".0f"),
}


@cache
def _build(folder: Path, functions: int) -> Path:
    names = [f"leaf_{n}" for n in range(functions)]
    lines = [f"static void {name}(void (*work)(void)) {{ work(); }}" for name in names]
    lines.append(f"void (*const leaves[])(void (*)(void)) = {{ {', '.join(names)} }};")
    lines.append(f"const unsigned int leaf_count = {functions};")
    source = folder / f"leaves{functions}.c"
    source.write_text("\n".join(lines))
    return Builder(folder)("sprawl.c", source, "-O0", "-pthread", name=f"sprawl{functions}")


def _measure(folder: Path, shape: Shape, arguments: argparse.Namespace) -> list[Measurement]:
    """The target has one CPU, so that every shape gives as many samples."""
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)), _build(folder, shape.functions))
    rounds: list[Measurement] = []
    with running(*pinned, shape.processes, shape.threads, shape.stacks) as target:
        tasks = shape.processes + shape.threads - 1
        wait_until(lambda: len(children(target.pid) + threads(target.pid)) == tasks, "tasks", 600)
        for _ in range(arguments.rounds):
            run = Path(tempfile.mkdtemp(dir=folder))
            with measuring(Bpfprof(arguments.flags), target.pid, run, rounds):
                time.sleep(arguments.seconds)
    return rounds


def _cell(sides: list[list[Measurement]], field: str, style: str) -> str:
    small, large = (median(getattr(one, field) for one in rounds) for rounds in sides)
    return f"{small:{style}} to {large:{style}} ({large / small:.1f}x)"


def benchmark(arguments: argparse.Namespace) -> str:
    rows = [["tenfold", *COLUMNS]]
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as folder, bpf.timing_enabled():
        for name, base in BASES.items():
            amount = getattr(base, name)
            shapes = base, replace(base, **{name: 10 * amount})
            sides = [_measure(Path(folder), shape, arguments) for shape in shapes]
            cells = [_cell(sides, *column) for column in COLUMNS.values()]
            rows.append([f"{name}, from {amount:,}", *cells])
    return markdown(rows)
