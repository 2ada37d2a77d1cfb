"""Runs shell commands in a guest: python3 -m tests.guest aarch64-6.12 'bpfprof doctor'"""

import argparse
import sys
from pathlib import Path

from tests.guest.machine import GUESTS, booted

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("guest", choices=GUESTS)
parser.add_argument("script")
parser.add_argument("files", nargs="*", type=Path, help="to put in /bin; C files are compiled")
arguments = parser.parse_args()

with booted(arguments.guest) as guest:
    for file in map(Path.absolute, arguments.files):
        if file.suffix == ".c":
            guest.run(f"cp {guest.build(str(file), '-pthread')} /bin")
        else:
            guest.put(file, f"/bin/{file.name}")
    result = guest.attempt(arguments.script)
sys.stdout.buffer.write(result.stdout.encode(errors="surrogateescape"))
sys.stderr.write(result.stderr)
sys.exit(result.returncode)
