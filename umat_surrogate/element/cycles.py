"""What a soil engineer reads from a cyclic test. Compression is positive here.

A triaxial test is read as τ = q/2 against γ = εa − εr, so that both apparatus give G.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int

from umat_surrogate.element.driver import History
from umat_surrogate.mechanics.programmes import Cyclic

LIQUID_RATIO = 0.95  # of pore pressure
# Double amplitude of γ. It is 5 % of axial strain in an undrained triaxial test.
LIQUID_STRAIN = 0.075
Curve = Float[np.ndarray, " records"]


def pore_pressure_ratio(history: History, is_triaxial: bool) -> Curve:
    """ru at constant volume: the share that is lost of the effective stress whose total is held.

    That is the cell pressure in a triaxial test, and the vertical stress in simple shear.
    """
    effective = history.stress[:, :2].mean(axis=1) if is_triaxial else history.stress[:, 2]
    return 1 - effective / effective[0] if effective[0] else np.full_like(effective, np.nan)


@dataclass(frozen=True)
class CyclicRecord:
    shear_stress: Curve
    shear_strain: Curve
    cycle: Int[np.ndarray, " records"]  # from 1, and 0 at the start
    pore_pressure_ratio: Curve | None  # None if drained

    @classmethod
    def of(cls, history: History, test: Cyclic) -> "CyclicRecord":
        stress, strain, is_triaxial = history.stress, history.strain, test.apparatus == "triaxial"
        tau, gamma, driven = stress[:, 4], strain[:, 4], strain[:, 4]
        if is_triaxial:
            tau, driven = (stress[:, :2].mean(axis=1) - stress[:, 2]) / 2, -strain[:, 2]
            gamma = strain[:, :2].mean(axis=1) - strain[:, 2]
        controlled = tau - tau[0] if test.stress_amplitude else driven
        ratio = None if test.drained else pore_pressure_ratio(history, is_triaxial)
        return cls(tau, gamma, np.minimum(_cycle_numbers(driven, controlled), test.cycles), ratio)

    def table(self) -> dict[str, np.ndarray]:
        """A row for each cycle. G is the secant between its tips, in kPa, and the damping ratio is
        its loop's area over 4π times the energy under that secant."""
        cycles = np.arange(1, self.cycle[-1] + 1)
        ends = np.cumsum(np.bincount(self.cycle)).tolist()
        loops = [slice(first - 1, last) for first, last in pairwise(ends)]
        tips = np.array([self._loop(rows) for rows in loops]).reshape(-1, 3)
        stress, strain, area = tips.T
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {
                "cycle": cycles,
                "shear_strain_amplitude": strain,
                "shear_stress_amplitude": stress,
                "shear_modulus": stress / strain,
                "damping_ratio": area / (2 * np.pi * stress * strain),
            }
        if (ratio := self.pore_pressure_ratio) is not None:
            columns["pore_pressure_ratio"] = np.array([ratio[rows].max() for rows in loops])
        return columns

    def _loop(self, rows: slice) -> tuple[float, float, float]:
        """The amplitudes of τ and γ, and the area, with the loop closed by a straight line."""
        tau, gamma = self.shear_stress[rows], self.shear_strain[rows]
        area = np.trapezoid(np.r_[tau, tau[0]] - tau[0], np.r_[gamma, gamma[0]])
        return (tau[gamma.argmax()] - tau[gamma.argmin()]) / 2, np.ptp(gamma) / 2, float(area)

    def cycles_to_liquefaction(self) -> int | None:
        """The first cycle with a pore-pressure ratio of 0.95, or a double amplitude of 7.5 %."""
        if self.pore_pressure_ratio is None:
            return None
        table = self.table()
        is_liquid = table["pore_pressure_ratio"] >= LIQUID_RATIO
        is_liquid |= 2 * table["shear_strain_amplitude"] >= LIQUID_STRAIN
        return int(table["cycle"][is_liquid.argmax()]) if is_liquid.any() else None


def _cycle_numbers(driven: Curve, controlled: Curve) -> Int[np.ndarray, " records"]:
    """A cycle ends where what is controlled has risen back to its first value, after a trough."""
    numbers, cycle, is_past_trough = np.zeros(len(driven), int), 1, False
    tolerance = 1e-6 * np.abs(controlled).max()
    for row in range(1, len(driven)):
        is_rising = driven[row] >= driven[row - 1]
        if is_past_trough and (controlled[row - 1] >= -tolerance or not is_rising):
            cycle, is_past_trough = cycle + 1, False
        elif is_rising and row > 1 and driven[row - 1] < driven[row - 2]:
            is_past_trough = True
        numbers[row] = cycle
    return numbers
