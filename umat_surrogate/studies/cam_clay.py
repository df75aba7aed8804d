"""Drained triaxial tests of Modified Cam-Clay: a database whose truth is known."""

import numpy as np
from scipy.integrate import solve_ivp

from umat_surrogate.studies.formula_fitting import Curve, strain_steps

M, LAMBDA, KAPPA, POISSON = 1.1, 0.12, 0.025, 0.3
N = 1.6  # e on the normal compression line at 1 kPa
DESIGN = {
    "training": [(cell, ocr) for cell in (100, 200, 300, 400, 500, 600) for ocr in (1, 1.5)],
    "interpolation": [(150, 1), (250, 1.25), (350, 1.5), (450, 1.25), (550, 1)],
    "extrapolation": [(60, 1), (80, 1.5), (700, 1.25), (800, 1)],
}


def drained_test(cell: float, overconsolidation: float, strain: float = 0.2) -> Curve:
    def rates(_: float, state: np.ndarray) -> list[float]:
        """Of q, e and the yield pressure, per unit of axial strain."""
        q, e, yield_pressure = state
        p = cell + q / 3
        bulk = (1 + e) * p / KAPPA
        shear = 1.5 * bulk * (1 - 2 * POISSON) / (1 + POISSON)
        volume, distortion, hardening = 1 / (3 * bulk), 1 / (3 * shear), 0.0  # per unit of q
        if p + q**2 / (M**2 * p) >= yield_pressure * (1 - 1e-9):
            ratio = q / p
            hardening = (1 - ratio**2 / M**2) / 3 + 2 * ratio / M**2
            plastic = (LAMBDA - KAPPA) / (1 + e) * hardening / yield_pressure
            volume += plastic
            distortion += plastic * 2 * ratio / (M**2 - ratio**2)
        per_strain = 1 / (distortion + volume / 3)
        return [per_strain, -(1 + e) * volume * per_strain, hardening * per_strain]

    highest, axial = cell * overconsolidation, strain_steps(strain)
    start = [0, N - LAMBDA * np.log(highest) + KAPPA * np.log(overconsolidation), highest]
    q, e, _ = solve_ivp(rates, (0, strain), start, t_eval=axial, rtol=1e-9, atol=1e-11).y
    return Curve(f"{cell} kPa, OCR {overconsolidation}", cell, axial, q, e)


def database(part: str) -> list[Curve]:
    return [drained_test(*conditions) for conditions in DESIGN[part]]
