"""Machines that lack something, or forbid it, or change under a recording."""

import re

import pytest

from tests.guest.machine import TWO_CPUS, X86_64
from tests.support.expect import CHAIN, expect_one_line_error, expect_whole
from tests.support.folded import Profile

pytestmark = pytest.mark.only(*X86_64)

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
GAP = re.compile(r"A CPU came online.* Up to ([0-9.]+) s")


def expect_refusal(guest, prefix, *mentions):
    """`record` and `doctor` give the same cause and remedy, and no verifier log."""
    result = guest.attempt(f"{prefix} bpfprof -- touch ran")
    assert (result.returncode, result.stdout) == (1, "")
    expect_one_line_error(result.stderr, *mentions)
    guest.run("test ! -e ran")
    status, checks = guest.doctor(prefix)
    assert (status, checks["recording"]["status"]) == (1, "fails")
    for mention in mentions:
        assert mention in checks["recording"]["detail"] + checks["recording"]["remedy"]


@pytest.fixture(scope="module")
def capable(guest):
    """A prefix that leaves a command only CAP_BPF and CAP_PERFMON."""
    return guest.build("capable.c")


def expect_whole_once_known(recording, profile, path):
    """An emulated loader falls behind a new program's first samples, and counts them as cut.

    BPF may have walked some of their frames. Those must be right, and no other stack may be cut.
    """
    cut = profile.where(lambda stack: stack.truncated)
    expect_whole(profile.where(lambda stack: not stack.truncated), path)
    assert cut.samples <= recording.stats["incomplete"].get("loader_behind", 0), recording
    assert not cut.without(path), cut


@pytest.mark.only(*TWO_CPUS)
def test_a_whole_machine_with_no_pmu(guest, chain, start, await_ticks):
    """They rest while the sampler loads, which spares this machine two busy CPUs."""
    callers = guest.build("callers.c")
    pids = f"{start(f'taskset 1 {chain} 1000')} {start(f'taskset 2 {callers} 1000')}"
    guest.run(f"{await_ticks} 50; kill -STOP {pids}")
    recording = guest.record_script(f"kill -CONT {pids}; {await_ticks} 400; kill {pids}", "--all")
    assert recording.stats["event"] == "cpu-clock" and "cpu-clock" in recording.stderr
    expect_whole_once_known(recording, recording.profile.of("chain").under("spin"), f"main;{CHAIN}")
    expect_whole_once_known(recording, recording.profile.of("callers").under("spin"), "main")
    assert recording.lost == 0 and not GAP.search(recording.stderr)


def test_cycles_are_refused_rather_than_swapped(guest):
    result = guest.attempt("bpfprof -e cycles -- true")
    assert (result.returncode, result.stdout) == (1, "")
    expect_one_line_error(result.stderr, "cycles", "PMU")


@pytest.mark.only(*TWO_CPUS)
def test_a_cpu_is_sampled_whenever_it_is_online(guest, chain, await_ticks):
    """It is offline at the start, comes, goes and comes, and then goes and comes at once."""
    changes = {
        "arrived": f"echo 1 >{SECOND_CPU}",
        "returned": f"echo 0 >{SECOND_CPU}; sleep 0.6; echo 1 >{SECOND_CPU}",
        "blinked": f"echo 0 >{SECOND_CPU}; echo 1 >{SECOND_CPU}",
    }
    script = [f"{chain} 1000 & {await_ticks} 400; kill $!"]
    for name, change in changes.items():
        script.append(f"ln -sf {chain} {name}; {change}; sleep 0.6")
        script.append(f"taskset 2 ./{name} 1000 & taskset 2 {await_ticks} 400; kill $!")
    with guest.setting(SECOND_CPU, 0):
        recording = guest.record_script("\n".join(script))
    for name in ("chain", *changes):
        expect_whole_once_known(
            recording, recording.profile.of(name).under("spin"), f"main;{CHAIN}"
        )
    assert 0 < float(GAP.search(recording.stderr)[1]) < recording.stats["duration_s"]


@pytest.mark.only(*TWO_CPUS)
def test_a_process_that_starts_on_a_cpu_before_we_watch_it_is_whole(guest, chain, await_ticks):
    """The profiler is stopped meanwhile, so it misses the reports of the exec and the mappings.

    It does hear, late, of the process's first samples and of the addresses that it cleared.
    """
    spin = "for i in \\$(seq 20000); do :; done"
    script = f"""kill -STOP $PPID; echo 1 >{SECOND_CPU}
        taskset 1 sh -c "{spin}; exec taskset 2 {chain} 1000" &
        until grep -q libc /proc/$!/maps; do sleep 0.1; done; sleep 0.5
        kill -CONT $PPID; taskset 2 {await_ticks} 700; kill $!"""
    with guest.setting(SECOND_CPU, 0):
        recording = guest.record_script(script)
    expect_whole_once_known(recording, recording.profile.under("spin"), f"main;{CHAIN}")
    assert float(GAP.search(recording.stderr)[1]) >= 0.5


def test_no_privilege(guest):
    as_nobody = """sh -c 'exec su nobody -c "$*"' sh"""
    expect_refusal(guest, as_nobody, "privilege", "sudo")


def test_perf_event_paranoid_3(guest, capable):
    with guest.setting("/proc/sys/kernel/perf_event_paranoid", 3):
        expect_refusal(guest, capable, "perf_event_paranoid is 3", "perf_event_paranoid=2")


@pytest.mark.only(X86_64[0])
def test_two_capabilities_are_enough_at_perf_event_paranoid_2(guest, capable, chain):
    with guest.setting("/proc/sys/kernel/perf_event_paranoid", 2):
        profile = Profile.parse(guest.run(f"{capable} bpfprof -- {chain} 0.3"))
    expect_whole(profile.under("spin"), f"main;{CHAIN}")


def test_no_btf(guest):
    hidden = """unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; exec "$@"' sh"""
    expect_refusal(guest, hidden, "no BTF", "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.only(X86_64[0])
def test_lockdown(own_guest):
    own_guest.run("echo integrity >/sys/kernel/security/lockdown")
    assert own_guest.doctor()[0] == 0
    own_guest.run("echo confidentiality >/sys/kernel/security/lockdown")
    expect_refusal(own_guest, "", "locked down", "lockdown=integrity")


@pytest.mark.only(X86_64[0])
def test_kptr_restrict_2_costs_only_kernel_names(guest):
    stacks = guest.build("stacks.c", "-fno-builtin")
    with guest.setting("/proc/sys/kernel/kptr_restrict", 2):
        recording = guest.record("--", stacks, "system_calls", 0.3)
        status, checks = guest.doctor()
    expect_whole(recording.profile.under("read"), "main;system_calls;read")
    assert "vfs_read" not in recording.profile.names
    assert "kptr_restrict" in recording.stderr
    assert (status, checks["kernel_names"]["status"]) == (0, "fails")
    assert "kptr_restrict" in checks["kernel_names"]["remedy"]
