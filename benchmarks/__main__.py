"""The tables of docs/speed.md. Run it on an idle machine:  ./run python benchmarks [PART ...]"""

import argparse
import os
from importlib import import_module
from pathlib import Path

from timing import CORES, processor

PARTS = ["update", "solves", "dem", "commands"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
parser.add_argument("--hypoplastic", type=Path, help="Tamagnini and Mašín's UMAT, as a library")
parser.add_argument("--umat", type=Path, help="a TOML file with the keys of any other UMAT")
parser.add_argument("--external-operator", type=Path, help="its demo_plasticity_mohr_coulomb.py")
options = parser.parse_args()

os.sched_setaffinity(0, {min(CORES)})  # before JAX and BLAS count the cores
print(processor())
for part in options.parts or PARTS:
    print()
    for number, row in enumerate(import_module(part).rows(options)):
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
        print(
            f"| {' | '.join(cells)} |" + ("\n" + "|---" * len(row) + "|") * (number == 0),
            flush=True,
        )
