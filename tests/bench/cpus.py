"""The kernel memory of a recording of the whole machine, in guests with more and more CPUs."""

import argparse
import re

from tests.bench.table import markdown
from tests.guest.machine import booted

CPU_COUNTS = (2, 16, 64)
MODES = {"99 Hz": "-F 99", "999 Hz": "-F 999", "99 Hz, 128M": "-F 99 --max-memory=128M"}
READ = "cat /proc/meminfo /proc/zoneinfo"
NOT_THE_KERNELS = ("MemFree", "AnonPages", "Cached", "PageTables")
PAGE_BYTES = 4096


def _kernel_bytes(text: str) -> int:
    """Free pages on the CPUs' own lists, each a `count` in zoneinfo, are not in MemFree."""
    sizes = {name: int(size) << 10 for name, size in re.findall(r"(\w+): +(\d+) kB", text)}
    listed = PAGE_BYTES * sum(map(int, re.findall(r"\bcount: +(\d+)", text)))
    return sizes["MemTotal"] - listed - sum(sizes[name] for name in NOT_THE_KERNELS)


def _measure(cpus: int) -> list[str]:
    """The kernel frees maps some time after a run, so each mode waits until they are gone."""
    cells = []
    with booted(f"x86_64-6.12-smp{cpus}") as guest:
        for flags in MODES.values():
            guest.run("while grep -q 'bpf_map\\|ringbuf' /proc/vmallocinfo; do sleep 1; done")
            before = _kernel_bytes(guest.run(f"sleep 2; {READ}"))
            guest.run(f"bpfprof --all {flags} -- sh -c '{READ} >during'")
            cells.append(f"{(_kernel_bytes(guest.run('cat during')) - before) / 1e6:.1f}")
    return cells


def benchmark(_: argparse.Namespace) -> str:
    rows = [["CPUs", *(f"MB at {mode}" for mode in MODES)]]
    for cpus in CPU_COUNTS:
        rows.append([str(cpus), *_measure(cpus)])
    return markdown(rows)
