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


def expect_faultless(score, at_least):
    assert score.faults == []
    assert score.right >= at_least


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6"])
def test_a_system_library_gets_the_rules_of_its_cfi(architecture, name):
    score = score_rules(library_of(architecture, name))
    assert score.judged > 50_000
    assert score.right >= 0.997 * score.judged, score
    # Most of libc's "wrong" rules on x86-64 are in assembly whose CFI leaves out its pushes.
    assert score.wrong <= (0.001 if name == "libc.so.6" else 0.0005) * score.judged, score
    assert score.functions_found >= 0.97 * score.functions, score


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_hand_written_frames_are_all_worked_out(build, architecture):
    score = score_rules(hard_frames(build, architecture))
    expect_faultless(score, at_least=30)
    assert score.not_judged == 0
    assert score.functions_found == score.functions


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_oracle_sees_a_rule_that_differs_from_the_cfi(build, architecture):
    assert score_rules(hard_frames(build, architecture, "-DWITH_FALSE_CFI")).wrong == 2


@pytest.mark.parametrize("compiler", ["gcc", "clang", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-Os", "-O2 -fstack-clash-protection", "-O2 -fno-omit-frame-pointer"]
)
def test_probes_alloca_and_realignment_are_worked_out(build, compiler, flags):
    program = build("stacks.c", "-fno-builtin", "-s", *flags.split(), compiler=compiler)
    expect_faultless(score_rules(program), at_least=300)
