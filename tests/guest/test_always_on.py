"""Waits and pinned sampling, on other kernels and on a whole machine."""

import pytest

from tests.guest.machine import X86_64
from tests.support.expect import CHAIN, expect_whole
from tests.support.folded import Profile

pytestmark = pytest.mark.only(*X86_64)


def test_waits_of_every_process(guest, start):
    start(f"{guest.build('waits.c', '-pthread')} hibernation 600")
    guest.run("sleep 0.5")
    run = guest.record("--off-cpu", 0.5)
    naps = run.profile.under("hibernation;nap").under("[sleeping]")
    expect_whole(naps, "main")
    assert naps.samples == pytest.approx(run.stats["duration_s"] * 1e6, rel=0.2)


def test_pinned_sampling_of_every_process(guest, chain, start):
    start(f"{chain} 600")
    guest.run("sleep 0.5; bpfprof start all -F 199; sleep 1")
    profile = Profile.parse(guest.run("bpfprof dump all --reset; bpfprof stop all"))
    expect_whole(profile.under(CHAIN), "main")
    assert "bpf" not in guest.run("cat /proc/mounts")
