"""Steady seepage through a DEM packing, by cell-averaged CFD–DEM in Stokes flow.

The drag is that of van der Hoef, Beetstra and Kuipers for mixed sizes. The grains do not move.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.stats import qmc

from umat_surrogate.dem.cell import Contact, PeriodicCell
from umat_surrogate.dem.packing import compact
from umat_surrogate.permeability.formulas import GRAVITY, kinematic_viscosity
from umat_surrogate.permeability.sieve_curve import NegativeExponential

CELLS = 4  # along each side, so that a cell is wider than the largest grain
GRAINS = 2000
FINEST_PERCENT = 2.0  # the grading is cut off here, since its tail has grains without number
# The paper's levels cannot be packed. These can, with the porosity set by the friction.
ALPHAS, BETAS = (1.5, 2.0, 3.0, 4.0), (0.8, 1.0, 1.25, 1.5)
LARGEST, FRICTIONS = (10.0, 20.0, 30.0, 40.0), (0.0, 0.04, 0.15, 0.5)
Grid = Float[np.ndarray, "cells cells cells"]


@dataclass(frozen=True)
class CutGrading:
    whole: NegativeExponential

    def sizes(self, count: int) -> Float[np.ndarray, " count"]:
        """In mm, evenly spread by number, largest first."""
        by_mass = self.whole.d(np.linspace(FINEST_PERCENT, 100, 20_000))
        numbers = np.cumsum(by_mass**-3)
        return np.interp((np.arange(count)[::-1] + 0.5) / count, numbers / numbers[-1], by_mass)

    def diameters(self, count: int) -> Float[np.ndarray, " count"]:
        return self.sizes(count) / self.sizes(count).mean()


def _cell_permeabilities(packing: PeriodicCell, diameters: np.ndarray) -> Grid:
    """In m², from each grain's volume shared among the cells that it overlaps."""
    ball = 2 * qmc.Sobol(3, seed=0).random(256) - 1
    ball = ball[np.linalg.norm(ball, axis=1) < 1]
    points = packing.fractions[:, None] + packing.radii[:, None, None] * ball @ np.linalg.inv(
        packing.box
    )
    cells = np.ravel_multi_index(
        np.floor(points * CELLS).astype(int).T, (CELLS,) * 3, mode="wrap"
    ).T
    share = 4 / 3 * np.pi * packing.radii**3 / np.linalg.det(packing.box) * CELLS**3 / len(ball)

    def total(values: np.ndarray) -> Grid:
        weights = np.repeat(share * values, len(ball))
        return np.bincount(cells.ravel(), weights, CELLS**3).reshape((CELLS,) * 3)

    solid = total(np.ones(len(share)))
    sauter, pores = solid / total(1 / diameters), 1 - solid
    drag = 10 * solid / pores**2 + pores**2 * (1 + 1.5 * np.sqrt(solid))
    # A grain of size y·sauter has (1 − φ)·y + φ·y² + 0.064·(1 − φ)·y³ times that. Summed:
    mixture = 1 + 0.064 * pores * total(diameters) / solid / sauter
    return pores * sauter**2 / (18 * solid * drag * mixture)


def permeability(packing: PeriodicCell, mean_diameter_mm: float) -> float:
    """k in m/s at 10 °C, between fixed heads at the bottom and the top, by Darcy's law."""
    diameters = packing.radii / packing.radii.mean() * mean_diameter_mm / 1000
    k = (_cell_permeabilities(packing, diameters) * GRAVITY / kinematic_viscosity(10)).ravel()
    numbers = np.arange(CELLS**3).reshape((CELLS,) * 3)
    pairs = [(numbers, np.roll(numbers, 1, axis)) for axis in (0, 1)] + [
        (numbers[..., 1:], numbers[..., :-1])
    ]
    first, second = (np.concatenate([pair[side].ravel() for pair in pairs]) for side in (0, 1))
    faces = sparse.coo_array((2 / (1 / k[first] + 1 / k[second]), (first, second)), (len(k),) * 2)
    bottom, top = (2 * k * np.isin(np.arange(len(k)), numbers[..., end]) for end in (0, -1))
    matrix = sparse.diags_array((faces + faces.T).sum(axis=1) + bottom + top) - faces - faces.T
    head = spsolve(matrix.tocsc(), top)  # 1 at the top and 0 at the bottom, in cells of width 1
    return float(bottom @ head / CELLS**2 * CELLS)


def specimens() -> Iterator[dict[str, float]]:
    """The 4 × 4 × 4 × 4 design. Only a grading's shape affects its packing, so sizes share one."""
    for seed, (alpha, beta, friction) in enumerate(product(ALPHAS, BETAS, FRICTIONS)):
        shape = CutGrading(NegativeExponential(alpha, beta, 1.0))
        packing = compact(shape, GRAINS, 100, friction, Contact(friction=0.5), seed)
        porosity, sizes = packing.void_ratio / (1 + packing.void_ratio), shape.sizes(GRAINS)
        for largest in LARGEST:
            yield {
                "alpha": alpha,
                "beta": beta,
                "dmax": largest,
                "porosity": porosity,
                "sauter": largest * np.sum(sizes**3) / np.sum(sizes**2),
                "k": permeability(packing, largest * sizes.mean()),
            }
