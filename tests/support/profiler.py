"""Runs bpfprof as a user would, and checks that each recording accounts for its samples."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.folded import Profile
from tests.support.processes import Argument, let_it_work, running, wait_until, words

PROGRAM = Path(os.environ.get("BPFPROF", Path(__file__).parents[2] / "build/bpfprof")).absolute()
TIMEOUT_S = 120


@dataclass(frozen=True, repr=False)
class Recording:
    profile: Profile
    stats: dict[str, Any]
    stderr: str

    @property
    def lost(self) -> int:
        return int(sum(self.stats["lost"].values()))

    @property
    def incomplete(self) -> int:
        return int(sum(self.stats["incomplete"].values()))

    def check_accounts(self) -> None:
        """The folded lines, the whole stacks and the cut ones must add up to one number."""
        assert self.stats["samples"] == self.stats["complete"] + self.incomplete, self
        assert self.stats["samples"] == self.profile.samples, self
        # Where samples weigh differently, folded counts follow that, while the stats count them.
        is_even = self.stats["event"] == "cpu-clock" and "--max-overhead" not in self.stderr
        if is_even or self.stats["unit"] != "samples" or not self.incomplete:
            cut = self.profile.where(lambda stack: stack.truncated)
            assert cut.samples == self.incomplete, self

    def __repr__(self) -> str:
        totals = {key: value for key, value in self.stats.items() if key != "tasks"}
        return f"{self.profile!r}\n{totals}\n{self.stderr}"


@dataclass(frozen=True)
class Recorder:
    """A bpfprof that is still running."""

    process: subprocess.Popen[bytes]
    folder: Path

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(errors="surrogateescape")

    def wait_for_sampling(self) -> None:
        def has_begun() -> bool:
            has_ended = self.process.poll() is not None
            return has_ended or "\nSampling " in "\n" + self.read("stderr")

        wait_until(has_begun, "sampling to begin")
        assert self.process.returncode in (None, 0), self.read("stderr")

    def resume(self) -> None:
        """For a run that began with --paused."""
        self.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: "Resumed" in self.read("stderr"), "sampling")

    def finish(self, status: int = 0) -> Recording:
        """Waits for the run to end by itself."""
        assert self.process.wait(TIMEOUT_S) == status, self.read("stderr")
        stats = json.loads(self.read("stats"))
        recording = Recording(Profile.parse(self.read("stdout")), stats, self.read("stderr"))
        recording.check_accounts()
        return recording

    def stop(self, how: signal.Signals = signal.SIGINT) -> Recording:
        self.process.send_signal(how)
        return self.finish()


@contextmanager
def _launch(
    arguments: Sequence[Argument], prefix: Sequence[Argument], options: dict[str, Any]
) -> Iterator[Recorder]:
    with tempfile.TemporaryDirectory(prefix="bpfprof-run-") as name:
        folder = Path(name)
        command = [*prefix, PROGRAM, "--stats", folder / "stats", *arguments]
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            with running(*command, stdout=stdout, stderr=stderr, **options) as process:
                yield Recorder(process, folder)


@contextmanager
def recording(
    *arguments: Argument, prefix: Sequence[Argument] = (), **options: Any
) -> Iterator[Recorder]:
    """Starts a recording, and enters the block once it samples."""
    with _launch(arguments, prefix, options) as recorder:
        recorder.wait_for_sampling()
        yield recorder


def record(
    *arguments: Argument, status: int = 0, prefix: Sequence[Argument] = (), **options: Any
) -> Recording:
    """Records to the end. `prefix` goes before bpfprof; `options` (env, cwd) go to Popen."""
    with _launch(arguments, prefix, options) as recorder:
        return recorder.finish(status)


def record_work(pids: Sequence[int], *arguments: Argument, **options: Any) -> Recording:
    """Records until each of those processes has had some 50 samples' worth of CPU time."""
    with recording("-F999", *arguments, **options) as recorder:
        for pid in pids:
            let_it_work(pid, 0.06)
        return recorder.stop()


def run(
    *arguments: Argument, prefix: Sequence[Argument] = (), program: Path = PROGRAM, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs any bpfprof command and checks nothing."""
    command = words([*prefix, program, *arguments])
    return subprocess.run(
        command, capture_output=True, errors="surrogateescape", timeout=TIMEOUT_S, **options
    )


def run_unread(*arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
    """Like `run`, into a pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        options.update(stdout=pipe, stderr=subprocess.PIPE)
        return subprocess.run(words([PROGRAM, *arguments]), text=True, timeout=TIMEOUT_S, **options)
