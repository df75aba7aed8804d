"""The YADE triaxial tests that ship with the package."""

from pathlib import Path

import numpy as np

from umat_surrogate.data.sequences import Sequence
from umat_surrogate.mechanics.tensors import axisymmetric

FOLDER = Path(__file__).parents[1] / "assets" / "yade-triaxial"
DENSITIES = ("dense", "medium", "loose")


def yade_triaxial(density: str) -> list[Sequence]:
    runs = []
    for path in sorted(FOLDER.glob(f"{density}-*.csv")):
        table = np.genfromtxt(path, delimiter=",", names=True)
        axial, fabric = table["eps_a"], table["fabric_zz"]
        programme = {"kind": "triaxial", "axial_strain": axial[-1], "records": len(table) - 1}
        runs.append(
            Sequence(
                name=f"yade-{path.stem}",
                packing=f"yade-{path.stem}",
                strain=-axisymmetric(axial, (table["eps_v"] - axial) / 2),
                stress=-axisymmetric(table["sigma_a_kPa"], table["sigma_r_kPa"]),
                void_ratio=table["void_ratio"],
                fabric=axisymmetric(fabric, (1 - fabric) / 2),
                coordination=table["coordination"],
                uniformity=1.54,
                about={
                    "group": f"YADE {density}",
                    "test": "compression",
                    "programme": programme,
                    "conditions": {"pressure": 100, "stress_ratio": 1},
                },
            )
        )
    return runs
