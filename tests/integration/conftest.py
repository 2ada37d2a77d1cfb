"""Fixtures. A test that asks for `bpfprof` loads BPF, so it is skipped without root."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import cgroups, processes, profiler, sanitizers, workloads  # noqa: E402
from tests.support.browsers import browser  # noqa: E402
from tests.support.pins import Pins  # noqa: E402

# A shell's background job ignores SIGINT, and the programs that we start would inherit that.
if "PYTEST_XDIST_WORKER" not in os.environ:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    with sanitizers.report_folder() as folder:
        yield folder
        assert not sanitizers.take_reports(folder)


@pytest.fixture(autouse=True)
def sanitizers_are_silent(sanitizer_reports):
    yield
    if reports := sanitizers.take_reports(sanitizer_reports):
        pytest.fail(reports, pytrace=False)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("unsanitized"):
        if sanitizers.IS_SANITIZED:
            pytest.skip(f"under ASan, {mark.args[0]}")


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


@pytest.fixture(scope="session")
def stacks(build):
    return build("stacks.c", "-fno-builtin")


@pytest.fixture(scope="session")
def tasks(build):
    return build("tasks.c", "-pthread")


@pytest.fixture(scope="session")
def twins(build):
    """Programs alpha and beta, which work in alpha_work and beta_work at the same addresses."""
    return [
        build("twin.c", "-no-pie", f"-DNAME={name}_work", f"-DFRAME_BYTES={size}", name=name)
        for name, size in (("alpha", 200), ("beta", 600))
    ]


@pytest.fixture(params=["auto", "copy"])
def unwind(request):
    """Runs a test under each unwinder that needs no frame pointers."""
    return f"--unwind={request.param}"


@pytest.fixture(scope="session")
def pid_namespace():
    """A command prefix. Tests of "every process" use it, so that they see only their own."""
    probe = subprocess.run([*processes.IN_PID_NAMESPACE, "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        pytest.skip(f"namespaces cannot be made here: {probe.stderr.strip()}")
    return list(processes.IN_PID_NAMESPACE)


@pytest.fixture
def cgroup():
    """An empty cgroup, which is removed with all that is in it when the test ends."""
    parent = cgroups.own_cgroup() or pytest.skip("no writable cgroup v2 is mounted")
    with cgroups.temporary_cgroup(parent) as created:
        yield created


@pytest.fixture
def top_cgroup(cgroup):
    """Like `cgroup`, but outside any unit that runs the tests, which would own all below it."""
    with cgroups.temporary_cgroup(cgroups.Cgroup(cgroup.mount, "/")) as created:
        yield created


@pytest.fixture
def start():
    """start(program, arguments...) gives a Popen that is killed when the test ends."""
    with ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(
            processes.running(*command, **options)
        )


@pytest.fixture
def start_busy(start):
    """Like `start`, but returns only once the process has left its start-up behind."""

    def start_and_wait(*command, **options):
        process = start(*command, **options)
        processes.wait_until(lambda: processes.cpu_seconds(process.pid) > 0.02, "the workload")
        return process

    return start_and_wait


@pytest.fixture
def sleeper(start):
    """The PID of a process that has begun a long sleep."""
    pid = start("sleep", 600).pid
    processes.wait_until_idle(pid)
    return pid


@pytest.fixture(scope="session")
def need():
    """need("mold") gives the program's path, or skips the test."""
    return lambda program: shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="session")
def waits(build):
    return build("waits.c", "-pthread")


@pytest.fixture
def pin_dir(bpfprof, tmp_path):
    """A folder that bpfprof mounts a bpffs on. Unmounting it frees whatever a test left there."""
    folder = tmp_path / "pins"
    yield folder
    if os.path.ismount(folder):
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def pins(pin_dir):
    return Pins(pin_dir)


@pytest.fixture(scope="session")
def chromium(need):
    need("chromium"), need("chromedriver")
    with browser.chromium() as started:
        yield started


@pytest.fixture(scope="session")
def firefox(need):
    need("firefox-esr")
    with browser.firefox() as started:
        yield started


@pytest.fixture
def driver(request):
    """Chromium, unless the test is marked `in_both_browsers`. All tests share one of each."""
    return request.getfixturevalue(getattr(request, "param", "chromium"))


@pytest.fixture
def visit(driver):
    """visit(path or URL) gives a Page. Any complaint from the browser fails the test."""
    pages = []

    def open_page(place, **screen):
        pages.append(browser.Page(driver, place, **screen))
        return pages[-1]

    yield open_page
    assert not pages or pages[-1].complaints() == []


@pytest.fixture
def draw(tmp_path):
    """draw("svg", profile) reports one, and draw("svg", before, after) compares two."""

    def draw_picture(ending, *profiles, flags=()):
        paths = [tmp_path / f"profile{number}" for number in range(len(profiles))]
        for path, content in zip(paths, profiles):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        picture = tmp_path / f"picture.{ending}"
        result = profiler.run("diff" if paths[1:] else "report", *paths, *flags, "-o", picture)
        assert result.returncode == 0, result.stderr
        return picture

    return draw_picture


@pytest.fixture
def show(visit, draw):
    """Visits what `draw` draws."""
    return lambda *profiles, ending="html", flags=(), **screen: visit(
        draw(ending, *profiles, flags=flags), **screen
    )
