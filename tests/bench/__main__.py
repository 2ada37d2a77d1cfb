"""The command line of `make bench`."""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from tests.bench import bpf, table
from tests.bench.measure import Measurement, measure
from tests.bench.tools import Bpfprof, Bpftrace, Perf, Tool
from tests.bench.workloads import WORKLOADS

TOOL_NAMES = ("bpfprof", "bpftrace", "perf")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m tests.bench")
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--tools", nargs="+", choices=TOOL_NAMES, default=TOOL_NAMES)
    add("--seconds", type=float, default=10, help="length of a run (default: 10)")
    add("--rounds", type=int, default=3, help="runs of each tool on each workload (default: 3)")
    add("--flags", type=shlex.split, default=[], help="for bpfprof, as in --flags='--unwind fp'")
    add("--json", type=Path, metavar="FILE", help="also save every measurement")
    add("--keep", type=Path, metavar="FOLDER", help="also save each tool's last output")
    arguments = parser.parse_args()
    if arguments.seconds <= 0 or arguments.rounds <= 0:
        parser.error("--seconds and --rounds must be above 0")
    return arguments


def run_once(workload: str, tool: Tool, seconds: float, keep: Path | None) -> Measurement:
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as name:
        folders = [Path(name, part) for part in ("workload", "tool")]
        for folder in (Path(name), *folders):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)  # servers drop root
        with WORKLOADS[workload].start(folders[0]) as target:
            measurement = measure(tool, target, seconds, folders[1])
        if keep:
            shutil.copytree(folders[1], keep, dirs_exist_ok=True)
        return measurement


def run_all(arguments: argparse.Namespace) -> table.Results:
    tools = dict(zip(TOOL_NAMES, (Bpfprof(arguments.flags), Bpftrace(), Perf())))
    results: table.Results = {}
    for workload in arguments.workloads:
        has_peers = WORKLOADS[workload].has_peers
        names = [name for name in arguments.tools if has_peers or name == "bpfprof"]
        results[workload] = {name: [] for name in names}
        for number in range(arguments.rounds):
            for name in names[::-1] if number % 2 else names:
                print(f"{workload}, round {number + 1}: {name}", file=sys.stderr)
                keep = arguments.keep and arguments.keep / f"{workload}-{name}"
                measurement = run_once(workload, tools[name], arguments.seconds, keep)
                results[workload][name].append(measurement)
    return results


def main() -> None:
    arguments = parse_arguments()
    if os.geteuid() != 0:
        sys.exit("The benchmark loads BPF programs: run it with sudo.")
    try:
        with bpf.timing_enabled():
            results = run_all(arguments)
    except (OSError, RuntimeError) as error:
        sys.exit(f"The benchmark stopped: {error}")
    print(table.render(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, default=asdict, indent=1) + "\n")


if __name__ == "__main__":
    main()
