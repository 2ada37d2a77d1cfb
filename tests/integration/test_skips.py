"""The check that fails CI on an unexpected skip, on small suites of pytest and cmocka tests."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.lint import skips
from tests.support.manual import REPOSITORY

PYTHON_TESTS = """
import pytest

@pytest.fixture
def tool():
    pytest.skip("the tool is\\nnot installed")

def test_passes(): pass
def test_in_fixture(tool): pass

@pytest.mark.skipif(True, reason="no PMU")
@pytest.mark.parametrize("event", ["cycles"])
def test_marked(event): pass

@pytest.mark.xfail(reason="a bug")
def test_excused(): assert False
"""
SKIPPED_MODULE = "import pytest; pytest.skip('no browser', allow_module_level=True)"
C_TESTS = """
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

static void passes(void **state) { print_message("some figures\\n"); }
static void explained(void **state) { print_message("no libc here\\n"); skip(); }
static void silent(void **state) { skip(); }
static void depends(void **state) { assert_true(SHOULD_PASS); }

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(explained), cmocka_unit_test(passes),
                                        cmocka_unit_test(depends), cmocka_unit_test(silent) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


def run_and_record(folder, *command):
    """The command's result, and the skips that it recorded."""
    record = folder / "record"
    environment = {"PATH": os.environ["PATH"], "BPFPROF_SKIPS": str(record)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return result, sorted(record.read_text().splitlines())


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_kind_of_pytest_skip_is_recorded_once(tmp_path, workers):
    shutil.copy(REPOSITORY / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text(PYTHON_TESTS)
    (tmp_path / "test_b.py").write_text(SKIPPED_MODULE)
    result, recorded = run_and_record(tmp_path, sys.executable, "-m", "pytest", "-n", workers)
    assert result.returncode == 0, result.stdout
    assert recorded == [
        "test_a.py::test_excused\texpected to fail: a bug",
        "test_a.py::test_in_fixture\tthe tool is not installed",
        "test_a.py::test_marked[cycles]\tno PMU",
        "test_b.py\tno browser",
    ]


@pytest.mark.parametrize("should_pass", [0, 1])
def test_cmocka_skips_are_recorded_and_failures_kept(tmp_path, should_pass):
    (tmp_path / "unit.c").write_text(C_TESTS)
    build = ["gcc", f"-DSHOULD_PASS={should_pass}", "unit.c", "-lcmocka", "-o", "unit"]
    subprocess.run(build, cwd=tmp_path, check=True)
    result, recorded = run_and_record(tmp_path, REPOSITORY / "scripts/unit-test", "./unit")
    assert recorded == ["unit::explained\tno libc here", "unit::silent\tno reason given"]
    assert (result.returncode == 0) == should_pass
    assert ("unit: 2 tests" if should_pass else "[  FAILED  ] depends") in result.stdout


@pytest.mark.parametrize(
    "record, status",
    [
        ("", 0),
        ("test_a.py::test_marked[cycles]\tno PMU on this machine\n", 0),
        ("test_a.py::test_marked[cycles]\tperf is not installed\n", 1),
        ("test_a.py::test_marked_too\tno PMU\n", 1),
        ("test_a.py::test_marked\tno PMU\ntest_b.py\tno browser\n", 1),
    ],
)
def test_a_skip_passes_only_if_both_test_and_reason_are_listed(tmp_path, record, status):
    (tmp_path / "expected").write_text("# A comment.\n\ntest_a.py::test_marked  no PMU*\n")
    (tmp_path / "record").write_text(record)
    check = [sys.executable, "-m", "tests.lint.skips", tmp_path / "expected", tmp_path / "record"]
    result = subprocess.run(check, cwd=REPOSITORY, capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("Unexpected skip")) == (status, status)


def test_the_expected_skips_name_tests_that_exist():
    for test, _ in skips.read_expected(REPOSITORY / ".ci/expected-skips"):
        if named := re.fullmatch(r"(.*\.py)::(\w+)", test):
            assert f"def {named[2]}(" in (REPOSITORY / named[1]).read_text()
