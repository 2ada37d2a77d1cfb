"""CI does not run `make test-quick`, so this keeps its list from going stale."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def test_every_quick_test_exists():
    lines = (FOLDER / "quick.txt").read_text().splitlines()
    tests = [line for line in lines if line.startswith("test_")]
    collect = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", *tests]
    result = subprocess.run(collect, cwd=FOLDER, capture_output=True, text=True)
    assert tests and result.returncode == 0, result.stderr
