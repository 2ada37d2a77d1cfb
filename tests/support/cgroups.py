"""Cgroups (v2) that are removed again."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import wait_until


@dataclass(frozen=True)
class Cgroup:
    mount: Path
    name: str  # as in /proc/PID/cgroup

    @property
    def path(self) -> Path:
        return self.mount / self.name.lstrip("/")

    @property
    def enter(self) -> list[str | Path]:
        """A prefix that runs a command in this cgroup."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.path / "cgroup.procs"]

    def create(self, relative: str) -> "Cgroup":
        child = Cgroup(self.mount, f"{self.name.rstrip('/')}/{relative}")
        child.path.mkdir(parents=True)
        return child

    def remove(self) -> None:
        """Kills what still runs here or below."""
        (self.path / "cgroup.kill").write_text("1")
        events = self.path / "cgroup.events"
        wait_until(lambda: "populated 0" in events.read_text(), f"{self.name} to empty")
        for folder, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(folder)


def own_cgroup() -> Cgroup | None:
    """None when there is no cgroup v2 that we may write to."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    for _, mount, kind, *_ in mounts:
        if kind == "cgroup2" and os.access(mount, os.W_OK):
            name = ("\n" + Path("/proc/self/cgroup").read_text()).partition("\n0::")[2]
            return Cgroup(Path(mount), name.splitlines()[0])
    return None


@contextmanager
def temporary_cgroup(parent: Cgroup) -> Iterator[Cgroup]:
    cgroup = parent.create(f"bpfprof-test-{secrets.token_hex(4)}")
    try:
        yield cgroup
    finally:
        cgroup.remove()
