"""Builds the programs of tests/workloads."""

import subprocess
from pathlib import Path

from tests.support.processes import Argument, words

SOURCES = Path(__file__).parents[1] / "workloads"


class Builder:
    """Compiles each combination of source, compiler and flags once, under `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[str, ...], Path] = {}

    def __call__(
        self, source: str, *flags: Argument, compiler: str = "gcc", name: str = ""
    ) -> Path:
        """Builds with `-O2 -g` and then `flags`. The result is shared: copy it to change it.

        Its file name, and so its comm, is `name`, or else the source's stem.
        """
        name = name or Path(source).stem
        command = words([compiler, "-O2", "-g", "-D_GNU_SOURCE", SOURCES / source, *flags])
        key = (name, *command)
        if key not in self._built:
            program = self._folder / str(len(self._built)) / name
            program.parent.mkdir(exist_ok=True)
            subprocess.run([*command, "-o", program], check=True, cwd=program.parent)
            self._built[key] = program
        return self._built[key]
