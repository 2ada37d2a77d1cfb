"""What an earlier release pinned is dumped, stopped and taken over by this build, which also has
that release's flags, JSON keys and routes.

The pins are real: the program of that release makes them. It is built from the git history once,
and kept in build/.
"""

import json
import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support import profiler, release
from tests.support.agent import serving
from tests.support.expect import CHAIN, expect_count, expect_whole
from tests.support.folded import Profile
from tests.support.pins import Pins, bpftool
from tests.support.processes import let_it_work, pause, wait_until, work_between_pauses

ROOT = Path(__file__).parents[2]
PRESENT_LAYOUT = 2
BPF_OR_GONE = ("bpf_prog_", "bpf_trampoline_", "[kernel]")
RECORDED = ROOT / "tests/data/format-1.0-recorded"


@pytest.fixture(scope="session")
def old_program(bpfprof):
    program = release.program("-O0")  # which builds sooner
    if not program:
        pytest.skip(f"commit {release.COMMIT} is not in this checkout")
    return program


@pytest.fixture
def old(pin_dir, old_program):
    """Like `pins`, and on the same folder, but runs the old program."""
    return Pins(pin_dir, old_program)


@pytest.fixture
def paused(start_busy, chain):
    """The PID of a workload that runs only in work_between_pauses()."""
    pid = start_busy(chain, 120).pid
    pause(pid)
    return pid


def layout_of(pins, name="a"):
    return pins.status()[name]["version"]


def pinned_ids(pins):
    kinds = {"map": "map_*", "prog": "program_*", "link": "[lt]i[nc]k_*"}
    return {
        kind: {bpftool(kind, "show", "pinned", path)["id"] for path in pins.folder.rglob(pattern)}
        for kind, pattern in kinds.items()
    }


def expect_freed(held):
    assert all(held.values())
    for kind, ids in held.items():
        wait_until(lambda: not ids & {entry["id"] for entry in bpftool(kind)}, f"each {kind} to go")


def counts(profile):
    """Without the frames of BPF programs: another test's may be gone or replaced between dumps."""
    total = Counter()
    for stack in profile:
        frames = tuple(frame for frame in stack.frames if not frame.startswith(BPF_OR_GONE))
        total[stack.comm, frames] += stack.count
    return total


def read_windows(bpfprof, folder):
    result = bpfprof.run("report", *folder.iterdir(), "--format=folded", "-o", "-")
    assert result.returncode == 0, result.stderr
    return Profile.parse(result.stdout)


def end_in_good_order(agent):
    agent.process.terminate()
    assert agent.process.wait() == 0


@pytest.mark.parametrize("flags", [[], ["--unwind=fp"], ["--counters=page-faults"]], ids=str)
def test_a_dump_prints_what_the_old_program_does_and_changes_nothing(old, pins, paused, flags):
    old.run("start", "a", "--pid", paused, "-F", 999, *flags)
    seconds = work_between_pauses(paused, 0.3)
    held = pinned_ids(pins)
    profile = pins.dump("a", "--lines", "--threads")
    expect_count(profile.samples, 999 * seconds)
    assert counts(profile) == counts(old.dump("a", "--lines", "--threads"))
    assert layout_of(pins) == 1 and pinned_ids(pins) == held


def test_names_outlive_the_process(old, pins, paused):
    old.run("start", "a", "--pid", paused, "-F", 999)
    work_between_pauses(paused, 0.2)
    os.kill(paused, signal.SIGKILL)
    os.waitpid(paused, 0)
    expected = old.dump("a")
    profile = pins.dump("a", "--reset")
    expect_whole(profile.under(CHAIN), "main")
    assert counts(profile) == counts(expected)


def test_status_is_that_of_the_old_program_and_stop_frees_all(old, pins, paused):
    old.run("start", "a", "--pid", paused, "-F", 999)
    work_between_pauses(paused, 0.2)
    then, now = old.status()["a"], pins.status()["a"]
    assert now["state"] == "sampling" and now["samples"] > 100
    del then["since_reset_s"]
    assert {key: now[key] for key in then} == then

    held = pinned_ids(pins)
    pins.run("stop", "a")
    assert not os.path.ismount(pins.folder)
    expect_freed(held)


def test_a_reset_upgrades_and_sampling_goes_on(old, pins, paused):
    old.run("start", "a", "--pid", paused, "-F", 999)
    work_between_pauses(paused, 0.2)
    expected, before, held = old.dump("a"), old.status()["a"], pinned_ids(pins)
    assert "still" in pins.run("dump", "a", "--reset", "-o", "/dev/full", status=1).stderr
    assert layout_of(pins) == 1

    assert counts(pins.dump("a", "--reset")) == counts(expected)
    assert layout_of(pins) == PRESENT_LAYOUT
    expect_freed(held)
    assert not pins.dump("a")

    seconds = work_between_pauses(paused, 0.5)
    later, after = pins.dump("a"), pins.status()["a"]
    expect_whole(later, "main")
    expect_count(later.samples, 999 * seconds)
    assert after["samples"] == expected.samples + later.samples
    assert (after["target"], after["event"]) == (before["target"], before["event"])


