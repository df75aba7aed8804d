"""Mohr–Coulomb parameters from a material's drained triaxial tests, read as an engineer would."""

import numpy as np

from umat_surrogate.element.driver import PointDriver
from umat_surrogate.materials.classical import MohrCoulomb
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.programmes import Triaxial
from umat_surrogate.mechanics.tensors import IDENTITY


def fit_mohr_coulomb(
    material: Material, void_ratio: float, pressure: float, uniformity: float | None = None
) -> MohrCoulomb:
    """φ through the peaks at half, once and twice `pressure`, with no cohesion. At `pressure`,
    ψ is from the fastest dilation, and E and ν are secants at half the peak."""
    circles = []
    for cell in (pressure / 2, 2 * pressure, pressure):
        start = material.initial_state([-cell * IDENTITY], void_ratio, uniformity)
        legs = Triaxial(axial_strain=0.2).legs(start.stress[0])
        history = PointDriver(material, start).run(legs, every_step=True)
        q = -history.stress[:, 2] - cell
        circles.append((cell + q.max() / 2, q.max() / 2))
    centres, radii = np.transpose(circles)
    friction = np.degrees(np.arcsin(centres @ radii / (centres @ centres)))

    axial, rising = -history.strain[:, 2], slice((q > q.max() / 2).argmax() + 1)
    half_axial = np.interp(q.max() / 2, q[rising], axial[rising])
    half_lateral = np.interp(half_axial, axial, history.strain[:, 0])
    rate = max((np.diff(history.strain @ IDENTITY) / np.diff(axial)).max(), 0)
    return MohrCoulomb(
        young=q.max() / 2 / half_axial,
        poisson=np.clip(half_lateral / half_axial, 0, 0.45),
        friction=friction,
        dilation=min(np.degrees(np.arcsin(rate / (2 + rate))), friction),
    )
