"""start, dump, status and stop."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.expect import CHAIN, expect_count, expect_one_line_error, expect_whole
from tests.support.folded import Profile
from tests.support.pins import bpftool
from tests.support.processes import let_it_work, pause, wait_until, work_between_pauses
from tests.support.profiler import PROGRAM


@pytest.fixture
def busy(start_busy, chain):
    return start_busy(chain, 120)


def test_sampling_goes_on_with_no_loader_and_stop_frees_all(pins, busy):
    pause(busy.pid)
    pins.run("start", "a", "--pid", busy.pid, "-F", 999)
    seconds = work_between_pauses(busy.pid, 1.5)
    profile = pins.dump("a")
    expect_whole(profile, "main")
    assert profile.share(CHAIN) > 0.9
    expect_count(profile.samples, 999 * seconds)

    kinds = {"map": "map_*", "prog": "program_*", "link": "[lt]i[nc]k_*"}
    held = {
        kind: {bpftool(kind, "show", "pinned", path)["id"] for path in pins.folder.rglob(pattern)}
        for kind, pattern in kinds.items()
    }
    assert all(held.values())
    pins.run("stop", "a")
    assert not os.path.ismount(pins.folder)
    for kind, ids in held.items():
        wait_until(lambda: not ids & {entry["id"] for entry in bpftool(kind)}, f"each {kind} to go")


def test_two_names_run_side_by_side(pins, twins, start_busy):
    for name, program in zip("ab", twins):
        pid = start_busy(program, 120).pid
        pins.run("start", name, "--pid", pid, "-F", 999)
        let_it_work(pid)
    expect_one_line_error(pins.run("start", "a", "--pid", os.getpid(), status=1).stderr, "stop a")
    assert pins.dump("a").comms == {"alpha"}
    pins.run("stop", "a")
    assert pins.dump("b").comms == {"beta"}
    assert {name: sampler["state"] for name, sampler in pins.status().items()} == {"b": "sampling"}


def test_resets_at_once_or_after_a_failure_count_each_sample_once(pins, busy):
    pins.run("start", "a", "--pid", busy.pid, "-F", 999)
    total = 0
    for _ in range(2):
        let_it_work(busy.pid)
        assert "still" in pins.run("dump", "a", "--reset", "-o", "/dev/full", status=1).stderr
        with ThreadPoolExecutor() as pool:
            total += sum(pool.map(lambda _: pins.dump("a", "--reset").samples, range(3)))
    busy.kill()
    busy.wait()
    total += pins.dump("a", "--reset").samples
    assert total == pins.status()["a"]["samples"] > 100
    assert not pins.dump("a")


def test_names_outlive_the_process(pins, busy):
    pins.run("start", "a", "--pid", busy.pid, "-F", 999)
    let_it_work(busy.pid)
    busy.kill()
    busy.wait()
    expect_whole(pins.dump("a").under(CHAIN), "main")


def test_new_code_is_cut_short_until_a_dump_loads_it(pins, chain, cgroup, start_busy):
    pins.run("start", "a", "--cgroup", cgroup.path, "-F", 999)
    pid = start_busy(*cgroup.enter, chain, 120).pid
    let_it_work(pid)
    # A dump loads the tables before it reads, so a sample taken meanwhile would be whole.
    pause(pid)
    result = pins.run("dump", "a", "--reset")
    early = Profile.parse(result.stdout).under("spin")
    assert early.samples > 20 and all(stack.truncated for stack in early)
    assert "no loader" in result.stderr
    work_between_pauses(pid, 0.1)
    expect_whole(pins.dump("a").under("spin"), f"main;{CHAIN}")


def test_waits_are_summed_with_no_loader(pins, waits, start_busy):
    pid = start_busy(waits, "work_and_naps", 0.02).pid
    pins.run("start", "a", "--off-cpu", "--pid", pid)
    let_it_work(pid)
    pins.dump("a", "--reset")
    let_it_work(pid)
    expect_whole(pins.dump("a").under("[sleeping]"), "main;work_and_naps;nap")


@pytest.mark.parametrize("waits_for", ["a", "a/catalog", "a/link_on_fork"])
def test_stop_clears_a_start_that_was_killed(pins, busy, start, waits_for):
    starter = start(PROGRAM, "start", "a", "--pin-dir", pins.folder, "--pid", busy.pid)
    while not (pins.folder / "bpfprof" / waits_for).exists():
        assert starter.poll() in (None, 0)
    starter.kill()
    starter.wait()
    assert pins.status()["a"]["state"] in ("incomplete", "sampling")
    pins.run("stop", "a")
    assert not os.path.ismount(pins.folder)


def test_a_start_that_fails_leaves_nothing(pins, busy):
    pins.run("start", "a", "--pid", busy.pid, "-e", "no-such-event", status=2)
    assert not os.path.ismount(pins.folder)


def test_another_version_is_refused_and_can_be_stopped(pins, busy):
    pins.run("start", "a", "--pid", busy.pid)
    header = ["pinned", pins.folder / "bpfprof/a/header", "key", *"0000"]
    value = bpftool("map", "lookup", *header)["value"]
    bpftool("map", "update", *header, "value", "99", *value[1:])
    expect_one_line_error(pins.run("dump", "a", status=1).stderr, "version 99")
    assert pins.status()["a"]["state"] == "other version"
    pins.run("stop", "a")


@pytest.mark.parametrize("name, status", [("absent", 1), ("../up", 2), ("a.b", 2)])
def test_a_wrong_name_gets_one_line(pins, name, status):
    for command in ("dump", "stop"):
        expect_one_line_error(pins.run(command, name, status=status).stderr, name)
