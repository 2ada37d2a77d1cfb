"""Rules derived from instructions, against the CFI that the analysis is not shown."""

import platform
from pathlib import Path

import pytest

from tests.support.oracle import score_rules

ARCHITECTURES = ["x86_64", "aarch64"]


def library_of(architecture, name):
    if architecture == platform.machine():
        return Path(f"/usr/lib/{architecture}-linux-gnu/{name}")
    return Path(f"/usr/{architecture}-linux-gnu/lib/{name}")


def hard_frames(build, architecture, *flags):
    source, compiler = f"{architecture}/hard_frames.S", f"{architecture}-linux-gnu-gcc"
    return build(source, "-shared", "-nostdlib", "-s", *flags, compiler=compiler)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6"])
def test_a_system_library_gets_the_rules_of_its_cfi(architecture, name):
    score = score_rules(library_of(architecture, name))
    assert score.judged > 50_000
    assert score.right >= 0.997 * score.judged, score
    # Most of libc's "wrong" rules on x86-64 are in assembly whose CFI leaves out its pushes.
    has_faulty_cfi = (architecture, name) == ("x86_64", "libc.so.6")
    assert score.wrong <= (0.001 if has_faulty_cfi else 0.0005) * score.judged, score
    assert score.not_judged <= 0.001 * score.judged, score
    assert score.functions_found >= 0.97 * score.functions, score


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_hand_written_frames_are_all_worked_out(build, architecture):
    score = score_rules(hard_frames(build, architecture))
    assert score.faults == [] and score.right >= 30
    assert score.not_judged == 0
    assert score.functions_found == score.functions


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_oracle_sees_a_rule_that_differs_from_the_cfi(build, architecture):
    assert score_rules(hard_frames(build, architecture, "-DWITH_FALSE_CFI")).wrong == 2


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    "field", ["cfa_offset", "cfa_register", "return_offset", "saved", "saved_mask"]
)
def test_the_oracle_sees_a_fault_in_any_field_of_a_rule(architecture, field):
    score = score_rules(library_of(architecture, "libm.so.6"), field)
    assert score.wrong > 0.1 * score.judged, score


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_frame_pointer_that_is_kept_in_a_vector_is_lost(build, architecture):
    score = score_rules(hard_frames(build, architecture, "-DWITH_HIDDEN_FRAME_POINTER"))
    assert {fault.split(": ")[1] for fault in score.faults} == {"frame pointer lost"}


@pytest.mark.parametrize("compiler", ["gcc", "clang", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-Os", "-O2 -fstack-clash-protection", "-O2 -fno-omit-frame-pointer"]
)
def test_probes_alloca_and_realignment_are_worked_out(build, compiler, flags):
    program = build("stacks.c", "-fno-builtin", "-s", *flags.split(), compiler=compiler)
    score = score_rules(program)
    assert score.right >= 300 and not score.wrong, score
    # Once arm64 has restored its frame pointer, no rule reaches a slot a megabyte below the CFA.
    assert score.without_rule <= 2 * ("aarch64" in compiler), score
    assert all(fault.endswith("register lost") for fault in score.faults), score
