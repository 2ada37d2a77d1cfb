"""What the pictures cost on a large profile: `python3 -m tests.bench.pictures`."""

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support import browser
from tests.support.made_pprof import Sample, made_pprof
from tests.support.processes import Argument, words
from tests.support.profiler import PROGRAM

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FUNCTIONS = 20_000

_SET = "const control = byId('{}'); control.{}; control.dispatchEvent(new Event('{}'))"
_KEY = "byId('graph').dispatchEvent(new KeyboardEvent('keydown', {{ key: '{}' }}));"
ACTIONS = {
    "search": _SET.format("search", "value = 'function_1'", "input"),
    "clear the search": _SET.format("search", "value = ''", "input"),
    "sort": "document.querySelector('th:nth-child(3) button').click()",
    "zoom": _KEY.format("ArrowUp") * 3 + _KEY.format("Enter"),
    "invert": "byId('invert').click()",
    "invert back": "byId('invert').click()",
    "filter by thread": _SET.format("thread", "selectedIndex = 1", "change"),
    "clear the filter": _SET.format("thread", "selectedIndex = 0", "change"),
}


def large_profile(stacks: int, seed: int) -> bytes:
    """Distinct walks of 10 to 40 calls through one call graph, a few of them hot."""
    chance = random.Random(seed)
    walks: dict[tuple[int, ...], None] = {}
    while len(walks) < stacks:
        walk = [0]
        for _ in range(chance.randint(10, 40)):
            walk.append((walk[-1] * 31 + int(chance.expovariate(1.2)) * 977 + 1) % FUNCTIONS)
        walks[tuple(walk)] = None
    names = [f"module_{number % 50}::function_{number}" for number in range(FUNCTIONS)]
    return made_pprof(
        Sample(
            [names[function] for function in walk],
            int(chance.paretovariate(1.5)),
            {"thread": f"pool-{number % 4}", "tid": 100 + number % 16},
        )
        for number, walk in enumerate(walks)
    )


def seconds_of(*command: Argument, output: Path | None = None) -> float:
    start = time.monotonic()
    result = subprocess.run(words(command), check=True, capture_output=True)
    seconds = time.monotonic() - start
    if output:
        output.write_bytes(result.stdout)
    return seconds


def measure_writing(folder: Path) -> dict[str, float]:
    folded, first, second = (folder / name for name in ("first.folded", "first.pb", "second.pb"))
    ours = seconds_of(PROGRAM, "report", folded, "-o", folder / "ours.svg")
    theirs = seconds_of("perl", FLAMEGRAPH, folded, output=folder / "theirs.svg")
    page = seconds_of(PROGRAM, "report", first, "-o", folder / "report.html")
    seconds_of(PROGRAM, "diff", first, second, "-o", folder / "diff.html")
    return {
        "write the SVG, s": ours,
        "flamegraph.pl, s": theirs,
        "SVG / flamegraph.pl": ours / theirs,
        "write the page, s": page,
        "the page, MB": (folder / "report.html").stat().st_size / 1e6,
    }


def measure_page(driver: object, path: Path, actions: dict[str, str]) -> dict[str, float]:
    """Each time runs until the result has been painted."""
    page = browser.Page(driver, path)
    figures = {f"{path.name}: open, s": page.run_painted("return performance.now()") / 1000}
    for name, script in actions.items():
        timed = f"const start = performance.now(); {script}; {browser.PAINTED}"
        milliseconds = page.run(f"{timed} return performance.now() - start")
        figures[f"{path.name}: {name}, s"] = milliseconds / 1000
    if complaints := page.complaints():
        raise RuntimeError("\n".join(complaints))
    return figures


def measure(driver: object, stacks: int, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name:
        folder = Path(name)
        (folder / "first.pb").write_bytes(large_profile(stacks, 1))
        (folder / "second.pb").write_bytes(large_profile(stacks, 2))
        seconds_of(PROGRAM, "report", folder / "first.pb", "-o", folder / "first.folded")
        results = [
            measure_writing(folder)
            | measure_page(driver, folder / "ours.svg", {})
            | measure_page(driver, folder / "report.html", ACTIONS)
            | measure_page(driver, folder / "diff.html", ACTIONS)
            for _ in range(rounds)
        ]
    return {key: median(result[key] for result in results) for key in results[0]}


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m tests.bench.pictures")
    parser.add_argument("--stacks", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with browser.chromium() as driver:
        columns = [measure(driver, stacks, arguments.rounds) for stacks in arguments.stacks]
    print("| stacks |", " | ".join(f"{stacks:,}" for stacks in arguments.stacks), "|")
    print("|---" * (len(columns) + 1) + "|")
    for key in columns[0]:
        print(f"| {key} |", " | ".join(f"{column[key]:.2f}" for column in columns), "|")


if __name__ == "__main__":
    main()
