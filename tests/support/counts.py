"""Runs `stat`, reads what it and perf print, and lays out made-up sysfs trees."""

import json
import os
import re
from pathlib import Path
from typing import Any

from tests.support import profiler
from tests.support.processes import Argument

MACHINES = Path(__file__).parents[1] / "data/pmus"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class Counts(dict[str, Any]):
    """The JSON of `stat`."""

    def event(self, name: str) -> dict[str, Any]:
        return next(event for event in self["events"] if event["name"] == name)

    def value(self, name: str) -> Any:
        return self.event(name)["value"]

    def ids(self, key: str = "verdicts") -> list[str]:
        return [verdict["id"] for verdict in self[key]]


def stat(*arguments: Argument, status: int = 0, **options: Any) -> Counts:
    result = profiler.run("stat", "--json", *arguments, **{"input": "", **options})
    assert result.returncode == status, result.stderr
    return Counts(json.loads(result.stdout))


def made_up_machine(name: str, folder: Path) -> dict[str, str]:
    """An environment in which bpfprof and perf see the PMUs of tests/data/pmus/NAME.txt."""
    devices = folder / name / "bus/event_source/devices"
    for line in (MACHINES / f"{name}.txt").read_text().splitlines():
        relative, text = line.split(" ", 1)
        path = Path(os.path.normpath(devices / relative))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    cpus = folder / name / "devices/system/cpu"
    cpus.mkdir(parents=True, exist_ok=True)
    (cpus / "online").write_text(Path("/sys/devices/system/cpu/online").read_text())
    for pmu in devices.iterdir():  # where perf looks for a hybrid CPU
        if not (link := folder / name / "devices" / pmu.name).exists():
            link.symlink_to(pmu)
    return {**os.environ, "SYSFS_PATH": str(folder / name)}


def attributes(verbose_output: str) -> list[dict[str, str]]:
    """Each perf_event_attr. perf names a union's field as in `{ bp_addr, config1 }`."""
    blocks = re.findall(r"^perf_event_attr.*\n((?:  .*\n)+)", verbose_output, re.M)
    return [dict(re.findall(r"(\w+)(?: })? +(\S+)$", block, re.M)) for block in blocks]
