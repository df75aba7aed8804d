"""An element test, to a table and a plot."""

from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table
from umat_surrogate.element.cycles import CyclicRecord
from umat_surrogate.element.cyclic_series import ModulusReduction, Series
from umat_surrogate.element.laboratory import ElementTest, table
from umat_surrogate.materials.material import Material, State
from umat_surrogate.mechanics.programmes import Cyclic
from umat_surrogate.workflows.cyclic_plots import (
    plot_cycles,
    plot_modulus_reduction,
    plot_resistance,
)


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


def _cyclic_readings(record: CyclicRecord, title: str, stem: Path) -> str:
    cycles = record.table()
    write_table(stem.with_name(f"{stem.name}-cycles.csv"), cycles)
    plot_cycles(cycles, title, stem.with_name(f"{stem.name}-cycles.png"))
    summary = f"\nG and damping for each cycle are in {stem}-cycles.csv and its plot."
    if record.pore_pressure_ratio is None:
        return summary
    if cycle := record.cycles_to_liquefaction():
        return f"{summary}\nIt liquefied in cycle {cycle}."
    highest = record.pore_pressure_ratio.max()
    return f"{summary}\nIt did not liquefy. The highest pore-pressure ratio was {highest:.2f}."


def _run_series(series: Series, material: Material, start: State, title: str, path: Path) -> str:
    columns = series.run(material, start)
    write_table(path, columns)
    if isinstance(series, ModulusReduction):
        plot_modulus_reduction(columns, title, path.with_suffix(".png"))
        elastic = columns["shear_modulus"][0] / columns["modulus_ratio"][0]
        return f"Wrote {path} and its plot. G0 is {elastic / 1000:.1f} MPa."
    plot_resistance(columns, series.cycles, title, path.with_suffix(".png"))
    summary = f"Wrote {path} and its plot."
    if lasted := np.isnan(columns["cycles_to_liquefaction"]).sum():
        summary += f" {lasted} of the specimens did not liquefy in {series.cycles} cycles."
    return summary


def run_element_test(test: ElementTest, name: str, folder: Path) -> str:
    """Write NAME.csv and NAME.png, and return a summary."""
    material, programme, path = test.law.material(), test.test, folder / f"{name}.csv"
    title = f"{material.name}: {name}"
    if isinstance(programme, Series):
        return _run_series(programme, material, test.start(material), title, path)
    steps = test.steps(material)
    history = test.recorded(steps)
    columns = table(material, history) | test.readings(history)
    write_table(path, columns)
    _plot(columns, title, programme.kind == "oedometer", folder / f"{name}.png")
    if history.failure:
        raise ConvergenceError(
            f"The test stopped after record {len(history.strain) - 1}: {history.failure}. The "
            f"records up to there are in {path}."
        )
    summary = f"Wrote {path} and its plot. Compression is positive, and stresses are in kPa."
    if isinstance(programme, Cyclic):
        summary += _cyclic_readings(CyclicRecord.of(steps, programme), title, folder / name)
    if outside := np.count_nonzero(columns.get("range", [])):
        summary += (
            f"\n{outside} of the {len(history.strain)} records are outside the training data."
        )
    return summary
