"""Writes a few simulated drained triaxial tests, as a laboratory might, for the tutorial.

./run python fem_examples/sample_tests.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import umat_surrogate as us
from umat_surrogate.element.laboratory import ElementTest, table
from umat_surrogate.mechanics.programmes import Triaxial

folder, sand, rng = Path(sys.argv[1]), us.load("karlsruhe-sand"), np.random.default_rng(0)
folder.mkdir(parents=True, exist_ok=True)
specimens = [
    (0.75, 50),
    (0.77, 300),
    (0.82, 100),
    (0.85, 400),
    (0.88, 200),
    (0.95, 50),
    (0.97, 300),
]
for number, (e, cell) in enumerate(specimens, 1):
    test = ElementTest(law=sand.name, test=Triaxial(axial_strain=0.2), pressure=cell, void_ratio=e)
    true = table(sand, test.run(sand))
    columns = {
        "Axial strain [%]": -100 * np.expm1(-true["axial_strain"]),
        "Volumetric strain [%]": -100 * np.expm1(-true["volumetric_strain"]),
        "Void ratio [-]": true["void_ratio"],
        "Deviator stress [kPa]": true["q"] * rng.normal(1, 0.005, len(true["q"])),
        "Cell pressure [kPa]": np.full(len(true["q"]), cell + 200),
        "Pore pressure [kPa]": rng.normal(200, 0.1, len(true["q"])),
    }
    header = f"Simulated drained triaxial test {number}\n\n{';'.join(columns)}"
    np.savetxt(
        folder / f"test-{number}.csv",
        np.c_[*columns.values()],
        "%.4f",
        ";",
        header=header,
        comments="",
    )
