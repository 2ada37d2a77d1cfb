"""The kernel's own account of a process's BPF programs and maps, and an empty program."""

import ctypes
import fcntl
import os
import platform
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

_SYS_BPF, _SYS_PERF_EVENT_OPEN = {"x86_64": (321, 298), "aarch64": (280, 241)}[platform.machine()]
_BPF_PROG_LOAD = 5
_BPF_PROG_GET_FD_BY_ID = 13
_BPF_ENABLE_STATS = 32
_BPF_STATS_RUN_TIME = 0
_BPF_PROG_TYPE_PERF_EVENT = 7
_PERF_TYPE_SOFTWARE = 1
_PERF_COUNT_SW_CPU_CLOCK = 0
_PERF_EVENT_IOC_SET_BPF = 0x40042408


@contextmanager
def _opened(number: int, *arguments: int | bytes) -> Iterator[int]:
    """Makes a system call that returns a descriptor."""
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(number, *arguments)
    if descriptor < 0:
        cause = ctypes.get_errno()
        raise OSError(cause, f"system call {number}: {os.strerror(cause)}")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _descriptor(command: int, argument: int) -> AbstractContextManager[int]:
    return _opened(_SYS_BPF, command, struct.pack("I", argument), 4)


@contextmanager
def empty_sampler(cpu: int, frequency: int) -> Iterator[None]:
    """Interrupts a CPU that often, to run a program that returns at once."""
    code = ctypes.create_string_buffer(struct.pack("B7xB7x", 0xB7, 0x95))  # r0 = 0; exit
    licence = ctypes.create_string_buffer(b"GPL")
    load = struct.pack(
        "IIQQ", _BPF_PROG_TYPE_PERF_EVENT, 2, *map(ctypes.addressof, (code, licence))
    )
    period_ns = 10**9 // frequency
    event = struct.pack("IIQQ40x", _PERF_TYPE_SOFTWARE, 64, _PERF_COUNT_SW_CPU_CLOCK, period_ns)
    with _opened(_SYS_BPF, _BPF_PROG_LOAD, load, len(load)) as program:
        with _opened(_SYS_PERF_EVENT_OPEN, event, -1, cpu, -1, 0) as ticks:
            fcntl.ioctl(ticks, _PERF_EVENT_IOC_SET_BPF, program)
            yield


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
    return any(int(fields["prog_type"]) == _BPF_PROG_TYPE_PERF_EVENT for fields in programs)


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
            if (int(fields["prog_type"]) == _BPF_PROG_TYPE_PERF_EVENT) == samplers
        )
