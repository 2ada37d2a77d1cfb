"""JavaScript's frames on Node, against the stacks that V8 says a workload has."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.folded import Profile
from tests.support.pacing import wait_for_loader
from tests.support.processes import children, let_it_work, running
from tests.support.runtimes import (
    RUNTIME_ONLY,
    attached_fixture,
    builds_of,
    cut_when_ready,
    expect_annotated_source,
    expect_told_stacks,
    record_fixture,
    serve_told_stacks,
)
from tests.support.workloads import SOURCES

SCENARIOS = SOURCES / "node_scenarios.js"
MODULE = SOURCES / "node_module.mjs"
SYSTEM = Path("/usr/bin/node")
SPIN = "spin ("
HOT_LINE = next(n for n, s in enumerate(SCENARIOS.read_text().split("\n"), 1) if "hot line" in s)
# Code is compiled on the main thread, so each tier is reached however busy the machine is.
TIERS = {
    "interpreter": ["--max-opt=0"],
    "baseline": ["--max-opt=1", "--sparkplug", "--always-sparkplug"],
    "maglev": ["--max-opt=2", "--maglev", "--no-concurrent-recompilation"],
    "turbofan": ["--no-maglev", "--no-concurrent-recompilation"],
}
# V8 10 has no --max-opt.
OLD_TIERS = {
    "interpreter": ["--no-opt", "--no-sparkplug"],
    "baseline": ["--no-opt", "--sparkplug", "--always-sparkplug"],
    "turbofan": ["--no-concurrent-recompilation"],
}

record = record_fixture(SCENARIOS, redirects=False)
attached = attached_fixture(SCENARIOS)


@pytest.fixture(params=builds_of("node", str(SYSTEM), "bin/node"))
def node(request):
    return request.param


def version_of(node):
    return int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0])


def options_of(node, tier):
    if version_of(node) < 22 and tier == "maglev":
        pytest.skip("Maglev came with Node 22")
    return (OLD_TIERS if version_of(node) < 20 else TIERS)[tier]


def names_in(stack):
    return [frame.split(" (")[0] for frame in stack.frames]


def expect_nearly_whole(recording):
    assert cut_when_ready(recording) <= 4 + recording.profile.samples / 100, recording


def expect_told(recording, told):
    expect_told_stacks(recording.profile, told, SPIN)
    expect_nearly_whole(recording)


@pytest.mark.parametrize("tier", TIERS)
def test_each_frame_has_its_name_file_and_line(record, node, tier):
    recording, told = record(node, "calls", *RUNTIME_ONLY, options=options_of(node, tier))
    expect_told(recording, told)
    assert any("größe (" in callers and "𝒻 (" in callers for callers in told.splitlines())
    for callers in told.splitlines():
        assert recording.profile.under(callers).samples, callers
    spinning = recording.profile.where(lambda stack: stack.frames[-1].startswith(SPIN))
    assert spinning.share(f"spin ({SCENARIOS.name}:{HOT_LINE})") > 0.8, spinning


@pytest.mark.parametrize("tier", ["maglev", "turbofan"])
def test_inlined_functions_are_frames(record, node, tier):
    expect_told(*record(node, "inlining", *RUNTIME_ONLY, options=options_of(node, tier)))


@pytest.mark.parametrize("tier", TIERS)
def test_a_frame_that_is_half_made_has_its_callers(record, node, tier):
    options = [*options_of(node, tier), "--no-turbo-inlining"]
    recording, _ = record(node, "prologues", "-F4999", "--frames=runtime", options=options)
    chain = ["prologues", "repeat", "calling", "caller", "small", "tiny"]
    calling = recording.profile.where(lambda stack: set(names_in(stack)) & set(chain[2:]))
    assert calling.samples > 500
    expect_nearly_whole(recording)
    for stack in calling.where(lambda stack: not stack.truncated):
        found = [name for name in names_in(stack) if name in chain]
        assert found == chain[: len(found)], stack


@pytest.mark.parametrize("scenario", ["native", "awaiting", "workers"])
def test_frames_are_right_as_the_compilers_take_over(record, node, scenario):
    recording, told = record(node, scenario, *RUNTIME_ONLY, seconds=0.5)
    expect_told(recording, told)
    for callers in told.splitlines():
        assert recording.profile.under(callers).samples, callers


def test_a_regular_expression_is_a_frame_under_its_function(record, node):
    recording, _ = record(node, "matching")
    matching = recording.profile.under(f"matcher ({SCENARIOS.name})")
    for pattern in ("(a|b)*c", "(計|算)*c"):
        assert matching.where(lambda stack: stack.frames[-1] == f"RegExp /{pattern}/").samples > 30
    assert matching.under("[jit]").samples <= 4 + matching.samples / 20, matching
    expect_nearly_whole(recording)


def test_a_module_that_throws_and_calls_webassembly_in_a_container(bpfprof, node):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    with running(*container, node, MODULE, 600, stdout=subprocess.PIPE) as outside:
        outside.stdout.readline()
        (pid,) = children(outside.pid)
        with bpfprof.recording("--pid", pid, "-F999", "--paused") as recorder:
            wait_for_loader(recorder)
            recorder.resume()
            let_it_work(pid, 0.8)
            profile = recorder.stop().profile
    main, catching, thrower, assembling = (
        f"{name} ({MODULE.name})" for name in ("main", "catching", "thrower", "assembling")
    )
    for path in (f"{main};{catching};{thrower}", f"{main};{assembling}"):
        assert profile.under(path).samples > 5, profile
    in_wasm = profile.under(assembling)
    assert in_wasm.where(lambda stack: stack.whole).share("[jit]") > 0.8, in_wasm


def test_frames_stand_in_their_place_among_native_ones(record, node, build, monkeypatch):
    monkeypatch.setenv("ADDON", str(build("node_addon.c", "-shared", "-fPIC")))
    profile = record(node, "addon", "--frames=all", "--no-inline")[0].profile
    to_c, from_c, spin = (f"{name} ({SCENARIOS.name})" for name in ("toC", "fromC", "spin"))
    for leaf, path in (("work_in_c", []), (spin, ["napi_call_function", from_c])):
        stacks = profile.under(leaf)
        order = ["node::Start", to_c, "through_c", *path, leaf]
        right = stacks.where(lambda stack: stack.whole and stack.has_in_order(*order))
        assert stacks.samples > 10 and right.samples >= stacks.samples - 2, stacks


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_a_function_that_is_moved_or_freed_lends_its_name_to_no_other(record, node, unwind):
    options = ["--expose-gc", "--stress-compaction", "--no-compilation-cache"]
    flags = [f"--unwind={unwind}", "--frames=runtime"]
    profile = record(node, "moving", *flags, options=options, seconds=1)[0].profile
    seen = set()
    for stack in profile:
        made = [frame for frame in stack.frames if re.search(r"(made|called)\d", frame)]
        numbers = {number for frame in made for number in re.findall(r"\d+", frame)}
        assert len(numbers) <= 1, stack
        for number in numbers:
            chain = [f"made{number} (made{number}.js)", f"called{number} (made{number}.js)"]
            is_right = made in (chain, chain[:1], [f"<anonymous> (made{number}.js)"])
            assert is_right or stack.truncated or stack.has("[node]"), stack
        seen |= numbers
    assert len(seen) >= 3, profile


def test_frames_survive_the_copy_path(record, node):
    flags = ["--unwind=copy", "-F499", *RUNTIME_ONLY]
    recording, told = record(node, "inlining", *flags, seconds=0.6)
    expect_told_stacks(recording.profile.without("[node]"), told, SPIN)


def test_a_copy_of_the_interpreter_for_each_function_changes_nothing(record, node):
    options = ["--interpreted-frames-native-stack", *options_of(node, "interpreter")]
    expect_told(*record(node, "calls", *RUNTIME_ONLY, options=options))


def test_a_thread_that_was_waiting_already_shows_its_own_line(attached, node):
    recording, told = attached(node, "sleeping", "--off-cpu", 0.3, *RUNTIME_ONLY)
    expect_told_stacks(recording.profile, told, "rest (", at_least=200_000)


def test_a_wait_has_its_frames_under_wall(attached, node):
    """A command's first wait may begin before its runtime is recognised, so this attaches."""
    recording, told = attached(node, "napping", "--wall", 0.5, *RUNTIME_ONLY)
    expect_told_stacks(recording.profile, told, "nap (", at_least=250_000)


