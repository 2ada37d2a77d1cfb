"""What only the arm64 guests can show: a PMU, and that architecture's own code."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.guest.machine import AARCH64, CYCLES_PER_SECOND, INSTRUCTIONS_PER_CYCLE
from tests.support.expect import CHAIN, expect_count, expect_nothing_missed, expect_whole
from tests.support.folded import Profile
from tests.support.tolerance import share_tolerance
from tests.support.goroutines import expect_goroutines_callers
from tests.support.workloads import SOURCES

pytestmark = pytest.mark.only(AARCH64[0])


@pytest.mark.only(*AARCH64)
def test_cycles_give_whole_stacks_with_the_right_shares(guest):
    recording = guest.record("-e", "cycles", "--freq=999", "--", guest.build("callers.c"), 2)
    profile = recording.profile
    assert recording.stats["event"] == "cycles"
    expect_nothing_missed(recording)
    expect_count(profile.samples, 2 * 999)
    expect_whole(profile.under("spin"), "main")
    for caller, share in ("fifty", 0.5), ("thirty", 0.3), ("twenty", 0.2):
        tolerance = share_tolerance(share, profile.samples)
        assert profile.share(f"main;{caller};spin") == pytest.approx(share, abs=tolerance)


def test_the_default_event_is_the_clock_though_there_is_a_pmu(guest):
    assert guest.record("--", "true").stats["event"] == "cpu-clock"


def widest_phase(guest, *flags):
    """The greatest share among ten equal phases that go round once in each period.

    The counter stops while a sample is handled, so only a long period keeps in step with the clock.
    """
    command = ["--", guest.build("phases.c"), 2, 50]
    period = f"--period={CYCLES_PER_SECOND // 50}"
    profile = guest.record("-e", "cycles", period, *flags, *command).profile
    expect_count(profile.samples, 100)
    return max(profile.share(f"phase_{n}") for n in range(10))


def test_a_hardware_period_is_jittered(guest):
    """Of 100 jittered samples, 30 fall on one phase once in 1,000 runs; 40 is out of reach."""
    assert widest_phase(guest) < 0.4 < widest_phase(guest, "--no-jitter")


def sampled_over_counted(guest, event, percent, burst_ms, seconds):
    """What a task's samples are worth, over what it counted itself."""
    name, _, level = event.partition(":")
    number = ["cycles", "instructions"].index(name)
    task = f"{guest.build('duty.c')} {percent} {burst_ms} {seconds} {number} {int(not level)}"
    counted = guest.run(f"bpfprof -e {event} -o duty.pb.gz -- {task}")
    side = json.loads(guest.run("bpfprof diff --json duty.pb.gz duty.pb.gz"))["before"]
    return side["cost"] / int(counted)


@pytest.mark.parametrize("percent", [1, 5, 100])
def test_a_task_s_samples_are_worth_its_cycles_however_busy_it_is(guest, percent):
    """QEMU's cycles go on in idle. Those of user code stop there, as all do on a real CPU.

    The task does not count its own start, which is 0.5%. The loader's turns add an error of 1%.
    """
    ratio = sampled_over_counted(guest, "cycles:u", percent, 1, 1)
    assert ratio == pytest.approx(1, abs=0.05)


def test_sharing_the_pmu_is_reported(guest, chain):
    crowd = ",".join(["cycles"] * 14)
    script = f"bpfprof stat -a -e {crowd} -- bpfprof -e cycles -o shared.pb.gz -- {chain} 0.5"
    assert "cycles was multiplexed" in guest.attempt(script).stderr


@pytest.mark.only(*AARCH64)
def test_generic_events_open_on_a_cpu_with_two_kinds_of_core(guest, chain):
    """The real PMU beside a made-up one, whose CPU is offline. 6.1 refuses to be told which."""
    guest.run(
        "to=/tmp/two/bus/event_source/devices; mkdir -p $to/big $to/little\n"
        "cp /sys/bus/event_source/devices/armv8*/type $to/big; echo 0 >$to/big/cpus\n"
        "echo 999 >$to/little/type; echo 1 >$to/little/cpus"
    )
    bpfprof = "SYSFS_PATH=/tmp/two bpfprof"
    events = json.loads(guest.run(f"{bpfprof} stat --json -- {chain} 0.2"))["events"]
    big = next(event for event in events if event["name"] == "cycles")["parts"][0]
    assert big["value"] == pytest.approx(0.2 * CYCLES_PER_SECOND, rel=0.05)
    expect_count(Profile.parse(guest.run(f"{bpfprof} -e cycles -- {chain} 0.2")).samples, 200)


