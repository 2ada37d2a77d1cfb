"""The kernel's own account of a process's BPF programs and maps."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_SYS_BPF = {"x86_64": 321, "aarch64": 280}
_BPF_PROG_GET_FD_BY_ID = 13
_BPF_ENABLE_STATS = 32
_BPF_STATS_RUN_TIME = 0
_BPF_PROG_TYPE_PERF_EVENT = "7"


@contextmanager
def _descriptor(command: int, argument: int) -> Iterator[int]:
    """Makes a bpf() call that takes one number and returns a descriptor."""
    attribute = ctypes.c_uint32(argument)
    libc = ctypes.CDLL(None, use_errno=True)
    number = _SYS_BPF[platform.machine()]
    descriptor = libc.syscall(number, command, ctypes.byref(attribute), ctypes.sizeof(attribute))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"bpf({command}): {os.strerror(ctypes.get_errno())}")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def timing_enabled() -> Iterator[None]:
    """Has the kernel time BPF programs. Unlike the sysctl, this ends with our process."""
    with _descriptor(_BPF_ENABLE_STATS, _BPF_STATS_RUN_TIME):
        yield


def _read_fields(fdinfo: Path) -> dict[str, str]:
    lines = (line.partition(":") for line in fdinfo.read_text().splitlines())
    return {key: value.strip() for key, _, value in lines}


def _objects(pid: int, id_field: str) -> dict[int, dict[str, str]]:
    found = {}
    for fdinfo in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            fields = _read_fields(fdinfo)
            # A link shows its program's ID too, but has no memory of its own.
            if id_field in fields and "memlock" in fields:
                found[int(fields[id_field])] = fields
    return found


def map_bytes(pid: int) -> int:
    return sum(int(fields["memlock"]) for fields in _objects(pid, "map_id").values())


def has_sampler(pid: int) -> bool:
    programs = _objects(pid, "prog_id").values()
    return any(fields["prog_type"] == _BPF_PROG_TYPE_PERF_EVENT for fields in programs)


class Programs:
    """Holds a process's programs until `stack` closes, so that their totals outlive the process."""

    def __init__(self, pid: int, stack: ExitStack) -> None:
        self._descriptors = [
            stack.enter_context(_descriptor(_BPF_PROG_GET_FD_BY_ID, program))
            for program in _objects(pid, "prog_id")
        ]

    def run_time_ns(self, *, samplers: bool) -> int:
        """Of the perf_event programs, or of all the others."""
        programs = (_read_fields(Path(f"/proc/self/fdinfo/{fd}")) for fd in self._descriptors)
        return sum(
            int(fields["run_time_ns"])
            for fields in programs
            if (fields["prog_type"] == _BPF_PROG_TYPE_PERF_EVENT) == samplers
        )
