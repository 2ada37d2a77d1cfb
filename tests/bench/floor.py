"""What a target loses to sampling, beside an empty BPF program, which is the least possible."""

import argparse
import math
import os
import random
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from statistics import median

from tests.bench import bpf
from tests.bench.table import markdown
from tests.support.processes import running
from tests.support.profiler import PROGRAM
from tests.support.workloads import Builder

FREQUENCIES = (99, 999)
TURNS_A_ROUND = 60

# Sampling is on inside the context that this returns.
Switch = Callable[[], AbstractContextManager[object]]


@contextmanager
def _paused_bpfprof(pid: int, frequency: int) -> Iterator[Switch]:
    command = (PROGRAM, "--paused", "--pid", pid, "--freq", frequency)
    with running(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:

        def expect(words: bytes) -> None:
            if not any(words in line for line in process.stderr or ()):
                raise RuntimeError("bpfprof ended early")

        @contextmanager
        def switch() -> Iterator[None]:
            process.send_signal(signal.SIGUSR1)
            expect(b"Resumed")
            yield
            process.send_signal(signal.SIGUSR1)
            expect(b"Paused")

        expect(b"It is paused")
        yield switch


def _time_work(target: subprocess.Popen[bytes], switch: Switch) -> float:
    assert target.stdin and target.stdout
    with switch():
        target.stdin.write(b"\n")
        target.stdin.flush()
        return float(target.stdout.readline())


def _loss_cell(times: list[float], baseline: list[float]) -> str:
    """The median over the turns, with the 95% interval that their order gives."""
    losses = sorted(100 * (taken / base - 1) for taken, base in zip(times, baseline))
    rank = max(math.floor((len(losses) - 1.96 * math.sqrt(len(losses))) / 2) - 1, 0)
    return f"{median(losses):.2f}% ({losses[rank]:.2f} to {losses[-1 - rank]:.2f})"


def _row(target: subprocess.Popen[bytes], cpu: int, frequency: int, turns: int) -> list[str]:
    with _paused_bpfprof(target.pid, frequency) as ours:
        switches: list[Switch] = [nullcontext, lambda: bpf.empty_sampler(cpu, frequency), ours]
        times: list[list[float]] = [[] for _ in switches]
        for _ in range(turns):
            for index in random.sample(range(len(switches)), len(switches)):
                times[index].append(_time_work(target, switches[index]))
    alone, empty, sampled = times
    pairs = (empty, alone), (sampled, alone), (sampled, empty)
    return [str(frequency), *(_loss_cell(*pair) for pair in pairs)]


def benchmark(arguments: argparse.Namespace) -> str:
    cpu = max(os.sched_getaffinity(0))
    rows = [["Hz", "empty program", "bpfprof", "bpfprof beyond the empty program"]]
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as folder:
        program = Builder(Path(folder))("metronome.c")
        with running(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            os.sched_setaffinity(target.pid, {cpu})
            rows += [_row(target, cpu, hz, arguments.rounds * TURNS_A_ROUND) for hz in FREQUENCIES]
    return markdown(rows)
