"""Each check finds its fault, and nothing in the mended twin, whoever compiled them."""

import platform
import re
from pathlib import Path

import pytest

from tests.support.annotations import (
    FAULTS,
    annotate,
    disassemble,
    expect_fault,
    expect_sound,
    findings_of,
)
from tests.support.made_pprof import made_code_pprof

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O2", "-O3")]
each_build = pytest.fixture(scope="module", params=BUILDS, ids="".join)
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86-64 instructions")


def widest_vectors():
    features = Path("/proc/cpuinfo").read_text().split()
    return 64 if "avx512f" in features else 32 if "avx2" in features else 16


def record(bpfprof, program, seconds):
    profile = program.with_suffix(".pb.gz")
    result = bpfprof.run("-e", "cpu-clock", "-F", 4999, "-o", profile, "--", program, seconds)
    assert result.returncode == 0, result.stderr
    return profile


@each_build
def loops(request, bpfprof, build):
    """About 400 samples a function. A share then has a standard error of at most 2.5 points, and
    the faults are more than 20 points above their thresholds."""
    compiler, level = request.param
    program = build("slow_loops.c", level, f"-DWIDEST={widest_vectors()}", compiler=compiler)
    return record(bpfprof, program, 0.08)


@each_build
def hash_in_main(request, bpfprof, build):
    compiler, level = request.param
    return record(bpfprof, build("inlined_hash.c", level, compiler=compiler), 0.15)


@pytest.mark.parametrize("function", FAULTS)
def test_a_fault_is_found_and_its_mended_twin_is_sound(loops, function):
    if function == "narrow_vectors" and platform.machine() == "x86_64" and widest_vectors() == 16:
        pytest.skip("this CPU has no vectors wider than SSE's")
    expect_fault(loops, function)
    expect_sound(loops, f"{function}_mended")


def test_a_plain_integer_loop_is_sound(loops):
    expect_sound(loops, "plain_integers")


def test_a_multiply_that_became_shifts_is_still_a_chain(loops):
    assert list(findings_of(annotate(loops, "dependency_chain_by_shifts"))) == ["dependency-chain"]


@on_x86_64
def test_samples_sit_after_the_addss_and_the_finding_names_it(loops):
    annotation = annotate(loops, "serial_accumulator")
    instructions = annotation["instructions"]
    pairs = zip(instructions, instructions[1:])
    after = sum(second["share"] for first, second in pairs if first["text"].startswith("addss"))
    assert after > 0.6
    assert sum(each["samples"] for each in instructions) == annotation["samples"]
    assert sum(each["corrected"] for each in instructions) == pytest.approx(annotation["samples"])

    finding = findings_of(annotation)["serial-accumulator"]
    (named,) = (each for each in instructions if each["address"] == finding["address"])
    assert named["text"].startswith("addss") and named["stalled"] and named["loop_depth"] == 1
    assert "addss" in finding["text"] and f"slow_loops.c:{named['line']}" in finding["text"]
    assert "the one accumulator" in annotation["lines"][0]["source"]


@on_x86_64
def test_a_walk_down_a_shuffled_list_names_the_load_that_chases(loops):
    finding = findings_of(annotate(loops, "pointer_chase"))["pointer-chase"]
    assert re.fullmatch(r"mov \(%\w+\), %\w+", finding["instruction"])
    assert "the chase" in Path(finding["file"]).read_text().splitlines()[finding["line"] - 1]


@pytest.mark.parametrize("symbol", [[], ["hash_text"], ["mix"]], ids=["hottest", "outer", "inner"])
def test_an_inlined_hash_leads_the_summary_as_a_dependency_chain(hash_in_main, symbol):
    annotation = annotate(hash_in_main, *symbol)
    assert annotation["symbol"] == (symbol or ["main"])[0]
    assert annotation["inlined"] == bool(symbol)
    assert annotation["lines"][0]["function"] == "mix"
    assert "the step" in annotation["lines"][0]["source"]
    assert list(findings_of(annotation)) == ["dependency-chain"]
    products = [each for each in annotation["instructions"] if each["function"] == "mix"]
    assert sum("mul" in each["text"] for each in products) >= 8
    assert all(each["inlined_into"] == ["hash_text", "main"] for each in products)


# No arm64 CPU is at hand, so these samples are placed: after each such instruction in a loop, in
# the faulty function and in its twin alike.
SLOW_ON_ARM = {
    "scalar_float": "fdiv|fmadd|fmul",
    "narrow_vectors": "fdiv",
    "serial_accumulator": "fadd",
    "dependency_chain": "mul",
    "horizontal_reduction": "fadd|fmla|ext|rev64|dup",
    "tas_spin": "swp|lda?xr|bl",
    "memory_pressure": "ldr",
    "pointer_chase": "ld[rp]",
    "atomic_counter": "ldadd|stadd|lda?xr|bl|str",
    "plain_integers": "mul|eor|madd",
}
ATOMICS = ["-moutline-atomics", "-mno-outline-atomics", "-march=armv8.1-a"]


def placed_samples(functions):
    counts = {}
    for name, code in functions.items():
        slow = SLOW_ON_ARM.get(name.removesuffix("_mended"))
        jumps = [(at, re.match(r"(?:b|b\.\w+|[ct]bn?z)\t.*?(\w+) <", text)) for at, text in code]
        loops = [(int(match[1], 16), at) for at, match in jumps if match and slow]
        for at, text in code:
            if any(top <= at <= bottom for top, bottom in loops) and re.match(slow, text):
                callee = re.match(r"bl\t(\w+)", text)
                counts[(int(callee[1], 16), at + 3) if callee else (at + 4,)] = 100
    return counts


@pytest.fixture
def arm_loops(build, need, tmp_path):
    def make(compiler, *flags):
        cross = need("aarch64-linux-gnu-gcc")
        target = ["--target=aarch64-linux-gnu"] * (compiler == "clang")
        program = build("slow_loops.c", *flags, *target, compiler="clang" if target else cross)
        counts = placed_samples(disassemble(program, "aarch64-linux-gnu-objdump"))
        profile = tmp_path / "arm.pb"
        profile.write_bytes(made_code_pprof(program, counts, {"cpu_features": "fp asimd"}))
        return profile

    return make


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_every_check_reads_arm64(arm_loops, compiler, level):
    profile = arm_loops(compiler, level)
    for function in FAULTS:
        expect_fault(profile, function)
        expect_sound(profile, f"{function}_mended")
    expect_sound(profile, "plain_integers")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("atomics", ATOMICS)
def test_arm64_atomics_are_read_in_all_three_forms(arm_loops, compiler, atomics):
    profile = arm_loops(compiler, atomics)
    for function in ("tas_spin", "atomic_counter"):
        expect_fault(profile, function)
        expect_sound(profile, f"{function}_mended")
