"""The commands of docs/walkthrough.md run as they stand, and tell the story that it tells."""

import re
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_walkthrough_finds_the_accumulator_and_the_fix_removes_it(bpfprof, need, tmp_path):
    need("patch")
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bpfprof").symlink_to(bpfprof.PROGRAM)
    blocks = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/walkthrough.md").read_text(), re.S)
    outputs = {}
    for block in blocks:
        result = subprocess.run(
            ["sh", "-ec", f"exec 2>&1\n{block}"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout
        outputs[block] = result.stdout

    def output_of(words):
        (only,) = (output for block, output in outputs.items() if words in block)
        return only

    assert "hot-spot" in output_of("bpfprof report")
    assert "serial-accumulator: " in output_of("annotate build/nearest.pb.gz")
    assert "serial-accumulator" not in output_of("annotate build/nearest-fixed.pb.gz")
    assert len(set(re.findall(r"checksum \d+", output_of("--vs")))) == 1
