"""The first half of the demo: one DOLFINx element against DEM, for quartz sand and for spheres."""

from pathlib import Path
from typing import Any

import numpy as np

from umat_surrogate.core.figures import MODEL_COLOURS, panels, save
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.data.yade import DENSITIES, FOLDER, yade_triaxial
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.fem.one_element import one_element_triaxial
from umat_surrogate.learning.scores import Ensemble, Score, shear_stress, split_ensembles
from umat_surrogate.materials.material import Material
from umat_surrogate.materials.surrogate import load
from umat_surrogate.mechanics.tensors import IDENTITY


def _draw(material: Material, ensembles: list[Ensemble], grains: str, axes: Any) -> list[str]:
    """Dense, medium and loose on one pair of axes. Returns a line of errors for each."""
    lines = [f"  {material.name}, against {grains}:"]
    for density, ensemble, colour in zip(DENSITIES, ensembles, MODEL_COLOURS, strict=True):
        start, e, programme = ensemble.starting_stress, ensemble.void_ratio, ensemble.programme
        # The point driver is used here only to choose the steps.
        driver = PointDriver(material, material.initial_state([start], e))
        steps = driver.run(programme.legs(start), every_step=True).strain[:, 2]
        strain, stress = one_element_triaxial(material, start, e, steps)
        axial, q, volume = -100 * steps, shear_stress(stress, programme), -100 * strain @ IDENTITY

        dem_axial = -100 * ensemble.strain[0, :, 2]
        dem_q, dem_volume = (
            shear_stress(ensemble.stress, programme),
            -100 * ensemble.strain @ IDENTITY,
        )
        for axis, runs, curve in ((axes[0], dem_q, q), (axes[1], dem_volume, volume)):
            axis.plot(dem_axial, runs.T, color=colour, alpha=0.35, linewidth=0.8)
            axis.plot(axial, curve, color=colour, linewidth=2, label=f"{density}, e = {e:.3f}")
        score = Score.of_peak(np.interp(dem_axial, axial, q), dem_q)
        lines.append(
            f"    {density}: q is {score.model:.1f} % of its peak from the DEM's mean, and one "
            f"run is {score.scatter:.1f} % from it"
        )
    axes[0].set(ylabel="q (kPa)", title=f"{material.name} over {grains}")
    axes[1].set(xlabel="axial strain (%)", ylabel="volumetric strain (%), compression positive")
    axes[0].legend()
    return lines


def triaxial_against_yade(sphere_model: Material, path: Path) -> str:
    """quartz-sand over its own DEM, beside a model of spheres over YADE, on the same scales."""
    stored, _ = split_ensembles(read_sequences(FOLDER.parent / "test-data" / "quartz-test.h5"))
    quartz = [e for e in stored if e.group in DENSITIES and e.test == "compression"]
    spheres = [split_ensembles(yade_triaxial(density))[0][0] for density in DENSITIES]
    figure, axes = panels(2, 2, 5.2, 3.6)
    lines = _draw(load("quartz-sand"), quartz, "our DEM of rough grains", axes[:, 0])
    lines += _draw(sphere_model, spheres, "YADE's smooth spheres", axes[:, 1])
    for left, right in axes:
        limits = (*left.get_ylim(), *right.get_ylim())
        for axis in (left, right):
            axis.set_ylim(sorted((min(limits), max(limits)), reverse=left is axes[1, 0]))
    figure.suptitle("One DOLFINx element (bold) over DEM (thin), drained at 100 kPa")
    save(figure, path)
    return "\n".join(lines)
