"""Fixtures. A test that asks for `bpfprof` loads BPF, so it is skipped without root."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import processes, profiler, workloads  # noqa: E402


@pytest.fixture(scope="session")
def bpfprof():
    """The profiler module, for its `record`, `recording` and `run`."""
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root")
    return profiler


@pytest.fixture(scope="session")
def public_folder():
    """Unlike pytest's own folders, one that other users can enter."""
    with tempfile.TemporaryDirectory(prefix="bpfprof-tests-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def build(public_folder):
    """build("chain.c", "-static", compiler="clang") gives the program's path."""
    return workloads.Builder(public_folder)


@pytest.fixture(scope="session")
def chain(build):
    """`chain SECONDS` spends that much CPU time in main;outer;inner;spin;mix."""
    return build("chain.c")


@pytest.fixture
def start():
    """start(program, arguments...) gives a Popen that is killed when the test ends."""
    with ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(
            processes.running(*command, **options)
        )


@pytest.fixture(scope="session")
def need():
    """need("mold") gives the program's path, or skips the test."""
    return lambda program: shutil.which(program) or pytest.skip(f"{program} is not installed")
