"""Asks bpfprof and binutils about a binary's code, and makes stripped copies of binaries."""

import json
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tests.support import profiler
from tests.support.processes import Argument, words

Frame = dict[str, Any]


def output_of(*command: Argument, **options: Any) -> str:
    result = subprocess.run(
        words(command), check=True, stdout=subprocess.PIPE, text=True, **options
    )
    return str(result.stdout)


def symbolize(
    binary: Path, addresses: Iterable[int], *flags: Argument, **options: Any
) -> tuple[list[list[Frame]], str]:
    """Each address's frames, innermost first, and the notes."""
    result = profiler.run("symbolize", "--json", *flags, binary, *map(hex, addresses), **options)
    assert result.returncode == 0, result.stderr
    return [entry["frames"] for entry in json.loads(result.stdout)["addresses"]], result.stderr


def paths_at(
    binary: Path, addresses: Iterable[int], *flags: Argument, **options: Any
) -> tuple[set[str], str]:
    """The distinct answers, written as in a folded line ("spin;mix"), and the notes."""
    answers, notes = symbolize(binary, addresses, *flags, **options)
    return {";".join(frame["name"] for frame in reversed(frames)) for frames in answers}, notes


def functions(binary: Path) -> dict[str, range]:
    """The addresses of each function in the symbol table."""
    listing = output_of("nm", "--defined-only", "--print-size", binary)
    return {
        name: range(int(start, 16), int(start, 16) + int(size, 16))
        for start, size, name in re.findall(r"^(\w+) (\w+) [tTwWi] (.+)$", listing, re.MULTILINE)
    }


def section(binary: Path, name: str) -> tuple[range, int]:
    """A section's addresses, and its offset in the file."""
    listing = output_of("readelf", "--sections", "--wide", binary, stderr=subprocess.DEVNULL)
    match = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", listing)
    assert match, f"{binary} has no {name}"
    address, offset, size = (int(field, 16) for field in match.groups())
    return range(address, address + size), offset


def build_id(binary: Path) -> str:
    return output_of("readelf", "--notes", binary).split("Build ID: ")[1].split()[0]


def build_id_path(folder: Path, binary: Path) -> Path:
    """Where a debug folder keeps that binary's debug file."""
    identity = build_id(binary)
    return folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def copy(source: Path, destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, destination))


def debug_file(binary: Path, destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    output_of("objcopy", "--only-keep-debug", binary, destination)
    return destination


def stripped(binary: Path, destination: Path, link: Path | None = None) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    flags = [f"--add-gnu-debuglink={link}"] if link else []
    output_of("objcopy", "--strip-all", *flags, binary, destination)
    return destination


def with_section_size(binary: Path, name: str, size: int, destination: Path) -> Path:
    """A sparse copy, which still runs, in which a section really has that size."""
    listing = output_of("readelf", "--sections", "--wide", binary)
    (index,) = re.findall(rf"\[ *(\d+)\] {re.escape(name)} ", listing)
    with open(copy(binary, destination), "r+b") as file:
        (headers,) = struct.unpack_from("<Q", file.read(64), 0x28)
        file.seek(headers + 64 * int(index) + 32)
        file.write(struct.pack("<Q", size))
        file.truncate(binary.stat().st_size + size)
    return destination


def line_of(source: Path, text: str) -> int:
    """The number of the one line that holds `text`."""
    (number,) = (i for i, line in enumerate(source.read_text().split("\n"), 1) if text in line)
    return number
