"""A Gauss point's history, run again in the DEM on a fresh packing like its own."""

import hashlib
from typing import Any

from umat_surrogate.data.sequences import Sequence
from umat_surrogate.dem.batch import Job, Test
from umat_surrogate.dem.cell import LOWEST_PRESSURE, PeriodicCell
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.deposition import Deposit
from umat_surrogate.dem.recipe import follow
from umat_surrogate.dem.solved_paths import point_loading
from umat_surrogate.mechanics.tensors import IDENTITY, pressure


def replay_job(path: Sequence, dem: dict[str, Any], repeat: int) -> Job:
    """`dem` is what a model records of the DEM that it came from."""
    contact, uniformity = Contact(**dem["contact"]), path.uniformity or 1.54
    grains = round(dem["grains"] * max(uniformity / 1.54, 1) ** 1.5)  # wide gradings need more
    name = f"{path.name}.{repeat + 1}"
    history = hashlib.sha256(path.strain.tobytes() + path.stress.tobytes()).hexdigest()
    identity = repr((name, history, path.void_ratio[0], uniformity, dem))
    seed = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:4])

    def prepare() -> PeriodicCell:
        stress, p = path.stress[0], float(pressure(path.stress[0]))
        if p < LOWEST_PRESSURE:
            stress = LOWEST_PRESSURE * (stress / p if p > 1e-9 else -IDENTITY)
        deposit = Deposit(contact, uniformity, grains, seed, stress)
        return deposit.with_void_ratio(path.void_ratio[0])

    def run(cell: PeriodicCell) -> Sequence:
        about = {"point": path.name, "contact": dem["contact"], "grains": grains}
        columns = follow(cell, point_loading(path))
        return Sequence(name, f"replay-{seed}", **columns, uniformity=uniformity, about=about)

    return Job(prepare, [Test(name, identity, run)])
