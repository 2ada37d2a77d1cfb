"""Runs for ever, 30 Python frames deep, each of a function of its own."""

DEPTH = 30


def level_29():
    while True:
        total = 0
        for number in range(10_000):
            total += number * number % 7


for level in range(1, DEPTH - 1):
    exec(compile(f"def level_{level}(): level_{level + 1}()", __file__, "exec"))
globals()["level_1"]()
