"""How long the reader of a large profile's page waits, in headless Chromium. Needs no root."""

import argparse
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from tests.bench.reading import folded_lines
from tests.bench.table import markdown
from tests.support import browser
from tests.support.made_pprof import Sample, made_pprof
from tests.support.profiler import PROGRAM

THREADS = 16

_SET = "byId('{0}').{1}; byId('{0}').dispatchEvent(new Event('{2}'))"
_KEY = "byId('graph').dispatchEvent(new KeyboardEvent('keydown', {{ key: '{}' }}));"
ACTIONS = {
    "zoom": _KEY.format("ArrowUp") * 4 + _KEY.format("Enter"),
    "sort": "document.querySelector('th:nth-child(3) button').click()",
    "search": _SET.format("search", "value = 'step1'", "input"),
    "invert": "byId('invert').click()",
    "filter": _SET.format("thread", "selectedIndex = 1", "change"),
    "unfilter": _SET.format("thread", "selectedIndex = 0", "change"),
}


def make_profile(path: Path, stacks: int, seed: int) -> Path:
    samples = []
    for number, line in enumerate(folded_lines(stacks, seed)):
        stack, count = line.split()
        labels: dict[str, str | int] = {"thread": "worker", "tid": 1 + number % THREADS}
        samples.append(Sample(stack.split(";")[1:], int(count), labels))
    path.write_bytes(made_pprof(samples))
    return path


def waits_ms(driver: object, path: Path) -> list[float]:
    """Opening, then each action. A wait lasts until the result has been painted."""
    page = browser.Page(driver, path)
    waits = [page.run_painted("return performance.now()")]
    for script in ACTIONS.values():
        timed = f"const start = performance.now(); {script}; {browser.PAINTED}"
        waits.append(page.run(f"{timed} return performance.now() - start"))
    if complaints := page.complaints():
        raise RuntimeError("\n".join(complaints))
    return waits


def benchmark(arguments: argparse.Namespace) -> str:
    rows = [["page", "stacks", "MB", *(f"{name} ms" for name in ("open", *ACTIONS))]]
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name, browser.chromium() as driver:
        page = Path(name, "page.html")
        for stacks in (arguments.stacks // 10, arguments.stacks):
            profiles = [make_profile(Path(name, str(seed)), stacks, seed) for seed in (0, 1)]
            for command, files in (("report", profiles[:1]), ("diff", profiles)):
                subprocess.run([PROGRAM, command, *files, "-o", page], check=True)
                rounds = [waits_ms(driver, page) for _ in range(arguments.rounds)]
                waits = (f"{median(column):.0f}" for column in zip(*rounds))
                rows.append([command, f"{stacks:,}", f"{page.stat().st_size / 1e6:.1f}", *waits])
    return markdown(rows)
