"""`python3 -m tests.lint.skips EXPECTED RECORD` fails if a test was skipped that should have run.

RECORD has a line for each skip: the test, a tab, and the reason. tests/conftest.py and
scripts/unit-test write it. EXPECTED is a list such as .ci/expected-skips.
"""

import sys
from fnmatch import fnmatchcase
from pathlib import Path


def read_expected(path: Path) -> list[tuple[str, str]]:
    """Pairs of patterns, for the test and for the reason."""
    lines = (line.strip() for line in path.read_text().splitlines())
    entries = (line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))
    return [(test, reason) for test, reason in entries]


def is_expected(skip: str, expected: list[tuple[str, str]]) -> bool:
    test, _, reason = skip.partition("\t")
    without_parameters = test.partition("[")[0]
    return any(
        fnmatchcase(without_parameters, test_pattern) and fnmatchcase(reason, reason_pattern)
        for test_pattern, reason_pattern in expected
    )


def main(expected_path: Path, record_path: Path) -> int:
    expected = read_expected(expected_path)
    skips = sorted(set(record_path.read_text().splitlines()))
    unexpected = [skip for skip in skips if not is_expected(skip, expected)]
    for skip in unexpected:
        print("Unexpected skip:", skip.replace("\t", ": "))
    print(f"{len(skips)} skipped, of which {len(unexpected)} not listed in {expected_path}.")
    return 1 if unexpected else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
