"""`report` and `diff` over folders and spans of time, on made windows with known contents."""

import json
import shlex
import time
from datetime import datetime, timezone

import pytest

from tests.support import profiler
from tests.support.made_pprof import Sample, made_pprof
from tests.support.reports import environment, json_of, refusal, rows_of, text_of

START = int(datetime(2024, 3, 1, 23, 55, tzinfo=timezone.utc).timestamp())
EVENT = "#bpfprof.event=cpu-clock"


def write_windows(folder, start, count=10):
    """A minute each. Window N has 100 + N samples, in a function named N."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        begin = start + 60 * number
        name = time.strftime("bpfprof-%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime(begin))
        comments = [EVENT, f"It lacked {number} things."]
        samples = [Sample([str(number)], 100 + number)]
        (folder / name).write_bytes(made_pprof(samples, comments, start_s=begin, duration_s=60))
    return folder


@pytest.fixture
def windows(tmp_path):
    return write_windows(tmp_path / "windows", START)


def chosen(*arguments):
    return "".join(sorted(rows_of("report", *arguments)))


def sides(*arguments):
    rows = rows_of("diff", *arguments)
    keys = ("before_share", "after_share")
    return tuple("".join(sorted(name for name in rows if rows[name][key])) for key in keys)


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("", "0123456789"),
        ("--since 2024-03-02", "56789"),
        ("--until 2024-03-02", "01234"),
        ("--since 2024-03-01T23:57:29 --until 2024-03-01T23:59:31", "234"),
        ("--since 2024-03-01T23:57:30.5 --until 2024-03-01T23:59:29", "3"),
        ("--since '2024-03-01 23:58' --until 00:02", "3456"),
        ("--since 2024-03-02T01:01+01:00", "6789"),
        ("--since 2024-03-01T23:56:05Z --until 23:56:10Z", "1"),
    ],
)
def test_a_span_takes_the_windows_that_lie_mostly_in_it(windows, monkeypatch, flags, expected):
    monkeypatch.setenv("TZ", "UTC")
    assert chosen(windows, *shlex.split(flags)) == expected
    assert chosen(*windows.iterdir(), *shlex.split(flags)) == expected


def test_times_are_local_unless_they_end_in_z(windows):
    def samples(until):
        flags = ["--json", "--until", until]
        result = profiler.run("report", windows, *flags, env=environment(TZ="EAST-2"))
        return json.loads(result.stdout)["samples"]

    assert samples("2024-03-02T01:57") == samples("2024-03-01T23:57Z") == 201


def test_times_may_be_relative_to_now(tmp_path):
    start = int(time.time()) - 600
    write_windows(tmp_path, start)
    assert chosen(tmp_path, "--since=5m", "--until=120s") == "567"
    assert chosen(tmp_path, "--since", time.strftime("%T", time.localtime(start + 480))) == "89"
    assert sides(tmp_path, "--since=3m") == ("456", "789")


def test_diff_compares_a_span_with_the_one_before(windows, tmp_path):
    span = ["--since=2024-03-02T00:01Z", "--until=00:03Z"]
    assert sides(windows, *span) == sides(*windows.iterdir(), *span) == ("45", "67")
    assert sides(windows, *span, "--earlier=5m") == ("12", "67")
    other = write_windows(tmp_path / "other", START + 240)
    assert sides(windows, other, *span) == ("67", "23")
    assert sides(min(windows.iterdir()), other) == ("0", "0123456789")
    inside_one_window = ["--since=2024-03-02T00:01:30Z", "--until=00:01:40Z"]
    assert "nothing in" in refusal("diff", windows, *inside_one_window)


def test_the_next_command_keeps_the_span(windows):
    advice = json_of("report", windows, "--since=2024-03-02T00:01:00.25Z")["advice"]
    command = shlex.split(advice[0]["next"])
    assert json_of(*command[1:])["samples"] == 106 + 107 + 108 + 109


def test_other_files_are_ignored_with_a_note_and_like_notes_are_one(windows):
    for name in (".bpfprof-draft", "notes.txt", "sum.pb.gz"):
        (windows / name).write_text("not a profile")
    result = json_of("report", windows)
    assert (result["samples"], result["duration_s"]) == (1045, 600)
    lacked, covered, ignored = result["notes"]
    assert lacked.startswith("In one window") and covered.startswith("10 files, recorded from")
    assert ignored == f"Ignored in {windows}: .bpfprof-draft and 2 more."


def test_windows_far_from_the_span_are_not_opened(windows):
    for path in (min(windows.iterdir()), max(windows.iterdir())):
        path.write_bytes(b"\x1f\x8b damaged")
    assert chosen(windows, "--since=2024-03-01T23:58Z", "--until=00:01Z") == "345"
    assert min(windows.iterdir()).name in refusal("report", windows)


def test_what_cannot_be_added_or_dated_is_refused_by_name(windows, tmp_path):
    folded = tmp_path / "a.folded"
    folded.write_text("main 3\n")
    assert text_of("report", tmp_path).startswith("3 samples")
    message = refusal("report", min(windows.iterdir()), folded)
    assert f"{folded} does not go with {min(windows.iterdir())}" in message and "convert" in message
    assert f"{folded} does not say when" in refusal("report", folded, "--since=1h")
    folded.unlink()
    assert "no profiles" in refusal("report", tmp_path)
    assert "nothing in" in refusal("report", windows, "--since=1h")


@pytest.mark.parametrize(
    "line, cause",
    [
        ("report --since 15", "takes a time"),
        ("report --since 2024-02-30", "takes a time"),
        ("report --since 25:00", "takes a time"),
        ("report --until 9999-01-01", "takes a time"),
        ("report --since 1h --until 2h", "must come before"),
        ("diff --until 1h", "a folder and --since"),
        ("diff --since 2h --earlier 1h", "overlap"),
        ("diff --since 1971-01-01", "before 1970"),
    ],
)
def test_a_wrong_span_is_wrong_usage(windows, line, cause):
    assert cause in refusal(*line.split(), windows, status=2)
