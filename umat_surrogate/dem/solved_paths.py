"""Gauss points' histories from a solve, as loading for the DEM.

The grains follow a point's shear strain and its pressure. Its volume is left free, because an
error of 0.05 % there would be about 100 kPa.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import RelativePath, Settings
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.dem.cell import LOWEST_PRESSURE
from umat_surrogate.dem.random_paths import LARGEST_DISTORTION, LARGEST_STEP
from umat_surrogate.mechanics.loading import PRESSURE_CONTROL, Increment
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, Voigt, pressure

HIGHEST_PRESSURE = 4000.0  # kPa, at which a scaled path ends
FIRST_STEP = 3e-5


def point_loading(path: Sequence, scale: float = 1.0) -> Iterator[Increment]:
    """Records grow apart from the start. The path ends where the cell would grow too thin.

    Its pressures are multiplied by `scale`.
    """
    deviators = (path.strain - path.strain[0]) @ DEVIATOR_BASIS.T
    pressures, travelled = scale * np.maximum(pressure(path.stress), LOWEST_PRESSURE), 0.0
    for k, change in enumerate(np.diff(deviators, axis=0)):
        length, done = float(np.linalg.norm(change)), 0.0
        while done < 1:
            allowed = min(FIRST_STEP + 0.3 * travelled, LARGEST_STEP)
            share = (1 - done) / max(np.ceil((1 - done) * length / allowed), 1)
            done, travelled = round(done + share, 12), travelled + share * length
            if np.linalg.norm(deviators[k] + done * change) > LARGEST_DISTORTION:
                return
            target = pressures[k] + done * (pressures[k + 1] - pressures[k])
            yield Increment(PRESSURE_CONTROL, share * change @ DUAL_BASIS, -target * IDENTITY)


class SolvedPath(Settings):
    """A point drawn from the paths.h5 of a solve, with its pressures scaled to the specimen's."""

    kind: Literal["solved"] = "solved"
    file: RelativePath
    records: int = Field(150, ge=1, le=100_000)  # at most

    def loading(self, start: Voigt, rng: np.random.Generator) -> Iterator[Increment]:
        paths = [path for path in read_sequences(self.file) if len(path) > 1]
        if not paths:
            raise InputError(f"No point in {self.file} has moved.")
        path = paths[rng.integers(len(paths))]
        scale = float(pressure(start) / max(pressure(path.stress[0]), LOWEST_PRESSURE))
        for increment in point_loading(path, scale):
            yield increment
            if pressure(increment.stress) > HIGHEST_PRESSURE:
                return
