"""`bpfprof symbolize`, and through it the names that a file gives of itself. Needs no root."""

import json
import os
import random
import re
import struct

import pytest

from tests.support import profiler
from tests.support.symbols import copy, functions, line_of, output_of, paths_at, section
from tests.support.symbols import stripped, symbolize, with_section_size
from tests.support.workloads import SOURCES


# A function, and its DWARF 4 unit: 32 MB of entries that take 32 bytes each.
LARGE_UNIT = """
.text; other: ret; .type other, @function; .size other, 1
.section .debug_abbrev
abbreviations: .byte 1, 0x11, 1, 0x11, 1, 0x12, 0xb, 0, 0,  2, 0x34, 0, 3, 8, 0, 0,  0
.section .debug_info
.long 2f - 1f
1: .short 4; .long abbreviations; .byte 8, 1; .quad other; .byte 1
.rept 1 << 20
.asciz "\\2a_variable_with_a_longish_name"
.endr
.byte 0
2: .section .note.GNU-stack, ""
"""


def symbolize_measured(binary, addresses, folder):
    """Adds the peak memory in KB, which counts the pages of the binary that were read."""
    prefix = ["time", "-f%M", "-o", folder / "usage"]
    return *symbolize(binary, addresses, prefix=prefix), int((folder / "usage").read_text())


def inlined_address(binary):
    spin = functions(binary)["spin"]
    answers, _ = symbolize(binary, spin)
    return next(address for address, frames in zip(spin, answers) if len(frames) == 2)


def test_text_has_a_line_for_each_frame_innermost_first(chain):
    address = inlined_address(chain)
    call = line_of(SOURCES / "chain.h", "x = mix(x)")
    result = profiler.run("symbolize", chain, f"{address:x}")
    inner, outer = result.stdout.splitlines()
    assert re.fullmatch(rf"{address:#x}\tmix\t.*/chain\.h:\d+\t\(inlined\)", inner)
    assert outer == f"{address:#x}\tspin\t{SOURCES}/chain.h:{call}"
    assert (result.returncode, result.stderr) == (0, "")


def test_an_offset_gives_what_its_address_gives(build):
    binary = build("chain.c", "-no-pie")
    text, text_offset = section(binary, ".text")
    address = inlined_address(binary)
    offset = address - text.start + text_offset
    by_address = profiler.run("symbolize", "--json", binary, hex(address)).stdout
    assert profiler.run("symbolize", "--json", "--offset", binary, hex(offset)).stdout == by_address
    assert json.loads(by_address)["addresses"][0]["offset"] == hex(offset) != hex(address)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["{chain}"], 2, "at least one address"),
        (["{chain}", "spin"], 2, "'spin' is not a hexadecimal address"),
        (["{chain}", "0x7f0000000000"], 1, "no code at address 0x7f0000000000"),
        (["{chain}.missing", "0"], 1, "No such file"),
        ([__file__, "0"], 1, "not a valid ELF file"),
    ],
)
def test_bad_input_gets_its_cause(chain, arguments, status, message):
    result = profiler.run("symbolize", *(word.format(chain=chain) for word in arguments))
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-2"),
        ("gcc", "-gdwarf-4"),
        ("gcc", "-gdwarf-5 -gdwarf64"),
        ("gcc", "-gz=zlib"),
        ("gcc", "-gz=zlib-gnu"),
        ("gcc", "-Wl,--compress-debug-sections=zstd"),
        ("gcc", "-flto"),
        ("gcc", "-gsplit-dwarf -gdwarf-4"),
        ("gcc", "-gsplit-dwarf -gdwarf-5"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gdwarf-5"),
        ("clang", "-gdwarf-5 -ffunction-sections"),
        ("clang", "-gsplit-dwarf -gdwarf-4"),
        ("clang", "-gsplit-dwarf -gdwarf-5 -ffunction-sections"),
    ],
)
def test_each_kind_of_dwarf_gives_inlined_frames_and_lines(build, compiler, flags):
    binary = build("chain.c", *flags.split(), compiler=compiler)
    answers, notes = symbolize(binary, functions(binary)["spin"])
    header = SOURCES / "chain.h"
    found = {
        (inner["name"], inner["file"], inner["line"], outer["name"], outer["file"], outer["line"])
        for inner, outer in (frames for frames in answers if len(frames) > 1)
    }
    multiply, call = line_of(header, "0xd1342543de82ef95"), line_of(header, "x = mix(x)")
    assert ("mix", str(header), multiply, "spin", str(header), call) in found
    assert notes == ""


