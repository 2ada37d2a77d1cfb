"""The profilers: how each is started, and how its stacks are counted."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from tests.bench import bpf
from tests.support.folded import ENTRY_POINTS, Profile
from tests.support.processes import Argument
from tests.support.profiler import PROGRAM

FREQUENCY = 999


@dataclass(frozen=True)
class Tally:
    samples: int  # those that the tool reports as lost included
    whole: int
    copied: int | None = None


class Tool(ABC):
    """Commands run in an empty folder, with their output in its files `stdout` and `stderr`."""

    uses_bpf = True
    saved_file = ""

    @abstractmethod
    def record_command(self, target: int) -> list[Argument]:
        """Records until SIGINT."""

    @abstractmethod
    def is_sampling(self, pid: int, folder: Path) -> bool:
        ...

    def report_command(self) -> list[Argument] | None:
        """A second step, for a tool whose recording holds no stacks yet."""
        return None

    @abstractmethod
    def tally(self, folder: Path) -> Tally:
        ...


def _peer_is_whole(leaf_first: list[str]) -> bool:
    """`main` is enough, since frame pointers cannot lead through a libc that has none."""
    return bool(leaf_first) and (leaf_first[-1] in ENTRY_POINTS or "main" in leaf_first)


class Bpfprof(Tool):
    saved_file = "profile.pb.gz"

    def __init__(self, flags: list[str]) -> None:
        self._flags = flags

    def record_command(self, target: int) -> list[Argument]:
        outputs = ["-o", "-", "-o", self.saved_file, "--stats", "stats"]
        return [PROGRAM, "--pid", target, "--freq", FREQUENCY, *outputs, *self._flags]

    def is_sampling(self, pid: int, folder: Path) -> bool:
        return b"Sampling " in (folder / "stderr").read_bytes()

    def tally(self, folder: Path) -> Tally:
        stats = json.loads((folder / "stats").read_text())
        profile = Profile.parse((folder / "stdout").read_text(errors="replace"))
        whole = profile.where(lambda stack: stack.whole).samples + stats["kernel_only"]
        return Tally(profile.samples + sum(stats["lost"].values()), whole, stats["copied"])


class Bpftrace(Tool):
    # By default it drops stacks past the 4,096th, and rereads symbols for every frame.
    _SETTINGS = ("BPFTRACE_MAP_KEYS_MAX=65536", "BPFTRACE_CACHE_USER_SYMBOLS=1")
    _ENTRY = re.compile(r"^@\[[^,]*, (?P<user>.*?), .*?\]: (?P<count>\d+)$", re.M | re.S)

    def record_command(self, target: int) -> list[Argument]:
        probe = f"profile:hz:{FREQUENCY} /pid == {target}/"
        script = f"{probe} {{ @[comm, ustack, kstack] = count(); }}"
        return ["env", *self._SETTINGS, "bpftrace", "-e", script]

    def is_sampling(self, pid: int, folder: Path) -> bool:
        return bpf.has_sampler(pid)

    def tally(self, folder: Path) -> Tally:
        samples = whole = 0
        for entry in self._ENTRY.finditer((folder / "stdout").read_text(errors="replace")):
            frames = [frame.partition("+")[0] for frame in entry["user"].split()]
            samples += int(entry["count"])
            whole += int(entry["count"]) * _peer_is_whole(frames)
        return Tally(samples, whole)


class Perf(Tool):
    uses_bpf = False
    saved_file = "perf.data"
    _FRAME = re.compile(r"^\t *[0-9a-f]+ ([^+\s]+)", re.M)

    def record_command(self, target: int) -> list[Argument]:
        flags = ["--call-graph", "dwarf", "--no-buildid-cache", "--output", "perf.data"]
        return ["perf", "record", "--pid", target, "--freq", FREQUENCY, *flags]

    def is_sampling(self, pid: int, folder: Path) -> bool:
        data = folder / "perf.data"
        return data.exists() and data.stat().st_size > 0

    def report_command(self) -> list[Argument]:
        return ["perf", "script", "--input", "perf.data"]

    def tally(self, folder: Path) -> Tally:
        samples = (folder / "stdout").read_text(errors="replace").strip().split("\n\n")
        stacks = [self._FRAME.findall(sample) for sample in samples]
        return Tally(len(stacks), sum(map(_peer_is_whole, stacks)))
