"""The access sampler loads on every kernel and architecture, and finds the right addresses."""

import json

import pytest


@pytest.fixture(scope="module")
def sharing(guest):
    if guest.arch == "aarch64":  # its decoder is loaded on demand
        folder = "usr/lib/aarch64-linux-gnu"
        for library in (guest.toolchain.root / folder).glob("libcapstone.so.*"):
            guest.put(library, f"/{folder}/{library.name}")
    return guest.build("sharing.c", "-pthread")


def rows_of(guest, arguments):
    report = json.loads(guest.run(f"bpfprof mem --json --sort variable {arguments} 2>/dev/null"))
    return {row["variable"]: row["samples"] for row in report["rows"]}


def test_page_faults_come_with_their_addresses(guest, sharing):
    assert rows_of(guest, f"-e page-faults -- {sharing} faults 0.5")["pages[]"] == 255


@pytest.mark.xfail(reason="known fault: under emulation on a busy host it may find no address")
def test_the_timer_works_addresses_out(guest, sharing):
    rows = rows_of(guest, f"--method timer -- {sharing} calls 1.5")
    assert rows.keys() >= {"pair.left", "pair.right"}


@pytest.mark.xfail(reason="known fault: under emulation on a busy host it may find no address")
def test_watchpoints_find_the_writers_and_leave_the_counts_right(guest, sharing):
    command = f"bpfprof c2c --method timer --json -- {sharing} calls 1.5 2>/dev/null"
    report = json.loads(guest.run(command))
    assert report["watchpoints"], report
    if int(guest.run("nproc")) == 1:
        assert report["lines"] == []
    else:
        (line,) = report["lines"]
        assert line["kind"] == "false-sharing" and line["evidence"]["bursts_met"] > 0, report
