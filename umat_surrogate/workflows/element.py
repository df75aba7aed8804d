"""An element test, to a table and a plot."""

from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.core.files import write_table
from umat_surrogate.element.laboratory import ElementTest, table
from umat_surrogate.workflows.figures import panels, save


def _plot(columns: dict[str, np.ndarray], title: str, is_oedometer: bool, path: Path) -> None:
    sheared = np.ptp(columns["strain_13"]) > 0.1 * np.ptp(columns["axial_strain"])
    strain = (
        ("strain_13", "shear strain γ13 (%)") if sheared else ("axial_strain", "axial strain (%)")
    )
    stress = ("stress_13", "τ13 (kPa)") if sheared else ("q", "q (kPa)")
    volume, p = ("volumetric_strain", "volumetric strain (%)"), ("p", "p′ (kPa)")
    vertical = ("stress_33", "vertical stress (kPa)")
    pairs = [
        (strain, stress),
        (strain, volume if np.ptp(columns[volume[0]]) > 1e-9 else p),
        (p, stress),
    ]
    if is_oedometer:
        pairs[:2] = [(vertical, strain), (vertical, ("stress_11", "lateral stress (kPa)"))]
    figure, (axes,) = panels(1, 3)
    for axis, pair in zip(axes, pairs, strict=True):
        axis.plot(*(columns[key] * (100 if "%" in label else 1) for key, label in pair))
        axis.set(xlabel=pair[0][1], ylabel=pair[1][1])
        if pair[1] == volume or (is_oedometer and pair[1] == strain):
            axis.invert_yaxis()
    figure.suptitle(f"{title} (compression positive)", parse_math=False)
    save(figure, path)


def run_element_test(test: ElementTest, name: str, folder: Path) -> str:
    """Write NAME.csv and NAME.png, and return a summary."""
    material = test.law.material()
    history = test.run(material)
    columns, path = table(material, history), folder / f"{name}.csv"
    write_table(path, columns)
    _plot(
        columns, f"{material.name}: {name}", test.test.kind == "oedometer", folder / f"{name}.png"
    )
    if history.failure:
        raise ConvergenceError(
            f"The test stopped after record {len(history.strain) - 1}: {history.failure}. The "
            f"records up to there are in {path}."
        )
    summary = f"Wrote {path} and its plot. Compression is positive, and stresses are in kPa."
    if outside := np.count_nonzero(columns.get("range", [])):
        summary += (
            f"\n{outside} of the {len(history.strain)} records are outside the training data."
        )
    return summary
