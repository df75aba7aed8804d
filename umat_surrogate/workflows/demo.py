"""The first half of the demo: one DOLFINx element against the YADE triaxial tests."""

from pathlib import Path

import numpy as np

from umat_surrogate.data.yade import DENSITIES, yade_triaxial
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.fem.one_element import one_element_triaxial
from umat_surrogate.learning.scores import Score, shear_stress, split_ensembles
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.tensors import IDENTITY
from umat_surrogate.workflows.figures import MODEL_COLOURS, panels, save


def triaxial_against_yade(material: Material, path: Path) -> str:
    figure, ((left, right),) = panels(1, 2, 5.2, 4)
    lines = []
    for density, colour in zip(DENSITIES, MODEL_COLOURS, strict=True):
        (ensemble,), _ = split_ensembles(yade_triaxial(density))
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
        for axis, runs, curve in ((left, dem_q, q), (right, dem_volume, volume)):
            axis.plot(dem_axial, runs.T, color=colour, alpha=0.35, linewidth=0.8)
            axis.plot(axial, curve, color=colour, linewidth=2, label=f"{density}, e = {e:.3f}")
        score = Score.of_peak(np.interp(dem_axial, axial, q), dem_q)
        lines.append(
            f"  {density}: q is {score.model:.1f} % of its peak from the YADE mean, and one YADE "
            f"run is {score.scatter:.1f} % from it"
        )
    left.set(xlabel="axial strain (%)", ylabel="q (kPa)")
    right.set(xlabel="axial strain (%)", ylabel="volumetric strain (%), compression positive")
    right.invert_yaxis()
    left.legend()
    figure.suptitle(f"One DOLFINx element of {material.name} (bold) over YADE (thin), at 100 kPa")
    save(figure, path)
    return "\n".join(lines)