@pytest.mark.parametrize("flags", ["", "-flto", "-gsplit-dwarf"])
def test_an_inlined_function_without_a_linkage_name_keeps_its_scopes(build, need, flags):
    binary = build("names_scopes.cc", *flags.split(), compiler=need("g++"))
    paths, _ = paths_at(binary, functions(binary)["main"])
    source = SOURCES / "names_scopes.cc"
    written = f"{{lambda:{line_of(source, 'auto step')}:"
    (lambda_,) = {path.split(";")[2] for path in paths if written in path}
    assert lambda_.startswith("app::work::") and lambda_.endswith("}::operator()")
    assert len({path.split(";")[2] for path in paths if "{lambda" in path}) == 3
    assert f"main;app::work;{lambda_};app::(anonymous namespace)::Mixer::run" in paths
    assert f"main;app::work;{lambda_};app::scramble" in paths


def test_without_its_dwo_file_a_binary_keeps_names_and_lines(tmp_path):
    binary = tmp_path / "chain"
    output_of("gcc", "-O2", "-g", "-gsplit-dwarf", SOURCES / "chain.c", "-o", binary, cwd=tmp_path)
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    output_of("mkfifo", split)
    answers, notes = symbolize(binary, functions(binary)["spin"])
    assert all(frame["name"] == "spin" and frame["line"] for (frame,) in answers)
    assert ".dwo files" in notes


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_code_lends_real_code_no_frames_or_lines(build, need, linker):
    need(f"ld.{linker}")
    flags = ["-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    binary = build("names_discarded.c", *flags)
    answers, _ = symbolize(binary, functions(binary)["outer"])
    first = line_of(SOURCES / "chain.h", "void outer")
    assert all(frame["name"] == "outer" and frame["line"] >= first for (frame,) in answers)
    assert paths_at(binary, functions(binary)["_start"])[0] == {"_start"}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("flags", ["", "-Wl,-z,now", "-static"])
def test_a_plt_stub_is_named_for_its_target(build, need, linker, flags):
    need(f"ld.{linker}")
    binary = build("names_stubs.c", f"-fuse-ld={linker}", *flags.split())
    code = output_of("objdump", "--disassemble=compare", binary)
    stub = int(re.findall(r"call +([0-9a-f]+)", code)[0], 16)
    assert paths_at(binary, range(stub, stub + 6))[0] == {"strcmp@plt"}


def test_a_plt_stub_with_branch_tracking_is_named(build):
    binary = build("names_stubs.c", "-fcf-protection", "-Wl,-z,ibtplt")
    assert "strcmp@plt" in paths_at(binary, section(binary, ".plt.sec")[0])[0]


def test_an_alias_is_chosen_as_a_programmer_would(build):
    binary = build("chain.c", "-static")
    symbols = functions(binary)
    addresses = [symbols[name].start for name in ("__libc_malloc", "__libc_free", "__read")]
    assert paths_at(binary, addresses)[0] == {"malloc", "free", "read"}


def test_a_marker_symbol_does_not_name_a_function(chain, tmp_path):
    spin, (text, _) = functions(chain)["spin"], section(chain, ".text")
    marked = tmp_path / "marked"
    edits = [
        "--strip-debug",
        "--strip-symbol=spin",
        f"--add-symbol=spin=.text:{spin.start - text.start},function,local",
        f"--add-symbol=$x=.text:{spin.start - text.start},local",
        f"--add-symbol=$x.1=.text:{spin.start - text.start + 8},local",
    ]
    output_of("objcopy", *edits, chain, marked)
    assert paths_at(marked, spin)[0] == {"spin"}


def test_nameless_code_has_one_frame_for_each_function(build, tmp_path):
    binary = build("names_hidden.c", "-rdynamic", "-fno-toplevel-reorder", "-no-pie")
    bare, symbols = stripped(binary, tmp_path / "bare"), functions(binary)
    text, text_offset = section(binary, ".text")
    assert symbols["exported"].start < symbols["first_hidden"].start
    assert paths_at(bare, symbols["exported"])[0] == {"exported"}
    for name in "first_hidden", "second_hidden":
        offset = symbols[name].start - text.start + text_offset
        assert paths_at(bare, symbols[name])[0] == {f"[bare+{offset:#x}]"}


def test_a_glibc_clone_is_named_without_its_internal_label(chain, tmp_path):
    binary = rename_spin(chain, "__GI_spin.part.0", tmp_path / "renamed")
    assert paths_at(binary, functions(chain)["spin"])[0] == {"spin"}


def rename_spin(chain, name, destination):
    output_of("objcopy", "--strip-debug", f"--redefine-sym=spin={name}", chain, destination)
    return destination


def test_a_name_that_crashes_the_demangler_is_shown_as_it_is(chain, tmp_path):
    name = "_RINvC1a1f" + "R" * 60000 + "uE"
    binary = rename_spin(chain, name, tmp_path / "hostile")
    symbols = functions(chain)
    addresses = [symbols["spin"].start, symbols["outer"].start]
    answers, notes = symbolize(binary, addresses, prefix=["prlimit", "--stack=1000000"])
    assert answers[0][0]["name"].startswith("_RINvC1a1fRRR")
    assert answers[1][0]["name"] == "outer"
    assert "no demangling" in notes


def test_a_name_cannot_act_on_the_terminal(chain, tmp_path):
    binary = rename_spin(chain, "a\x1b[2J\nb", tmp_path / "hostile")
    result = profiler.run("symbolize", binary, hex(functions(chain)["spin"].start))
    assert result.stdout.split("\t")[1] == "a_[2J_b\n"


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists"])
def test_damaged_dwarf_leaves_the_symbol_names(chain, tmp_path, name):
    extent, offset = section(chain, name)
    spin, generator = functions(chain)["spin"], random.Random(name)
    for _ in range(10):
        damaged = copy(chain, tmp_path / "damaged")
        content = bytearray(damaged.read_bytes())
        for _ in range(8):
            content[offset + generator.randrange(len(extent))] = generator.randrange(256)
        damaged.write_bytes(content)
        assert {frames[-1]["name"] for frames in symbolize(damaged, spin)[0]} == {"spin"}


def test_a_damaged_header_is_an_error_or_an_answer_but_no_crash(chain, tmp_path):
    original, generator = chain.read_bytes(), random.Random(1)
    (section_headers,) = struct.unpack_from("<Q", original, 0x28)
    places = [*range(16, 0x340), *range(section_headers, len(original))]
    statuses = set()
    for _ in range(60):
        content = bytearray(original)
        for place in generator.sample(places, 100):
            content[place] = generator.randrange(256)
        (tmp_path / "damaged").write_bytes(content)
        result = profiler.run("symbolize", tmp_path / "damaged", "--offset", "0x1100")
        assert bool(result.stdout) == (result.returncode == 0), result
        statuses.add(result.returncode)
    assert statuses == {0, 1}


def test_a_fifo_is_refused_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    result = profiler.run("symbolize", tmp_path / "fifo", "0")
    assert result.returncode == 1 and "not a regular file" in result.stderr


@pytest.mark.parametrize("name", [".symtab", ".debug_info", ".debug_line", ".debug_str"])
def test_a_huge_section_costs_only_what_it_holds(build, tmp_path, name):
    binary = build("chain.c", "-rdynamic")
    huge = with_section_size(binary, name, 24 << 32, tmp_path / "huge")
    answers, notes, kilobytes = symbolize_measured(huge, functions(binary)["main"][:1], tmp_path)
    assert answers[0][-1]["name"] == "main"
    assert "too slow" not in notes and kilobytes < 50_000


def test_a_unit_that_was_not_sampled_is_not_read(build, tmp_path):
    source = tmp_path / "unit.s"
    source.write_text(LARGE_UNIT)
    binary = build("chain.c", source)
    symbols = functions(binary)
    answers, _, without = symbolize_measured(binary, symbols["spin"], tmp_path)
    *_, with_it = symbolize_measured(binary, [symbols["other"].start], tmp_path)
    assert any(frames[0]["name"] == "mix" for frames in answers)
    assert without < with_it - 16_000
