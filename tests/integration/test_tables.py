"""Unwind tables: who builds them, and what becomes of samples until they are there."""

import os
import signal
import subprocess

import pytest

from tests.support.expect import CHAIN, expect_nothing_missed, expect_whole
from tests.support.processes import children, comm, wait_until
from tests.support.symbols import build_id_path, debug_file, output_of, stripped


def supervisor_of(recorder):
    (pid,) = (pid for pid in children(recorder.process.pid) if comm(pid) == "bpfprof-tables")
    return pid


@pytest.fixture
def on_cue(start):
    """Gives a shell that runs a command once its input is closed."""

    def start_shell(*command):
        shell = start("sh", "-c", 'read cue; exec "$@"', "sh", *command, stdin=subprocess.PIPE)
        wait_until(lambda: comm(shell.pid) == "sh", "the shell")
        return shell

    return start_shell


def test_samples_wait_for_a_table_that_comes_after_their_process_is_gone(bpfprof, on_cue, chain):
    shell = on_cue(chain, 0.5)
    # That is several times the copies that the ring holds.
    with bpfprof.recording("-p", shell.pid, "-F", 3999) as recorder:
        supervisor = supervisor_of(recorder)
        os.kill(supervisor, signal.SIGSTOP)
        shell.stdin.close()
        shell.wait()
        os.kill(supervisor, signal.SIGCONT)
        run = recorder.finish()
    assert run.stats["copied"] > 1000
    expect_whole(run.profile.under("spin"), "main", CHAIN)
    expect_nothing_missed(run)


def test_a_supervisor_that_is_killed_is_replaced(bpfprof, on_cue, chain):
    shell = on_cue(chain, 0.2)
    with bpfprof.recording("-p", shell.pid, "-F", 999) as recorder:
        os.kill(supervisor_of(recorder), signal.SIGKILL)
        shell.stdin.close()
        expect_whole(recorder.finish().profile.under("spin"), "main", CHAIN)


@pytest.mark.parametrize("place", ["link", "folder"])
def test_a_debug_frame_that_is_only_in_the_debug_file(bpfprof, build, tmp_path, place):
    whole = build("chain.c", "-Os", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    link = place == "link" and debug_file(whole, tmp_path / "bin/chain.debug")
    bare = stripped(whole, tmp_path / "bin/bare", link)
    assert ".debug_frame" not in output_of("readelf", "--sections", "--wide", bare)
    debug_file(whole, build_id_path(tmp_path / "symbols", whole))
    flags = [] if link else ["--debug-dir", tmp_path / "symbols"]
    run = bpfprof.record(*flags, "--", bare, 0.2)
    expect_whole(run.profile.under("spin"), "main", CHAIN)
    assert run.stats["derived"] < run.profile.samples / 10
