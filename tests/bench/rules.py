"""Unwind rules derived from the instructions of Debian's binaries, scored against their CFI."""

import argparse
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.bench.table import markdown
from tests.support.oracle import Score, score_rules

FETCH = Path(__file__).parents[2] / "scripts/fetch"
ARCHITECTURES = ("x86_64", "aarch64")


class Binary(NamedTuple):
    package: str
    pattern: str
    built_by: str


# The analysis was tuned on these.
STUDIED = [
    Binary("libc6", "lib/*/libc.so.6", "gcc, C"),
    Binary("redis-tools", "usr/bin/redis-check-rdb", "gcc, C"),
    Binary("nginx", "usr/sbin/nginx", "gcc, C"),
    Binary("python3.11-minimal", "usr/bin/python3.11", "gcc, C"),
    Binary("postgresql-15", "usr/lib/postgresql/15/bin/postgres", "gcc, C"),
    Binary("libstdc++6", "usr/lib/*/libstdc++.so.6", "gcc, C++"),
    Binary("gdb", "usr/bin/gdb", "gcc, C++"),
    Binary("libprotobuf32", "usr/lib/*/libprotobuf.so.32", "gcc, C++"),
    Binary("lld-14", "usr/lib/llvm-14/bin/lld", "clang, C++"),
    Binary("ripgrep", "usr/bin/rg", "Rust"),
]
# And not on these.
HELD_OUT = [
    Binary("bash", "bin/bash", "gcc, C"),
    Binary("vim", "usr/bin/vim.basic", "gcc, C"),
    Binary("perl-base", "usr/bin/perl", "gcc, C"),
    Binary("libzstd1", "usr/lib/*/libzstd.so.1", "gcc, C"),
    Binary("cmake", "usr/bin/cmake", "gcc, C++"),
    Binary("libclang-cpp14", "usr/lib/llvm-14/lib/libclang-cpp.so.14", "clang, C++"),
    Binary("fd-find", "usr/bin/fdfind", "Rust"),
    Binary("bat", "usr/bin/batcat", "Rust"),
]


def fetch(architecture: str) -> Path:
    packages = [binary.package for binary in STUDIED + HELD_OUT]
    folder = subprocess.check_output([FETCH, "packages", architecture, *packages], text=True)
    return Path(folder.strip())


def cells(scores: list[Score]) -> list[str]:
    judged = sum(score.judged for score in scores)
    deriving = sum(score.deriving_seconds for score in scores)
    return [
        f"{judged:,}",
        f"{sum(score.right for score in scores) / judged:.3%}",
        f"{sum(score.wrong for score in scores) / judged:.3%}",
        f"{sum(score.not_judged for score in scores):,}",
        f"{sum(s.functions_found for s in scores) / sum(s.functions for s in scores):.1%}",
        f"{1000 * deriving * 2**20 / sum(score.code_bytes for score in scores):.0f}",
        f"{deriving / sum(score.decoding_seconds for score in scores):.2f}",
    ]


def benchmark(_: argparse.Namespace) -> str:
    rows = [["", "", "judged", "right", "wrong", "not judged", "functions", "ms/MB", "/ decoding"]]
    for architecture in ARCHITECTURES:
        folder = fetch(architecture)
        for title, binaries in (("studied", STUDIED), ("held out", HELD_OUT)):
            scores = [score_rules(next(folder.glob(binary.pattern))) for binary in binaries]
            for binary, score in zip(binaries, scores):
                rows.append(
                    [architecture, f"{binary.package} ({binary.built_by})", *cells([score])]
                )
            rows.append([architecture, f"all {title}", *cells(scores)])
    return markdown(rows)
