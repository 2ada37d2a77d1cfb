"""A machine with 16 CPUs, of which some are offline. Nothing here depends on its speed."""

import re

import pytest

from tests.guest.machine import SIXTEEN_CPUS
from tests.support.expect import expect_whole
from tests.support.folded import Profile

pytestmark = pytest.mark.only(*SIXTEEN_CPUS)

OFFLINE = (3, 8, 9, 15)
ONLINE = [cpu for cpu in range(16) if cpu not in OFFLINE]
TRACING = "/sys/kernel/tracing"
# The functions that perf runs on another CPU, to change an event and to read one.
PERF_CALL = re.compile(r"bpfprof-.* cpu=(\d+) .* func=(?:remote_function|__perf_event_read) ")

FAULTING_TASKS = 5
PAGES = 200
# Each task may also fault on the code and the stack of the function that takes those.
OTHER_FAULTS = 3
FAULTS_TO_START_AND_END = 200
EVERY_FAULT = ("--all", "-e", "page-faults:u", "-c", "1")


def switch(cpu, state):
    return f"echo {state} >/sys/devices/system/cpu/cpu{cpu}/online"


@pytest.fixture(scope="module", autouse=True)
def some_offline(guest):
    guest.run("\n".join(switch(cpu, 0) for cpu in OFFLINE))


@pytest.fixture(scope="module")
def commands(guest):
    """One for each CPU, under the name `onN`. It takes its faults once its input ends."""
    faults = guest.build("faults.c", "-pthread")
    guest.run("\n".join(f"ln -sf {faults} on{cpu}" for cpu in ONLINE))
    return [f"taskset -c {cpu} ./on{cpu} {PAGES}" for cpu in ONLINE]


def expect_faults(profile, most_extra):
    extra = {cpu: profile.of(f"on{cpu}").samples - FAULTING_TASKS * PAGES for cpu in ONLINE}
    assert all(0 <= count <= most_extra for count in extra.values()), extra


def test_faults_on_every_cpu_at_once_add_up(guest, commands):
    """The loader falls behind, so some stacks are cut. They count all the same."""
    script = " & ".join([*commands, "wait"])
    recording = guest.record_script(script, *EVERY_FAULT, "--max-memory=128M")
    expect_faults(recording.profile, FAULTS_TO_START_AND_END)
    assert recording.lost == 0 and "came online" not in recording.stderr


def test_every_cpu_unwinds_each_of_its_faults(guest, commands):
    """`start` loads the tables of these processes before it returns, and they wait until then."""
    waiting = " ".join(f"{command} <gate 3>&- &" for command in commands)
    profile = Profile.parse(
        guest.run(
            f"""mkfifo gate; exec 3<>gate; {waiting}
            until [ $(ps -o comm | grep -c '^on[0-9]') = {2 * len(ONLINE)} ]; do sleep 0.2; done
            bpfprof start many {" ".join(EVERY_FAULT)} 3>&-
            exec 3>&-; wait; bpfprof dump many; bpfprof stop many"""
        )
    )
    taken = profile.where(lambda stack: stack.frames[-1] == "take_faults")
    expect_faults(taken, FAULTING_TASKS * OTHER_FAULTS)
    expect_whole(taken.under("main"))
    # libc has no symbols here, so a thread's first frames have no names to check.
    assert not taken.where(lambda stack: stack.truncated)


def test_a_cpu_that_is_not_sampled_is_called_only_to_listen_there(guest):
    """The last CPU comes online between the marks. Once it is opened, a check has seen them all."""
    late = OFFLINE[-1]
    script = f"""echo begun >{TRACING}/trace_marker; sleep 1; {switch(late, 1)}
        until grep -q 'bpfprof-.* cpu={late} .*remote_function' {TRACING}/trace; do sleep 0.3; done
        echo ended >{TRACING}/trace_marker"""
    guest.run(f"mount -t tracefs none {TRACING}")
    with guest.setting(f"{TRACING}/events/csd/csd_queue_cpu/enable", 1):
        # A call to its own CPU would not show, so it stays on the one that is sampled.
        guest.run(f"cat >script <<'END'\n{script}\nEND")
        stderr = guest.run("taskset -c 0 bpfprof --all --cpu 0 -- sh -e script 2>&1 >/dev/null")
    trace = guest.run(f"cat {TRACING}/trace; umount {TRACING}; {switch(late, 0)}")
    before, during, _ = (
        set(map(int, PERF_CALL.findall(part))) for part in re.split("begun|ended", trace)
    )
    assert (before, during) == (set(ONLINE[1:]), {late})
    assert "came online" not in stderr