def test_lazy_binding_is_whole(guest):
    """glibc's own CFI is wrong there. LD_BIND_NOT sends every call that way.

    The rate is high so that single instructions of the resolver are sampled.
    """
    stacks = guest.build("stacks.c", "-fno-builtin", "-Wl,-z,lazy")
    recording = guest.record_script(f"LD_BIND_NOT=1 exec {stacks} library_calls 0.4", "-F9999")
    expect_nothing_missed(recording)
    expect_whole(recording.profile.under("library_calls"), "main;library_calls")


def test_doctor_finds_the_pmu_and_claims_no_more(guest):
    status, checks = guest.doctor()
    assert status == 0 and "on cpu-clock" in checks["recording"]["detail"]
    assert checks["hardware_counters"]["status"] == "works"
    assert checks["hardware_sampling"]["detail"].startswith("not precise")
    for name in "memory_sampling", "branch_stacks", "topdown":
        assert checks[name]["status"] == "absent"


@pytest.mark.only(*AARCH64)
def test_stat_gives_the_emulator_s_ipc(guest, chain):
    report = json.loads(guest.run(f"bpfprof stat --json -- {chain} 0.5"))
    values = {event["name"]: event["value"] for event in report["events"]}
    assert values["cycles"] == pytest.approx(0.5 * CYCLES_PER_SECOND, rel=0.05)
    assert report["ratios"]["ipc"] == pytest.approx(INSTRUCTIONS_PER_CYCLE, rel=0.02)
    assert values["branch-misses"] is None


def test_threads_and_short_processes_are_whole(guest):
    recording = guest.record("-F4999", "--", guest.build("tasks.c", "-pthread"), "churn", 0.1)
    expect_whole(recording.profile.under("in_child"), "main;churn")
    threads = recording.profile.under(f"in_thread;{CHAIN}")
    assert threads.samples > 100 and not threads.where(lambda stack: stack.truncated)
    expect_nothing_missed(recording)
    assert not recording.profile.under("ret_from_fork").where(lambda stack: stack.truncated)


def put_go_program(guest, folder, source):
    go = shutil.which("go") or pytest.skip("go is not installed")
    settings = {"GOARCH": "arm64", "CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOROOT": ""}
    settings["GOCACHE"] = str(guest.toolchain.build / "go-cache")
    build = [go, "build", "-o", folder / Path(source).stem, "-ldflags=-s -w", SOURCES / source]
    subprocess.run(build, check=True, env=os.environ | settings)
    return guest.put(folder / Path(source).stem)


def test_work_on_gos_system_stack_has_the_goroutines_callers(guest, tmp_path, start):
    pid = start(put_go_program(guest, tmp_path, "system_stack.go"))
    recording = guest.record(f"--pid={pid}", "--freq=499", "--max-samples=2000")
    expect_goroutines_callers(recording.profile)


def test_stripped_go_is_named_and_whole(guest, tmp_path):
    program = put_go_program(guest, tmp_path, "names_chain.go")
    profile = guest.record("--freq=2999", "--", program).profile
    root = "runtime.goexit;runtime.main;main.main"
    # A stray stack is cut while Go's signal handler rewrites the interrupted registers.
    assert profile.under("main.spin").share(f"{root};main.outer;main.inner;main.spin") > 0.99
    assert profile.under("main.spin").share("main.mix") > 0.3
    in_vdso = profile.under("__kernel_clock_gettime")
    assert in_vdso.share(f"{root};main.readClock;time.Now;time.now") > 0.8
    cut = profile.where(lambda stack: stack.truncated)
    assert cut.samples <= 0.01 * profile.samples, cut


def test_tables_agree_with_libdw(guest):
    if guest.toolchain.is_native:
        pytest.skip("`make test` runs it on this machine")
    result = guest.attempt(guest.put(guest.toolchain.build / "unit/test_unwind_oracle"))
    assert result.returncode == 0, result.stdout + result.stderr
    assert "SKIPPED" not in result.stdout
