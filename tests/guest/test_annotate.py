"""arm64 programs are profiled in a guest, and annotated on this machine."""

import base64

import pytest

from tests.guest.machine import AARCH64
from tests.support.annotations import expect_fault, expect_sound

pytestmark = pytest.mark.only(AARCH64[0])

# Under emulation every instruction takes as long as any other, so only those faults show that are
# a large enough part of their loops. A wait for a result or for memory does not.
VISIBLE = ["scalar_float", "narrow_vectors", "horizontal_reduction", "tas_spin", "atomic_counter"]


def test_faults_that_need_no_latency_are_found_in_a_real_recording(guest, tmp_path):
    program = guest.build("slow_loops.c", "-DSCATTERED=4096")
    names = " ".join(f"{name} {name}_mended" for name in VISIBLE)
    guest.run(f"bpfprof -e cpu-clock -F 4999 -o loops.pb.gz -- {program} 0.08 {names}")
    profile = tmp_path / "loops.pb.gz"
    profile.write_bytes(base64.b64decode(guest.run("base64 loops.pb.gz")))
    for name in VISIBLE:
        expect_fault(profile, name)
        expect_sound(profile, f"{name}_mended")
