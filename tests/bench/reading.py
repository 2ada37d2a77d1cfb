"""Reading a large saved profile, beside `go tool pprof` and flamegraph.pl. Needs no root."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.bench.table import markdown
from tests.support.processes import Argument, words
from tests.support.profiler import PROGRAM

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
FUNCTIONS = 5000
DEEPEST = 48
GROWTH = 10


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Contest:
    name: str
    command: list[Argument]
    yardstick: list[Argument]


def folded_lines(count: int, seed: int) -> Iterator[str]:
    """Grows a call tree a few frames at a time. A few functions and stacks are hot."""
    draw = random.Random(seed)
    names = [f"module{number % 97}_step{number}" for number in range(FUNCTIONS)]
    stacks, seen = [f"server{seed};_start;main"], set[str]()
    while len(seen) < count:
        callees = (int(FUNCTIONS * draw.random() ** 2) for _ in range(draw.randint(1, 3)))
        stack = ";".join([draw.choice(stacks), *(names[callee] for callee in callees)])
        if stack.count(";") < DEEPEST and stack not in seen:
            seen.add(stack)
            stacks.append(stack)
            yield f"{stack} {int(draw.paretovariate(1.5))}\n"


def make_profiles(folder: Path, stacks: int, trees: int) -> tuple[Path, Path]:
    """More trees rather than a larger one, whose stacks would be deeper as well."""
    folded, pprof = folder / f"{trees}.folded", folder / f"{trees}.pb.gz"
    with folded.open("w") as file:
        for seed in range(trees):
            file.writelines(folded_lines(stacks, seed))
    subprocess.run([PROGRAM, "report", folded, "-o", pprof], check=True)
    return folded, pprof


def run(command: list[Argument], folder: Path) -> Cost:
    """Under GNU time, since a direct child would count this interpreter's memory as its own."""
    timed = words(["time", "--output", folder / "usage", "--format=%M", *command])
    with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
        start = time.perf_counter()
        with subprocess.Popen(timed, stdout=stdout, stderr=stderr) as process:
            _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
    if status or not (folder / "stdout").stat().st_size:
        raise RuntimeError(f"{command[0]} failed:\n{(folder / 'stderr').read_text()}")
    peak_mb = int((folder / "usage").read_text()) * 1024 / 1e6
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak_mb)


def our_commands(folded: Path, pprof: Path) -> dict[str, list[Argument]]:
    return {
        "report": [PROGRAM, "report", pprof],
        "report --tree": [PROGRAM, "report", pprof, "--tree"],
        "diff": [PROGRAM, "diff", pprof, pprof],
        "SVG": [PROGRAM, "report", folded, "--format", "svg"],
    }


def contests(folder: Path, stacks: int) -> list[Contest]:
    folded, pprof = make_profiles(folder, stacks, 1)
    ours, larger = our_commands(folded, pprof), our_commands(*make_profiles(folder, stacks, GROWTH))
    go_pprof = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()
    top: list[Argument] = [go_pprof, "-top", "-symbolize=none", pprof]
    return [
        Contest("report / go tool pprof -top", ours["report"], top),
        Contest("SVG / flamegraph.pl", ours["SVG"], ["perl", FLAMEGRAPH, folded]),
        *(Contest(f"{name}: {GROWTH}x / 1x", larger[name], ours[name]) for name in ours),
    ]


def ratio_cell(pairs: list[tuple[float, float]]) -> str:
    ratios = [ours / theirs for ours, theirs in pairs]
    return f"{median(ratios):.3g} ({min(ratios):.3g}-{max(ratios):.3g})"


def hold(contest: Contest, rounds: int, folder: Path) -> list[str]:
    print(contest.name, file=sys.stderr)
    pairs = [(run(contest.command, folder), run(contest.yardstick, folder)) for _ in range(rounds)]
    sides = list(zip(*pairs))
    return [
        contest.name,
        " / ".join(f"{median(cost.wall_s for cost in side):.2f}" for side in sides),
        " / ".join(f"{median(cost.peak_mb for cost in side):.0f}" for side in sides),
        ratio_cell([(a.wall_s, b.wall_s) for a, b in pairs]),
        ratio_cell([(a.cpu_s, b.cpu_s) for a, b in pairs]),
        ratio_cell([(a.peak_mb, b.peak_mb) for a, b in pairs]),
    ]


def benchmark(arguments: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name:
        rows = [
            hold(contest, arguments.rounds, Path(name))
            for contest in contests(Path(name), arguments.stacks)
        ]
    return markdown([["", "seconds", "peak MB", "time", "CPU time", "memory"], *rows])
