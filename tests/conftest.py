"""Adds each skipped test to the file that BPFPROF_SKIPS names, for tests/lint/skips.py to judge."""

import os


def _record_skip(report):
    path = os.environ.get("BPFPROF_SKIPS")
    # Under xdist, each report reaches both a worker and the process that leads them.
    if not path or not report.skipped or "PYTEST_XDIST_WORKER" in os.environ:
        return
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    with open(path, "a") as record:
        record.write(f"{report.nodeid}\t{' '.join(reason.split())}\n")


def pytest_runtest_logreport(report):
    _record_skip(report)


def pytest_collectreport(report):
    _record_skip(report)
