"""Errors on the tests that `calibrate` leaves out: with few drained tests, and for a peer.

./run python benchmarks/calibration.py TESTS.h5 [--drained 3 6] [--hypoplastic LIBRARY]
"""

import argparse
from pathlib import Path

import numpy as np

from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.learning.calibration import STEPS, fit, hold_out, prepared
from umat_surrogate.learning.scores import errors_by_test
from umat_surrogate.materials.foreign import Foreign, Umat
from umat_surrogate.materials.model_file import read_model
from umat_surrogate.materials.surrogate import Surrogate

KARLSRUHE = [33.1, 1e-3, 4e6, 0.27, 0.677, 1.054, 1.212, 0.14, 2.5, 2.2, 1.1, 1e-4, 0.1, 5.5, 0]


class Hypoplastic(Foreign):
    """Tamagnini and Mašín's UMAT, whose last property is 10 + e0."""

    def __init__(self, library, void_ratio):
        properties = [*KARLSRUHE, 10 + void_ratio]
        super().__init__(
            Umat(library=library, units="kPa", properties=properties, state_variables=14)
        )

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
        errors_by_test(Hypoplastic(options.hypoplastic, test.void_ratio[0]), [test]),
    )
drained = [
    s for s in tests if s.about["control"] == "drained" and s.name not in [h.name for h in held]
]
drained.sort(key=lambda s: s.void_ratio[0])
for count in options.drained:
    chosen = [drained[k] for k in np.linspace(0, len(drained) - 1, count).round().astype(int)]
    model = fit(read_model("sand-gru"), chosen, STEPS, 0, lambda *_: None)
    show(f"fitted to {[s.name for s in chosen]} alone", errors_by_test(Surrogate(model), held))
