"""`stat` on a whole machine, which only a guest may count."""

import json

import pytest

from tests.guest.machine import TWO_CPUS, X86_64
from tests.support.counts import Counts

PAGES = 2000


@pytest.mark.only(*TWO_CPUS)
def test_every_process_is_counted_on_the_chosen_cpus(guest):
    command = f"taskset -c 1 {guest.build('faults.c', '-pthread')} {PAGES} </dev/null"

    def count(flags):
        return Counts(
            json.loads(guest.run(f"taskset -c 1 bpfprof stat --json {flags} -- {command}"))
        )

    everywhere = count("--all")
    assert 5 * PAGES <= everywhere.value("page-faults") < 6 * PAGES
    assert count("--all -C 0").value("page-faults") < PAGES
    assert "include idle time" in everywhere["notes"][0]


@pytest.mark.only(*X86_64)
def test_idle_time_is_not_taken_for_work(guest):
    idle = Counts(json.loads(guest.run("bpfprof stat --json 1")))
    assert idle.value("task-clock") == pytest.approx(1000 * idle["elapsed_s"], rel=0.05)
    assert idle["ratios"]["cpus_used"] < 0.5
    assert "waiting" not in idle.ids()
