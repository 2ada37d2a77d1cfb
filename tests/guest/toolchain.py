"""Where an architecture's compiler, libraries and bpfprof are."""

import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BPFPROF_BUILD", REPOSITORY / "build")).absolute()


class Toolchain:
    """This machine's own, or the one that `make ARCH=...` uses."""

    def __init__(self, arch: str) -> None:
        self.is_native = arch == platform.machine()
        self.compiler = f"{arch}-linux-gnu-gcc"
        self.build = BUILD if self.is_native else BUILD / arch
        self.root = Path("/") if self.is_native else self.build / "sysroot"
        self._folders = [f"/lib/{arch}-linux-gnu", f"/usr/lib/{arch}-linux-gnu"]

    def dependencies(self, program: Path) -> dict[str, Path]:
        """The dynamic linker and the libraries that a file needs, by their paths in a guest."""
        found: dict[str, Path] = {}
        waiting = list(_needs(program))
        for name in waiting:
            for path in (os.path.join(folder, name) for folder in self._folders):
                file = self.root / path.lstrip("/")
                if file.exists():
                    waiting += [] if path in found else _needs(file)
                    found[path] = file
                    break
        return found


@cache
def _needs(file: Path) -> list[str]:
    listing = subprocess.run(["readelf", "-Wld", file], capture_output=True, text=True).stdout
    return re.findall(r"(?:Shared library: \[|program interpreter: )(.*)\]", listing)
