"""The whole job on a program that we did not build: Debian's redis, drawn by flamegraph.pl."""

import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.servers import busy_redis

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


@pytest.fixture(scope="module")
def redis(bpfprof, need):
    """The recording, and the text that it printed."""
    need("redis-server")
    with busy_redis() as pid, bpfprof.recording(
        "--pid", pid, "-F999", "--max-samples=2000"
    ) as recorder:
        return recorder.finish(), recorder.read("stdout")


def test_stacks_reach_the_entry_point_in_the_kernel(redis):
    recording, _ = redis
    samples = recording.profile.samples
    assert samples > 500 and recording.lost == 0
    broken = recording.profile.where(lambda stack: not stack.whole)
    assert broken.samples <= 0.005 * samples, broken
    assert recording.stats["copied"] <= 0.01 * samples
    assert recording.profile.share("main;aeMain") > 0.9


def test_flamegraph_draws_every_line(redis, need):
    recording, text = redis
    drawn = subprocess.run(["perl", need(FLAMEGRAPH)], input=text, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    titles = [title.text for title in ElementTree.fromstring(drawn.stdout).findall(".//{*}title")]
    assert f"all ({recording.profile.samples:,} samples, 100%)" in titles
    assert any(title.startswith("processCommand (") for title in titles)
