"""python_outputs.py SECONDS PART...: spends that much CPU time in each part."""

import sys
import time
import zlib

NOISE = bytes(n * n * n % 251 ^ n >> 7 & 255 for n in range(20_000))


class Job:
    def spin(self):
        total = 0
        for n in range(2000):
            total += (n * n % 7 + n * n % 11) * (n * n % 13 + n * n % 17)  # the hot line
        return total


def compute():
    Job().spin()  # the call


def squeeze():
    zlib.compress(NOISE * 20, 9)


def rest():
    time.sleep(0.3)  # the wait
    sys.exit()


def make_code(serial=iter(range(10**9))):
    name = f"made_{next(serial)}_{'x' * 200}"
    exec(f"def {name}():\n for n in range(20000): pass\n{name}()", {})


def main():
    for part in sys.argv[2:]:
        end = time.process_time() + float(sys.argv[1])
        while time.process_time() < end:
            globals()[part]()


main()
