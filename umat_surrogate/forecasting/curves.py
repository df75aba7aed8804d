"""The cylinder tests, as the inputs and outputs of a forecaster, and how they are split."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.mechanics.tensors import IDENTITY

FOLDER = Path(__file__).parents[1] / "assets" / "cylinders"
STRAINS = np.linspace(0, 0.15, 301)  # axial, and nominal
INDICES = ("void ratio", "initial fabric", "d50", "Cu", "cell pressure")
OUTPUTS = ("q", "p", "εv", "fabric")  # kPa, and compression positive
# Drawn at random, with three of each density. A packing's five tests stay together.
VALIDATION = ("20-D", "5-M", "8-D", "6-M", "10-D", "4-M")
TEST = ("13-D", "14-M", "2-D", "9-M", "16-D", "7-M")

Indices = Float[np.ndarray, "tests 5"]
Curves = Float[np.ndarray, "tests records 4"]


def stresses_and_volume(test: Sequence) -> Float[np.ndarray, "records 3"]:
    axial, lateral = -test.stress[:, 2], -test.stress[:, :2].mean(axis=1)
    return np.c_[axial - lateral, (axial + 2 * lateral) / 3, -np.expm1(test.strain @ IDENTITY)]


@dataclass(frozen=True)
class Tests:
    names: np.ndarray
    indices: Indices
    curves: Curves

    def __getitem__(self, rows: Any) -> "Tests":
        return Tests(self.names[rows], self.indices[rows], self.curves[rows])

    def split(self) -> tuple["Tests", "Tests", "Tests"]:
        """Training, validation and test."""
        specimens = [name.rpartition("-")[0] for name in self.names]
        validation, test = np.isin(specimens, VALIDATION), np.isin(specimens, TEST)
        return self[~validation & ~test], self[validation], self[test]


def read_tests(name: str) -> Tests:
    tests = read_sequences(FOLDER / f"{name}.h5")
    keys = ("d50", "uniformity by count", "cell pressure")
    return Tests(
        np.array([s.name for s in tests]),
        np.array(
            [[s.void_ratio[0], s.about["anisotropy"][0], *map(s.about.get, keys)] for s in tests]
        ),
        np.array([np.c_[stresses_and_volume(s), s.about["anisotropy"]] for s in tests]),
    )
