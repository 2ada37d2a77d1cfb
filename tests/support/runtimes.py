"""The builds of language runtimes that tests run, and the check that all of their tests share."""

import os
from pathlib import Path

import pytest

from tests.support.folded import Profile

# Where `make test-runtimes` has installed the builds that are not Debian's, one folder each.
INSTALLED = os.environ.get("BPFPROF_RUNTIMES")


def builds_of(name: str, debian: str, program: str) -> list[object]:
    """For a fixture: Debian's program, and `program` in each installed build of `name`."""
    folders = sorted(Path(INSTALLED).glob(f"{name}-*")) if INSTALLED else []
    return [pytest.param(Path(debian), id="debian")] + [
        pytest.param(folder / program, id=folder.name, marks=pytest.mark.installed)
        for folder in folders
    ]


def expect_told_stacks(profile: Profile, told: str, leaf: str, at_least: int = 100) -> None:
    """Samples in the function `leaf` have just the callers that the workload has printed.

    Each line of `told` is a stack of callers, root first. `leaf` is how that frame's text starts.
    """
    expected, found, wrong = set(told.splitlines()), 0, []
    for stack in profile:
        place = next((i for i, frame in enumerate(stack.frames) if frame.startswith(leaf)), None)
        if place is None:
            continue
        callers = ";".join(frame for frame in stack.frames[:place] if frame != "[truncated]")
        if callers in expected:
            found += stack.count
        else:
            wrong.append(stack)
    assert not [stack for stack in wrong if not stack.truncated], (wrong[:3], sorted(expected)[:9])
    assert found >= at_least, profile
    assert sum(stack.count for stack in wrong) <= 2 + found / 100, wrong[:3]