def test_an_agent_takes_the_samples_over(bpfprof, old, pins, paused, tmp_path):
    old.run("start", "a", "--pid", paused, "-F", 999)
    work_between_pauses(paused, 0.3)
    expected, held = old.dump("a"), pinned_ids(pins)
    flags = ["--name=a", "--pin-dir", pins.folder, "--output-dir", tmp_path / "out"]
    with serving(*flags) as agent:
        assert layout_of(pins) == PRESENT_LAYOUT
        expect_freed(held)
        seconds = work_between_pauses(paused, 0.5)
        end_in_good_order(agent)
    served = read_windows(bpfprof, tmp_path / "out")
    expect_whole(served, "main")
    assert counts(served) >= counts(expected)
    expect_count(served.samples - expected.samples, 999 * seconds)

    seconds = work_between_pauses(paused, 0.3)
    later = pins.dump("a")
    expect_whole(later, "main")
    expect_count(later.samples, 999 * seconds)


def test_a_wall_pin_keeps_its_time_and_its_kind(old, pins, waits, start_busy):
    pid = start_busy(waits, "work_and_naps", 0.02).pid
    # A wait that began before a sampler has no whole stack. Let the pause be the only such wait.
    pause(pid)
    old.run("start", "a", "--wall", "--pid", pid, "-F", 999)
    work_between_pauses(pid, 0.2)
    earlier = old.dump("a")
    first = pins.dump("a", "--reset")
    assert counts(first) >= counts(earlier)
    assert layout_of(pins) == PRESENT_LAYOUT

    work_between_pauses(pid, 0.2)
    for profile in (first, pins.dump("a")):
        expect_whole(profile.without("do_signal_stop"), "main;work_and_naps")
        expect_whole(profile.under("nap").under("[sleeping]"))
        expect_whole(profile.under(CHAIN).without("[sleeping]"))


@pytest.mark.parametrize("kind", ["--wall", "--off-cpu"])
def test_waits_are_those_of_the_old_program(old, pins, waits, start_busy, kind):
    process = start_busy(waits, "work_and_naps", 0.02)
    old.run("start", "a", kind, "--pid", process.pid)
    let_it_work(process.pid, 0.2)
    # An open wait would grow between the two dumps.
    process.kill()
    process.wait()
    profile = pins.dump("a")
    expect_whole(profile.under("nap").under("[sleeping]"), "main;work_and_naps")
    assert counts(profile) == counts(old.dump("a"))


def test_a_wait_that_spans_the_upgrade_goes_on_being_counted(old, pins, sleeper):
    old.run("start", "a", "--off-cpu", "--pid", sleeper)
    for _ in range(2):
        time.sleep(0.3)
        assert pins.dump("a", "--reset").under("[sleeping]").samples >= 300_000


def test_a_cgroup_stays_the_target(old, pins, cgroup, twins, start_busy):
    alpha = start_busy(*cgroup.enter, twins[0], 120).pid
    pause(alpha)
    old.run("start", "a", "--cgroup", cgroup.path, "-F", 999)
    work_between_pauses(alpha, 0.2)
    expected = old.dump("a")
    assert expected.comms == {"alpha"}
    assert counts(pins.dump("a", "--reset")) == counts(expected)

    work_between_pauses(alpha, 0.1)
    outsider = start_busy(twins[1], 120).pid
    let_it_work(outsider)
    profile = pins.dump("a", "--reset")
    assert profile.comms == {"alpha"}
    expect_whole(profile, "main;twin_run")

    let_it_work(start_busy(*cgroup.enter, twins[1], 120).pid)
    assert pins.dump("a").of("beta").samples > 50


def test_a_cgroup_that_is_gone_still_gives_its_samples(old, pins, cgroup, chain, start_busy):
    child = cgroup.create("child")
    process = start_busy(*child.enter, chain, 120)
    old.run("start", "a", "--cgroup", child.path, "-F", 999)
    let_it_work(process.pid)
    process.kill()
    process.wait()
    child.remove()
    expected = old.dump("a")
    expect_whole(expected.under(CHAIN), "main")
    assert counts(pins.dump("a", "--reset")) == counts(expected)
    assert not pins.dump("a")