def test_annotate_gives_an_inlined_function_its_own_samples(record, bpfprof, tmp_path):
    saved = tmp_path / "saved.pb.gz"
    options = options_of(SYSTEM, "turbofan")
    recording, _ = record(SYSTEM, "inlining", "-o", saved, "-o", "/dev/stdout", options=options)
    frame = f"spin ({SCENARIOS.name})"
    outlined = Profile.parse(bpfprof.run("report", saved, "--format=folded", "--no-inline").stdout)
    assert f"annotate {saved} '{frame}'" in bpfprof.run("report", saved).stdout
    hottest, spin, caller = (
        json.loads(bpfprof.run("annotate", "--json", saved, *name).stdout)
        for name in ([], ["spin"], ["repeat"])
    )
    spinning = recording.profile.under(frame)
    assert spin["inclusive"] == spinning.samples
    own = spinning.without(f"tell ({SCENARIOS.name})")
    assert spin["samples"] == pytest.approx(own.samples, abs=1)
    assert outlined.under(frame).samples < spin["samples"] / 2
    assert hottest == spin and spin["lines"][0]["line"] == HOT_LINE
    assert caller["samples"] < spin["samples"] <= caller["inclusive"]


def test_the_agent_serves_frames_that_annotate_has_source_for(bpfprof, pin_dir, start, tmp_path):
    busy = start(SYSTEM, SCENARIOS, "inlining", 600, stdout=subprocess.PIPE)
    told = busy.stdout.readline().decode()
    served = serve_told_stacks(bpfprof, busy.pid, told, SPIN, pin_dir, tmp_path)
    expect_annotated_source(bpfprof, served, "spin", SCENARIOS)


def test_doctor_names_the_version(bpfprof, start, node):
    process = start(node, SCENARIOS, "sleeping", 600, stdout=subprocess.PIPE)
    process.stdout.readline()
    checks = json.loads(bpfprof.run("doctor", "--json", "--pid", process.pid).stdout)["checks"]
    check = next(check for check in checks if check["id"] == "runtime")
    assert [check["status"], check["runtime"]] == ["works", "Node"]
    assert check["version"] == str(version_of(node))


def test_an_unknown_version_keeps_its_native_frames_and_is_named(bpfprof, build):
    future = build("chain.c", SOURCES / "node_future.c", "-rdynamic")
    recording = bpfprof.record("--", future, 0.2)
    assert "Node with V8 99.3 shows only its native frames" in recording.stderr
    assert recording.profile.share("main;outer;inner;spin") > 0.8
