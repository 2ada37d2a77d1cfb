"""`diff`, on folded text with known answers and on real recordings."""

import re
from xml.etree import ElementTree

import pytest

from tests.support.made_pprof import Sample, made_pprof
from tests.support.reports import json_of, refusal, rows_of, text_of


@pytest.fixture
def pair(tmp_path):
    def write(before, after):
        paths = tmp_path / "before.folded", tmp_path / "after.folded"
        for path, text in zip(paths, (before, after)):
            path.write_text(text)
        return paths

    return write


@pytest.fixture
def tuned(pair):
    return pair("main;kept 1000\nmain;tuned 3000\n", "main;kept 1010\nmain;tuned 990\n")


def test_shares_and_costs_stand_side_by_side(tuned):
    kept = rows_of("diff", *tuned)["kept"]
    assert (kept["before_share"], kept["after_share"]) == (0.25, 0.505)
    assert (kept["significant"], kept["verdict"], kept["jumped"]) == (True, "share-only", False)
    text = text_of("diff", *tuned, columns=80)
    assert re.search(r"75\.00% +49\.50% +3,000 +990 .* less +tuned\n.* share only +kept", text)
    assert max(map(len, text.splitlines())) <= 80


def test_noise_is_called_noise(pair):
    files = pair("main;a 500\nmain;b 500\n", "main;a 520\nmain;b 480\nmain;rare 2\n")
    assert {row["verdict"] for row in rows_of("diff", *files).values()} == {"noise"}
    assert [item["id"] for item in json_of("diff", *files)["advice"]] == ["no-change"]
    assert "within noise" in text_of("diff", *files)


def test_scaling_leads_to_c2c(pair):
    files = pair("m;work 990\nm;add(int*) 10\n", "m;work 600\nm;add(int*) 400\n")
    rows = rows_of("diff", "--scaling", *files)
    assert [name for name, row in rows.items() if row["jumped"]] == ["add(int*)"]
    assert r"bpfprof c2c --focus '^add\(int\*\)$'" in text_of("diff", "--scaling", *files)


def test_what_subtraction_leaves_is_a_profile(pair):
    files = pair("m;poll 900\nm;tick 100\n", "m;poll 500\nm;tick 200\nm;work 300\n")
    rows = rows_of("diff", "--subtract", *files)
    shares = {name: row["after_share"] for name, row in rows.items()}
    assert shares == pytest.approx({"work": 0.75, "tick": 0.25, "m": 1})
    assert text_of("diff", "--subtract", *files, "-f") == "m;tick 100\nm;work 300\n"
    assert "nothing-left" in text_of("diff", "--subtract", files[0], files[0])


def test_a_picture_is_drawn_beside_the_table(tuned, tmp_path):
    picture, page = tmp_path / "change.svg", tmp_path / "change.html"
    assert set(rows_of("diff", *tuned, "-o", picture, "-o", page)) == {"main", "kept", "tuned"}
    assert "tuned" in page.read_text()
    assert "tuned" in "".join(ElementTree.parse(picture).getroot().itertext())


@pytest.mark.parametrize("kind", [[], ["--scaling"], ["--subtract"]])
@pytest.mark.parametrize("sides", [("a 0", "a 5"), ("a 5", "a 0"), ("a 0", "a 0"), ("a 1", "b 1")])
def test_next_to_no_samples_prove_nothing(pair, kind, sides):
    files = pair(*sides)
    assert not any(row["significant"] for row in rows_of("diff", *kind, *files).values())
    assert not re.search(r"\b(nan|inf)\b", text_of("diff", *kind, *files))


def test_a_bad_request_names_its_cause(tuned, tmp_path):
    assert "two profiles" in refusal("diff", tuned[0], status=2)
    assert "only once" in refusal("diff", "-", "-", status=2)
    assert "one of them" in refusal("diff", *tuned, "--scaling", "--subtract", status=2)
    assert ".svg" in refusal("diff", *tuned, "-o", tmp_path / "change.pb.gz")


def test_recordings_at_two_rates_are_compared_by_cpu_time(bpfprof, chain, tmp_path):
    short, long, folded = (tmp_path / name for name in ("a.pb.gz", "b.pb.gz", "b.folded"))
    for flags, seconds in ((["-F", 2000, "-o", short], 0.4), (["-o", long, "-o", folded], 1.2)):
        assert bpfprof.run("-e", "cpu-clock", *flags, "--", chain, seconds).returncode == 0
    result = json_of("diff", short, long)
    outer = next(row for row in result["rows"] if row["name"] == "outer")
    assert result["after"]["measure"] == "CPU time"
    # Samples alone would make it 1.5.
    assert outer["after_cost"] / outer["before_cost"] == pytest.approx(3, rel=0.3)
    assert "only shares are compared" in text_of("diff", short, folded)
    assert "one format" in refusal("diff", "--subtract", short, folded)


def test_an_unchanged_cost_shows_no_rounding_residue(tmp_path):
    for name, other in (("before", 7), ("after", 1234)):
        samples = [Sample([f"steady{n}"], n) for n in range(1, 20)] + [Sample(["other"], other)]
        (tmp_path / name).write_bytes(made_pprof(samples, ["#bpfprof.event=cpu-clock"]))
    lines = text_of("diff", tmp_path / "before", tmp_path / "after").splitlines()
    steady = [line for line in lines if "%" in line and "steady" in line]
    assert len(steady) == 19 and not [line for line in steady if "+" in line or "-" in line]
