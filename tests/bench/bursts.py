"""How many samples take the copy path, and how many are cut, when new code starts."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.bench.table import markdown
from tests.support import profiler
from tests.support.processes import Argument
from tests.support.workloads import Builder

FAULT_RUNS = 100
EVERY_FAULT = ("-e", "page-faults", "-c", 1)
STORM = "for n in $(seq 1000); do /bin/true; ls /; date; cat /etc/passwd; done >/dev/null"
LARGE_SOURCE = """
#include <regex>
bool matches(const char *text) { return std::regex_search(text, std::regex("a+b")); }
"""
LARGE_SCRIPT = """
const rows = Array.from({length: 1e4}, (_, n) => ({n, text: "row " + n}));
for (const end = Date.now() + 2000; Date.now() < end; ) JSON.parse(JSON.stringify(rows));
"""
LARGE = """
/usr/bin/clang++ -O2 -c large.cc
/usr/bin/g++ -O2 -c large.cc
node large.js
ffmpeg -v error -f lavfi -i testsrc2=duration=4:size=1280x720 -c:v libx264 -f null -
"""


def _row(title: str, runs: int, folder: Path, *arguments: Argument) -> list[str]:
    stats = [profiler.record(*arguments, cwd=folder).stats for _ in range(runs)]
    samples, copied = (sum(one[key] for one in stats) for key in ("samples", "copied"))
    cut = [one["incomplete"].get("loader_behind", 0) for one in stats]
    figures = f"{samples // runs:,}", f"{copied / samples:.2%}", f"{sum(map(bool, cut))}"
    return [title, f"{runs}", *figures, f"{max(cut)}"]


def benchmark(arguments: argparse.Namespace) -> str:
    rows = [["workload", "runs", "samples a run", "copied", "runs with a cut", "most cut"]]
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name:
        folder = Path(name)
        (folder / "large.cc").write_text(LARGE_SOURCE)
        (folder / "large.js").write_text(LARGE_SCRIPT)
        faults = Builder(folder)("waits.c", "-pthread"), "faults", 30
        cases: dict[str, tuple[int, tuple[Argument, ...]]] = {
            "every fault": (FAULT_RUNS, (*EVERY_FAULT, "--", *faults)),
            "every fault, through env": (FAULT_RUNS, (*EVERY_FAULT, "--", "env", *faults)),
            "4,000 short processes": (arguments.rounds, ("--", "sh", "-c", STORM)),
            "four large programs": (arguments.rounds, ("--", "sh", "-ec", LARGE)),
        }
        for title, (runs, command) in cases.items():
            rows.append(_row(title, runs, folder, *arguments.flags, *command))
            print(*rows[-1], sep=", ", file=sys.stderr)
    return markdown(rows)
