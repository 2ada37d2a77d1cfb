"""start, dump, status and stop."""

import json
import os
import re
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


def flip_scratch_claims(pins, name):
    """Claims each CPU's scratch space, or frees it again. An odd sequence number is a claim."""
    cpu_states = ["pinned", pins.folder / "bpfprof" / name / "map_cpu_states"]
    # The last slot is the loader's own.
    for entry in bpftool("map", "dump", *cpu_states)[:-1]:
        lowest, *rest = entry["value"]
        bpftool(
            "map", "update", *cpu_states, "key", *entry["key"], "value", int(lowest, 16) ^ 1, *rest
        )


def test_a_sample_that_finds_the_scratch_space_claimed_is_counted_as_lost(pins, busy, tmp_path):
    pause(busy.pid)
    pins.run("start", "a", "--pid", busy.pid, "-F", 999)
    flip_scratch_claims(pins, "a")
    seconds = work_between_pauses(busy.pid, 0.3)
    flip_scratch_claims(pins, "a")
    begun = pins.status()["a"]["samples"]
    expect_count(begun, 999 * seconds)
    assert pins.status()["a"]["lost"] == begun

    assert not pins.dump("a", "--reset", "--stats", tmp_path / "stats")
    lost = json.loads((tmp_path / "stats").read_text())["lost"]
    assert {reason: count for reason, count in lost.items() if count} == {"scratch_busy": begun}
    work_between_pauses(busy.pid, 0.1)
    expect_whole(pins.dump("a"), "main")
    assert pins.status()["a"]["lost"] == 0


def test_a_frame_whose_file_is_not_in_the_catalog_is_an_offset_in_an_unknown_file(pins, busy):
    pause(busy.pid)
    pins.run("start", "a", "--pid", busy.pid, "-F", 999, "-U")
    work_between_pauses(busy.pid, 0.1)
    busy.kill()
    busy.wait()
    named = pins.dump("a", "--addresses")
    catalog = ["pinned", pins.folder / "bpfprof/a/catalog"]
    for entry in bpftool("map", "dump", *catalog):
        bpftool("map", "delete", *catalog, "key", *entry["key"])

    # With --annotations, a frame that was taken for the kernel's would end in _[k].
    nameless = pins.dump("a", "--annotations")
    assert nameless.samples == named.samples > 0
    offsets = re.findall(r"\+(0x\w+)\]$", "\n".join(named.names), re.M)
    assert nameless.names == {f"[unknown+{offset}]" for offset in offsets}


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
