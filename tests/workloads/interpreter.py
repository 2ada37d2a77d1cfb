"""Keeps CPython busy for ever, in bytecode and in C modules that call back into it."""

import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


while True:
    records = [{"name": f"item {n * 7919 % 1000}", "value": fibonacci(n % 10)} for n in range(1000)]
    text = re.sub(r"\d+", lambda match: match[0][::-1].lstrip("0") or "0", json.dumps(records))
    sorted(json.loads(text), key=lambda record: record["name"])
