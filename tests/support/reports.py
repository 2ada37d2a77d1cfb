"""Runs the commands that read saved profiles."""

import json
import os
from typing import Any

from tests.support import profiler
from tests.support.processes import Argument


def environment(**settings: str) -> dict[str, str]:
    """Ours, less what steers the look of a table."""
    kept = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "NO_COLOR")}
    return {**kept, "TERM": "xterm", **settings}


def text_of(*arguments: Argument, columns: int | None = None, **options: Any) -> str:
    settings = {"COLUMNS": str(columns)} if columns else {}
    result = profiler.run(*arguments, env=environment(**settings), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def json_of(*arguments: Argument, **options: Any) -> Any:
    return json.loads(text_of(*arguments, "--json", **options))


def rows_of(*arguments: Argument, **options: Any) -> dict[str, Any]:
    return {row["name"]: row for row in json_of(*arguments, **options)["rows"]}


def refusal(*arguments: Argument, status: int = 1, **options: Any) -> str:
    result = profiler.run(*arguments, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr
