"""A runtime's stacks while pages of its data are out of BPF's reach."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.pacing import wait_for_loader
from tests.support.processes import let_it_work, wait_until
from tests.support.runtimes import RUNTIME_ONLY, cut_when_ready, expect_told_stacks
from tests.support.workloads import SOURCES

INTERPRETERS = {
    "perl": (["perl", SOURCES / "perl_scenarios.pl"], "main::spin"),
    "php": (["php", "-n", SOURCES / "php_scenarios.php"], "spin"),
    "python": (["/usr/bin/python3", SOURCES / "python_scenarios.py"], "spin"),
    "ruby": (["ruby", "--disable-gems", SOURCES / "ruby_scenarios.rb"], "Object#spin"),
}


@pytest.fixture
def record(bpfprof, build, start, tmp_path):
    """Gives the recording and the told stacks. Pages go missing from the first sample on."""
    environment = {**os.environ, "LD_PRELOAD": str(build("absent_pages.c", "-shared", "-fPIC"))}

    def run(*command):
        told = tmp_path / "told"
        with told.open("w") as output:
            process = start(*command, 600, stdout=output, env=environment)
        maps = Path(f"/proc/{process.pid}/maps")
        wait_until(lambda: told.read_text().endswith("\n"), "the told stack")
        let_it_work(process.pid)
        with bpfprof.recording(
            "--pid", process.pid, "-F999", "--paused", *RUNTIME_ONLY
        ) as recorder:
            wait_for_loader(recorder)
            process.send_signal(signal.SIGRTMAX - 3)
            wait_until(lambda: "memfd:absent_pages" in maps.read_text(), "pages to be shared")
            recorder.resume()
            let_it_work(process.pid, 0.8)
            return recorder.stop(), told.read_text()

    return run


def is_part_of(frame, told, runtime):
    """A frame may lack its line, its file too, or even its name."""
    return frame in (told, re.sub(r":\d+\)$", ")", told), told.split(" (")[0], f"[{runtime}]")


@pytest.mark.parametrize("options", [["--jitless"], []], ids=["interpreted", "optimised"])
def test_the_loader_finishes_what_bpf_could_not_read_of_node(record, options):
    script = SOURCES / "node_scenarios.js"
    recording, told = record("/usr/bin/node", "--single-threaded", *options, script, "settled")
    expect_told_stacks(recording.profile.without("[truncated]"), told, "spin (")
    assert recording.stats["copied"] > 10
    # The library's signal may stop a function that has no frame yet, which then has no name.
    nameless = recording.profile.under("[node]")
    assert all(stack.frames.index("[node]") == len(stack.frames) - 1 for stack in nameless)
    harmed = nameless.samples + cut_when_ready(recording)
    assert harmed <= 4 + recording.profile.samples / 100, recording


@pytest.mark.parametrize("runtime", INTERPRETERS)
def test_an_interpreters_stack_may_lack_parts_but_has_no_wrong_one(record, runtime):
    command, leaf = INTERPRETERS[runtime]
    recording, told = record(*command, "calls")
    (callers,) = [line.split(";") for line in told.splitlines()]
    uncut = recording.profile.without("[truncated]")
    assert uncut.samples > 30
    assert uncut.under(";".join(callers)).samples < recording.profile.samples, "nothing was absent"
    expected = [*callers, leaf]
    for stack in uncut:
        assert len(stack.frames) >= len(expected), stack
        found = [*stack.frames[: len(callers)], stack.frames[len(callers)].split(" (")[0]]
        assert all(is_part_of(*pair, runtime) for pair in zip(found, expected)), (stack, callers)
