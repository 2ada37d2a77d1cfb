"""Scores the unwind rules derived from a file's instructions against the file's own CFI."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SCORER = Path(__file__).parents[2] / "build/score_rules"


@dataclass(frozen=True)
class Score:
    """tests/oracle/flow_oracle.h says what the counts mean."""

    right: int
    right_by_state: int
    wrong: int
    without_rule: int
    not_judged: int
    code_bytes: int
    functions: int
    functions_found: int
    deriving_seconds: float
    decoding_seconds: float
    faults: list[str]  # the first few

    @property
    def judged(self) -> int:
        return self.right + self.wrong + self.without_rule


def score_rules(binary: Path, *spoiled_field: str) -> Score:
    with tempfile.NamedTemporaryFile("r") as log:
        counts = json.loads(subprocess.check_output([SCORER, binary, log.name, *spoiled_field]))
        return Score(**counts, faults=log.read().splitlines()[:20])
