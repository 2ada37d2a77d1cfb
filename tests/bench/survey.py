"""How many stacks are whole in real programs: libraries full of assembly, and other compilers."""

import argparse
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.bench.table import markdown
from tests.bench.tools import FREQUENCY
from tests.support import profiler
from tests.support.folded import ENTRY_POINTS
from tests.support.workloads import SOURCES

PACKAGES = Path(__file__).parents[2] / "scripts/packages"


class Program(NamedTuple):
    """Both commands run in a folder that holds the files of tests/workloads/survey."""

    run: str
    prepare: str = "true"
    lacks_tables: bool = False  # for much of its time, so perf is measured too


def _c(source: str, flags: str, compiler: str = "gcc", lacks_tables: bool = False) -> Program:
    return Program("./program", f"{compiler} -O2 {source} {flags} -o program", lacks_tables)


def _video(frames: int) -> str:
    return f"ffmpeg -v error -f lavfi -i testsrc2=size=640x360 -frames:v {frames}"


def _repeat(times: int, command: str) -> str:
    return f"sh -ec 'for n in $(seq {times}); do {command}; done'"


def _packer(command: str, times: int) -> Program:
    return Program(_repeat(times, f"{command} </usr/bin/python3 | {command.split()[0]} -d >out"))


AWK = 'BEGIN { for (i = 0; i < 1500000; i++) seen[i % 999] = sprintf("%d", i * 1.5) }'
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
# Pollard's rho takes some ten million steps to find the smaller prime.
LONG_NUMBER = 100_000_000_000_031 * (2**127 - 1)
PROGRAMS = {
    "musl, dynamic": _c("libc_calls.c", "", "musl-gcc", True),
    "musl, static": _c("libc_calls.c", "-static", "musl-gcc", True),
    "musl, in a thread": _c("libc_calls.c", "", "musl-gcc")._replace(run="./program 1.5 thread"),
    "busybox-static awk": Program(f"busybox awk '{AWK}'", lacks_tables=True),
    "C without tables": _c("libc_calls.c", NO_TABLES, "gcc", True),
    "libx264": Program(f"{_video(200)} -c:v libx264 -f null -", lacks_tables=True),
    "libx265": Program(
        f"{_video(90)} -c:v libx265 -x265-params log-level=error -f null -", lacks_tables=True
    ),
    "libvpx": Program(f"{_video(60)} -c:v libvpx-vp9 -cpu-used 4 -f null -", lacks_tables=True),
    "dav1d": Program(
        "ffmpeg -v error -c:v libdav1d -stream_loop 40 -i av1.mkv -f null -",
        f"{_video(30)} -c:v libaom-av1 -cpu-used 8 -usage realtime av1.mkv",
        lacks_tables=True,
    ),
    "libjpeg-turbo": Program(
        _repeat(12, "cjpeg large.ppm | djpeg >out"),
        "ffmpeg -v error -f lavfi -i testsrc2=size=4000x3000 -frames:v 1 large.ppm",
        lacks_tables=True,
    ),
    "GMP": Program(f"sh -c 'exec factor {LONG_NUMBER} >out'", lacks_tables=True),
    "nettle": _c("nettle.c", "-lnettle", lacks_tables=True),
    "libgcrypt": _c("gcrypt.c", "-lgcrypt"),
    "OpenSSL": _c("openssl.c", "-lcrypto"),
    "libsodium": _c("sodium.c", "-lsodium"),
    "zstd": _packer("zstd -12", 3),
    "xz": _packer("xz -1", 1),
    "lz4": _packer("lz4 -9", 5),
    "brotli": _packer("brotli -q 8", 1),
    "OpenBLAS": _c("blas.c", "-lopenblas")._replace(run="env OPENBLAS_NUM_THREADS=1 ./program"),
    "FFTW": _c("fftw.c", "-lfftw3"),
    "OCaml": Program("./program", "ocamlopt words.ml -o program"),
    "Haskell": Program("./program", "ghc -O words.hs -o program", lacks_tables=True),
    "Pascal": Program("./program", "fpc -O2 -Xs- words.pas -oprogram", lacks_tables=True),
    "D": Program("./program", "gdc -O2 words.d -o program"),
    "Fortran": Program("./program", "gfortran -O2 -fno-inline matrices.f90 -o program"),
    "LuaJIT": Program("luajit words.lua", lacks_tables=True),
    "Node.js": Program("node words.js", lacks_tables=True),
}

