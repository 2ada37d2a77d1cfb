"""Checks the layers of docs/architecture.md: python3 -m tests.lint.layers SOURCES OBJECTS

Includes show what a file asks for. A header can pass a library or a prototype on to files that
never asked for it, so the symbols that each object needs are checked too.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BELOW: dict[str, set[str]] = {
    "base": set(),
    "binary": {"base", "bpf"},
    "profile": {"base", "binary"},
    "analysis": {"base", "binary", "profile"},
    "render": {"base", "binary", "profile", "analysis"},
    "capture": {"base", "binary", "profile", "bpf"},
    "agent": {"base", "binary", "profile", "analysis", "render", "capture"},
    "cli": {"base", "binary", "profile", "analysis", "render", "capture", "agent"},
}


@dataclass(frozen=True)
class Privilege:
    """What one layer alone may use. Both patterns must match whole names."""

    name: str
    owner: str
    headers: str
    symbols: str


PRIVILEGES = [
    Privilege("libbpf", "capture", r"bpf/.*|.*\.skel\.h", r"(bpf|btf|libbpf|ring_buffer)_.*"),
    Privilege("libelf", "binary", r"(gelf|libelf)\.h", r"g?elf(32|64)?_.*"),
    Privilege("libdw", "binary", r"dwarf\.h|elfutils/.*", r"(dwarf|dwelf|dwfl)_.*"),
    Privilege("Zydis", "binary", r"(Zydis|Zycore)/.*", r"(Zydis|Zyan).*"),
    Privilege("Capstone", "binary", r"capstone/.*", r"cs_.*"),
    Privilege(
        "printing or exiting",
        "cli",
        r"(argp|err)\.h",
        r"stdout|stderr|(__)?v?printf(_chk)?|puts|putchar|perror|exit|error",
    ),
]

# "-" names standard output, and running out of memory cannot be passed up as an error.
EXCEPTIONS = {("base/output_file.c", "stdout"), ("base/memory.c", "stderr")}

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<ours>[^"]+)"|<(?P<foreign>[^>]+)>)')


def layer_of(source: Path) -> str:
    """`source` is relative to user/, where main.c belongs to cli."""
    return source.parts[0] if len(source.parts) > 1 else "cli"


def judge_step(layer: str, other: str) -> Iterator[str]:
    if other != layer and other not in BELOW[layer]:
        yield f"{layer} may not use {other}"


def judge_header(layer: str, name: str, is_ours: bool) -> Iterator[str]:
    owned = [each for each in PRIVILEGES if re.fullmatch(each.headers, name)]
    yield from (f"{each.name} is for {each.owner} alone" for each in owned if each.owner != layer)
    folder, slash, _ = name.partition("/")
    if not owned and (is_ours or folder in BELOW):
        # Those that the kernel side shares are named with no folder.
        yield from judge_step(layer, folder if slash else "bpf")


def check_includes(root: Path, source: Path) -> Iterator[str]:
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        if found := INCLUDE.match(line):
            name = found["ours"] or found["foreign"]
            for fault in judge_header(layer_of(source), name, bool(found["ours"])):
                yield f"{root / source}:{number}: includes {name}, but {fault}"


def symbols_of(object_file: Path, kind: str) -> list[str]:
    command = ["nm", "--extern-only", "--just-symbols", kind, str(object_file)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def judge_symbol(source: Path, symbol: str, home: Path | None) -> Iterator[str]:
    if home:
        yield from judge_step(layer_of(source), layer_of(home))
    elif (str(source), symbol) not in EXCEPTIONS:
        for each in PRIVILEGES:
            if each.owner != layer_of(source) and re.fullmatch(each.symbols, symbol):
                yield f"{each.name} is for {each.owner} alone"


def check_symbols(root: Path, objects: dict[Path, Path]) -> Iterator[str]:
    homes = {
        symbol: source
        for source, object_file in objects.items()
        for symbol in symbols_of(object_file, "--defined-only")
    }
    for source, object_file in objects.items():
        for symbol in symbols_of(object_file, "--undefined-only"):
            for fault in judge_symbol(source, symbol, homes.get(symbol)):
                yield f"{root / source}: uses {symbol}, but {fault}"


def check(root: Path, object_root: Path) -> Iterator[str]:
    sources = sorted(path.relative_to(root) for path in root.rglob("*.[ch]"))
    if strays := sorted({layer_of(source) for source in sources} - BELOW.keys()):
        yield from (f"{root / folder}: has no place among the layers" for folder in strays)
        return
    for source in sources:
        yield from check_includes(root, source)
    # Another architecture's sources have no objects.
    paths = {each: object_root / each.with_suffix(".o") for each in sources if each.suffix == ".c"}
    objects = {source: path for source, path in paths.items() if path.exists()}
    if not objects:
        yield f"{object_root}: has no objects; build first"
    yield from check_symbols(root, objects)


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(sys.argv[1]), Path(sys.argv[2]))) or None)