def test_an_agent_follows_an_old_one_that_was_killed(bpfprof, old, pins, paused, tmp_path):
    flags = ["--pin-dir", pins.folder, "--pid", paused, "-F", 999, "--output-dir", tmp_path / "out"]
    flags.append("--no-jitter")  # or the last draw of the rate would stay in force
    with serving(*flags, program=old.program) as first:
        seconds = work_between_pauses(paused, 0.2)
        held_in_memory = first.metrics()["samples_total"]
        first.process.kill()
    seconds += work_between_pauses(paused, 0.5)
    (name,) = pins.status()
    with serving(*flags) as second:
        assert layout_of(pins, name) == PRESENT_LAYOUT
        seconds += work_between_pauses(paused, 0.3)
        metrics = second.metrics()
        end_in_good_order(second)
    assert not os.path.ismount(pins.folder)
    profile = read_windows(bpfprof, tmp_path / "out")
    expect_whole(profile.under(CHAIN), "main")
    lost = metrics['losses_total{reason="loader_gone"}']
    assert lost == held_in_memory > 50
    expect_count(profile.samples + lost, 999 * seconds)


def output_of(program, *arguments, **options):
    result = profiler.run(*arguments, program=program, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_command_has_the_flags_that_it_had(old_program):
    def spellings(program, command):
        """A long flag that takes a value ends in =, and a short one counts with its long one."""
        text = output_of(program, command, "--help")
        lines = re.findall(r"^  (?:-\S(?:, --[\w-]+)?|    --[\w-]+)=?", text, re.M)
        return {line.strip() for line in lines} | {line.split()[-1] for line in lines}

    listed = output_of(old_program, "--help").partition("\nCommands")[2]
    commands = re.findall(r"^  (\w+) ", listed, re.M)
    assert {"record", "doctor"} <= set(commands)
    for command in commands:
        then = spellings(old_program, command)
        assert "--usage" in then and then - spellings(profiler.PROGRAM, command) == set(), command


def leaves_of(value, path=()):
    """Each plain value in a JSON document, by the keys and positions that lead to it."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves_of(item, (*path, key)).items()}


def keys_of(value, path=()):
    """Each path of keys in a JSON document. Some lists have entries only in some runs."""
    if isinstance(value, list):
        return {found for item in value for found in keys_of(item, path)}
    found = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        found.add((*path, key))
        if key not in ("verdicts", "not_evaluated", "notes", "incomplete", "lost"):
            found |= keys_of(item, (*path, key))
    return found


def json_then_and_now(old_program, line, folder):
    for program in old_program, profiler.PROGRAM:
        yield json.loads(output_of(program, *line.split(), cwd=folder))


@pytest.mark.parametrize(
    "line",
    [
        "report --json cpu.pb.gz --sort comm,tid,dso,sym,srcline,address,container",
        "report --json cpu.pb.gz --tree",
        "report --json cpu.pb.gz --callers spin",
        "report --json wall.pb.gz",
        "diff --json cpu.pb.gz c2c.pb.gz",
        "diff --json cpu.pb.gz c2c.pb.gz --scaling",
        "diff --json cpu.pb.gz c2c.pb.gz --subtract",
        "mem --json -i c2c.pb.gz",
    ],
)
def test_the_json_of_a_saved_profile_has_the_values_that_it_had(old_program, line):
    then, now = map(leaves_of, json_then_and_now(old_program, line, RECORDED))
    words = ("advice", "not_evaluated", "notes", "limits")
    figures = {path: value for path, value in then.items() if path[0] not in words}
    assert figures and {path: now.get(path, "gone") for path in figures} == pytest.approx(figures)


@pytest.mark.parametrize(
    "line",
    [
        "stat --json -r 2 --vs true -- true",
        "list --json page-faults",
        "record -o /dev/null --stats /dev/stdout --max-samples 5 -- sha1sum /dev/zero",
    ],
)
def test_other_json_has_the_keys_that_it_had(old_program, line, tmp_path):
    then, now = map(keys_of, json_then_and_now(old_program, line, tmp_path))
    assert then and then - now == set()


def test_the_agent_answers_as_it_did(old_program, pin_dir, paused):
    queries = ["pid=1", "comm=a", "container=ab", "cgroup=/a", "seconds=900", "seconds=901", "x=1"]
    paths = [f"/?{query}" for query in queries] + ["/debug/pprof/profile?seconds=301", "/x"]

    def answers(program):
        with serving("--pin-dir", pin_dir, "--pid", paused, program=program) as agent:
            statuses = [agent.request(path)[0] for path in paths]
            metrics = re.findall(r"^# TYPE (.*)", agent.get("/metrics").decode(), re.M)
            end_in_good_order(agent)
        return statuses, set(metrics)

    (statuses, metrics), (statuses_now, metrics_now) = map(answers, (old_program, profiler.PROGRAM))
    assert statuses_now == statuses and set(statuses) == {200, 400, 404}
    assert metrics and metrics <= metrics_now