_PERF_FRAME = re.compile(r"^\t *([0-9a-f]+) (\S+)", re.M)
_ENTRY_BYTES = 64
_NEAR_ROOTS = ENTRY_POINTS | {"main", "__libc_start_call_main", "start_thread"}


def _entry_offset(command: str, folder: Path) -> int:
    """Where in its file a program starts. perf gives offsets, and a stripped entry has no name."""
    data = (folder / (shutil.which(command) or command)).read_bytes()
    entry, headers, size, count = struct.unpack_from("<24xQQ14xHH", data)
    segments = (struct.unpack_from("<8xQQ8xQ", data, headers + n * size) for n in range(count))
    return int(next(entry - at + offset for offset, at, span in segments if 0 <= entry - at < span))


def _perf_whole_share(command: list[str], folder: Path) -> float:
    """With its largest copy of the stack, so that perf does not fail for want of bytes."""
    flags = ["--quiet", "--freq", "499", "--call-graph", "dwarf,65528", "--no-buildid-cache"]
    subprocess.run(["perf", "record", *flags, "--", *command], cwd=folder, check=True)
    script = ["perf", "script", "--no-inline", "--fields", "comm,ip,sym", "--max-stack", "2048"]
    text = subprocess.check_output(script, cwd=folder, text=True, errors="replace")
    stacks = [_PERF_FRAME.findall(sample) for sample in text.strip().split("\n\n")]
    entry = _entry_offset(command[0], folder)

    def is_whole(frames: list[tuple[str, str]]) -> bool:
        has_entry = any(0 <= int(offset, 16) - entry < _ENTRY_BYTES for offset, _ in frames[-1:])
        return has_entry or any(name in _NEAR_ROOTS for _, name in frames)

    return sum(map(is_whole, stacks)) / len(stacks)


def _cells(program: Program, folder: Path, arguments: argparse.Namespace) -> list[str]:
    subprocess.run(program.prepare, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    command = shlex.split(program.run)
    flags = ["--freq", FREQUENCY, "-o", "-", "-o", "profile.pb.gz", *arguments.flags]
    recording = profiler.record(*flags, "--", *command, cwd=folder)
    stats = recording.stats
    samples = stats["samples"] + recording.lost
    reasons = {**stats["incomplete"], **stats["lost"]}
    has_peer = program.lacks_tables and "perf" in arguments.tools
    return [
        f"{samples:,}",
        f"{stats['complete'] / samples:.1%}",
        f"{stats['derived'] / samples:.1%}",
        f"{_perf_whole_share(command, folder):.1%}" if has_peer else "",
        ", ".join(f"{count} {reason}" for reason, count in reasons.items() if count),
    ]


def benchmark(arguments: argparse.Namespace) -> str:
    subprocess.run([PACKAGES, "install", "survey"], check=True)
    rows = [["program", "samples", "whole", "derived", "whole with perf", "cut or lost"]]
    for title in arguments.programs:
        print(title, file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as top:
            shutil.copy(SOURCES / "workload.h", top)
            folder = Path(shutil.copytree(SOURCES / "survey", Path(top, "survey")))
            rows.append([title, *_cells(PROGRAMS[title], folder, arguments)])
            if arguments.keep:
                shutil.copytree(folder, arguments.keep / title, dirs_exist_ok=True)
    return markdown(rows)
