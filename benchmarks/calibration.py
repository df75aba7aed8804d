"""Errors on the tests that `calibrate` leaves out: with few drained tests, and for a peer.

./run python benchmarks/calibration.py TESTS.h5 [--drained 3 6] [--hypoplastic LIBRARY]
"""

import argparse
from pathlib import Path

import numpy as np
import peers

from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.learning.calibration import STEPS, fit, hold_out, prepared
from umat_surrogate.learning.scores import errors_by_test
from umat_surrogate.materials.foreign import Foreign
from umat_surrogate.materials.model_file import read_model
from umat_surrogate.materials.surrogate import Surrogate


class Hypoplastic(Foreign):
    """It takes its void ratio from its properties."""

    def initial_state(self, stress, *_):
        return super().initial_state(stress)


def show(label, errors):
    print(label)
    for name, found in errors.items():
        print(
            f"  {name}",
            {k: round(v, 2) if isinstance(v, float) else v for k, v in found.items()},
            flush=True,
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tests", type=Path)
parser.add_argument("--drained", type=int, nargs="*", default=[])
parser.add_argument("--hypoplastic", type=Path)
options = parser.parse_args()
tests = prepared(read_sequences(options.tests))
held = hold_out(tests)
for test in held if options.hypoplastic else ():
    show(
        "hypoplasticity",
        errors_by_test(
            Hypoplastic(peers.hypoplastic(options.hypoplastic, test.void_ratio[0])), [test]
        ),
    )
drained = [
    s for s in tests if s.about["control"] == "drained" and s.name not in [h.name for h in held]
]
drained.sort(key=lambda s: s.void_ratio[0])
for count in options.drained:
    chosen = [drained[k] for k in np.linspace(0, len(drained) - 1, count).round().astype(int)]
    model = fit(read_model("sand-gru"), chosen, STEPS, 0, lambda *_: None)
    show(f"fitted to {[s.name for s in chosen]} alone", errors_by_test(Surrogate(model), held))
