"""A Gauss point's history, run again in the DEM.

The grains follow its shear strain and its pressure. Its volume is left free, because an error of
0.05 % there would be about 100 kPa.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from umat_surrogate.data.sequences import Sequence
from umat_surrogate.dem.batch import Job, Test
from umat_surrogate.dem.cell import LOWEST_PRESSURE, Contact, PeriodicCell
from umat_surrogate.dem.packing import compact_to_void_ratio, consolidate
from umat_surrogate.dem.random_paths import LARGEST_DISTORTION, LARGEST_STEP
from umat_surrogate.dem.recipe import follow
from umat_surrogate.mechanics.grading import grading_with_uniformity
from umat_surrogate.mechanics.loading import PRESSURE_CONTROL, Increment
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, pressure

FIRST_STEP = 3e-5


def _loading(path: Sequence) -> Iterator[Increment]:
    """Records grow apart from the start. The path ends where the cell would grow too thin."""
    deviators = (path.strain - path.strain[0]) @ DEVIATOR_BASIS.T
    pressures, travelled = np.maximum(pressure(path.stress), LOWEST_PRESSURE), 0.0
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


def replay_job(path: Sequence, dem: dict[str, Any], repeat: int) -> Job:
    """`dem` is what a model records of the DEM that it came from."""
    contact, uniformity = Contact(**dem["contact"]), path.uniformity or 1.54
    grains = round(dem["grains"] * max(uniformity / 1.54, 1) ** 1.5)  # wide gradings need more
    name = f"{path.name}.{repeat + 1}"
    history = hashlib.sha256(path.strain.tobytes() + path.stress.tobytes()).hexdigest()
    identity = repr((name, history, path.void_ratio[0], uniformity, dem))
    seed = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:4])

    def prepare() -> PeriodicCell:
        p = max(float(pressure(path.stress[0])), 1e-9)
        mean_stress, grading = max(p, LOWEST_PRESSURE), grading_with_uniformity(uniformity)
        cell = compact_to_void_ratio(
            grading, grains, mean_stress, path.void_ratio[0], contact, seed
        )
        consolidate(cell, (path.stress[0] / p + IDENTITY) * mean_stress - mean_stress * IDENTITY)
        return cell

    def run(cell: PeriodicCell) -> Sequence:
        about = {"point": path.name, "contact": dem["contact"], "grains": grains}
        columns = follow(cell, _loading(path))
        return Sequence(name, f"replay-{seed}", **columns, uniformity=uniformity, about=about)

    return Job(prepare, [Test(name, identity, run)])
