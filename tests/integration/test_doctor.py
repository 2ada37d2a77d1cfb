"""What doctor says must be what the other commands then find."""

import json
import shutil
import subprocess

from tests.support import profiler
from tests.support.expect import expect_one_line_error


def checks_of(result):
    return {check["id"]: check for check in json.loads(result.stdout)["checks"]}


def test_it_agrees_with_record_and_stat(bpfprof, chain):
    result = bpfprof.run("doctor", "--json")
    checks = checks_of(result)
    assert (result.returncode, checks["recording"]["status"]) == (0, "works")
    assert checks["recording"]["detail"].endswith(bpfprof.record("--", chain, 0.05).stats["event"])
    counts = json.loads(bpfprof.run("stat", "--json", "--", chain, 0.05).stdout)
    assert (checks["hardware_counters"]["status"] == "works") == bool(counts["ratios"]["ipc"])


def test_an_ordinary_user_gets_a_remedy_for_each_failure(bpfprof, public_folder):
    command = [shutil.copy(bpfprof.PROGRAM, public_folder / "for-doctor"), "doctor"]
    text, result = (
        subprocess.run(command + flags, user=65534, capture_output=True, text=True)
        for flags in ([], ["--json"])
    )
    checks = checks_of(result)
    assert (text.returncode, result.returncode) == (1, 1)
    assert "sudo" in checks["recording"]["remedy"]
    for check in checks.values():
        assert check["detail"] in text.stdout
        assert check["status"] != "fails" or check["remedy"] in text.stdout


def test_an_argument_is_wrong_usage():
    result = profiler.run("doctor", "everything")
    assert (result.returncode, result.stdout) == (2, "")
    expect_one_line_error(result.stderr, "everything")
