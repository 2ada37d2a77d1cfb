"""What the README, the pages under docs/ and --help say."""

import re
import subprocess
from functools import cache
from pathlib import Path

from tests.support.profiler import PROGRAM

REPOSITORY = Path(__file__).parents[2]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def commands_on(page: Path) -> list[str]:
    """The lines of the page's `sh` blocks, without their comments."""
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M))
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in blocks.replace("\\\n", " ").splitlines())
    return [line.strip() for line in lines if line.strip()]


def prose_on(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors_on(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_on(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def help_texts() -> dict[str, str]:
    """Each command's --help, by its name."""

    def help_of(*command: str) -> str:
        return subprocess.check_output([PROGRAM, *command, "--help"], text=True)

    names = re.findall(r"^  (\w+) ", help_of().partition("\nCommands")[2], re.M)
    return {name: help_of(name) for name in names}


def flags_in(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def flags_of(command: str) -> set[str]:
    return set(re.findall(r"^  (?:-., |    )(--[a-z0-9-]+)", help_texts()[command], re.M))
