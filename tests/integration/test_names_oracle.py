"""Frames and lines against llvm-symbolizer's, on random addresses. Needs no root."""

import json
import os
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.support.symbols import build_id_path, functions, output_of, symbolize
from tests.support.workloads import SOURCES

ADDRESSES = 10_000


def ask_llvm(symbolizer, binary, addresses, kind):
    flags = ["--output-style=JSON", "--no-demangle", f"--functions={kind}", f"--obj={binary}"]
    answers = output_of(symbolizer, *flags, input="".join(f"{a:#x}\n" for a in addresses))
    return [json.loads(line)["Symbol"] for line in answers.splitlines()]


def same_file(ours, theirs):
    """llvm-symbolizer 14 writes a relative compile directory twice, as in ./csu/./csu/init.c."""
    return os.path.normpath(theirs).endswith(os.path.normpath(ours))


def difference(ours, linkage, short, aliases):
    """What differs, or None. Any symbol of the function will do for the outermost frame."""
    if len(ours) != len(linkage):
        return "depth"
    for frame, theirs, plain in zip(ours, linkage, short):
        accepted = {theirs["FunctionName"], plain["FunctionName"]}
        if not frame["inlined"] and theirs["FunctionName"] in aliases:
            accepted |= aliases
        if frame["system_name"] not in accepted:
            return "name"
        if (frame["line"] or 0) != theirs["Line"]:
            return "line"
        if frame["line"] and not same_file(frame["file"], theirs["FileName"]):
            return "file"
    return None


def check_agreement(symbolizer, binary, symbol_file):
    names = defaultdict(set)
    for name, extent in functions(symbol_file).items():
        names[extent] |= {name, name.partition("@")[0]}
    extents, generator = list(names), random.Random(1)
    chosen = generator.choices(extents, weights=[len(extent) for extent in extents], k=ADDRESSES)
    addresses = [generator.choice(extent) for extent in chosen]

    ours, notes = symbolize(binary, addresses)
    # Given a stripped binary, llvm-symbolizer takes the debug file's DWARF but not its symbols.
    linkage = ask_llvm(symbolizer, symbol_file, addresses, "linkage")
    short = ask_llvm(symbolizer, symbol_file, addresses, "short")
    found = list(map(difference, ours, linkage, short, (names[extent] for extent in chosen)))
    wrong = [(hex(addresses[i]), ours[i], linkage[i]) for i, kind in enumerate(found) if kind]
    inlined = sum(len(frames) > 1 for frames in ours)
    print(f"{binary.name}: {inlined} inlined; differences: {Counter(filter(None, found))}")
    assert len(found) == ADDRESSES and inlined > ADDRESSES / 10 and notes == ""
    assert len(wrong) <= ADDRESSES / 1000, wrong[:3]


def test_libc_with_its_debug_package(need):
    libc = Path(output_of("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    symbol_file = build_id_path(Path("/usr/lib/debug"), libc)
    if not symbol_file.exists():
        pytest.skip("libc6-dbg is not installed")
    check_agreement(need("llvm-symbolizer"), libc, symbol_file)


def test_a_template_heavy_cpp_program(build, need):
    binary = build("names_large.cc", compiler=need("g++"))
    check_agreement(need("llvm-symbolizer"), binary, binary)


def test_a_rust_program(need, tmp_path):
    binary = tmp_path / "rust"
    output_of(need("rustc"), "-O", "-g", SOURCES / "names_array.rs", "-o", binary)
    check_agreement(need("llvm-symbolizer"), binary, binary)
