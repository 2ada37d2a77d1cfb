"""`scaling`: pinned runs, their speed-up, and the functions that jumped."""

import json
import os
import signal
import subprocess

import pytest

from tests.support.expect import expect_one_line_error
from tests.support.profiler import PROGRAM

CPUS = len(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")


def test_the_function_that_grows_with_the_cores_has_jumped(bpfprof, build):
    crowded = build("crowded.c")
    result = bpfprof.run("scaling", "--json", "--cores", "2,1,2", "--", crowded, 0.2)
    found = json.loads(result.stdout)
    one, two = found["runs"]
    assert [line for line in result.stderr.splitlines() if "may use" in line] == [
        "may use 1",
        "may use 2",
    ]
    assert (one["cores"], one["speedup"], two["cores"]) == (1, 1, 2)
    assert one["seconds"] >= 0.2 and two["seconds"] >= 0.4
    assert two["speedup"] == pytest.approx(one["seconds"] / two["seconds"])
    jumped = {row["name"]: row["jumped"] for row in found["rows"]}
    assert jumped["contended"] and not jumped["useful"]
    assert found["advice"][0]["next"] == f"bpfprof c2c --focus '^contended$' -- {crowded} 0.2"


def test_the_default_is_one_half_and_all(bpfprof):
    result = bpfprof.run("scaling", "--", "true")
    heading, *rows = result.stdout.partition("\n\n")[0].splitlines()
    assert "Speed-up" in heading
    assert [int(row.split()[0]) for row in rows] == sorted({1, CPUS // 2, CPUS})


def test_a_failed_run_is_the_last_and_has_no_speedup(bpfprof):
    result = bpfprof.run("scaling", "--json", "--", "sh", "-c", "exit 3")
    found = json.loads(result.stdout)
    assert (result.returncode, found["rows"]) == (3, [])
    assert [(run["status"], run["speedup"]) for run in found["runs"]] == [(3, None)]


def test_an_interrupt_keeps_the_runs_that_ended(bpfprof, start):
    script = "[ $(nproc) = 1 ] || { echo second; exec sleep 60; }"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = start(PROGRAM, "scaling", "--json", "--", "sh", "-c", script, **pipes)
    assert b"second\n" in process.stderr
    process.send_signal(signal.SIGINT)
    assert [run["cores"] for run in json.loads(process.communicate(timeout=30)[0])["runs"]] == [1]


@pytest.mark.parametrize(
    "arguments, mention",
    [("", "add -- CMD"), ("--cores 0 -- true", "from 1"), (f"--cores {CPUS + 1} -- true", "only")],
)
def test_mistakes_are_named(bpfprof, arguments, mention):
    result = bpfprof.run("scaling", *arguments.split())
    assert result.returncode == 2
    expect_one_line_error(result.stderr, mention)
