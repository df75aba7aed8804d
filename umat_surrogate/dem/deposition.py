"""A specimen's history before its test: compaction, consolidation and ageing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from umat_surrogate.dem.cell import LOWEST_PRESSURE, PeriodicCell
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.packing import compact, consolidate, search_void_ratio
from umat_surrogate.mechanics.grading import grading_with_uniformity
from umat_surrogate.mechanics.loading import increments, stress_control
from umat_surrogate.mechanics.programmes import Oedometer
from umat_surrogate.mechanics.tensors import Voigt, pressure

Consolidation = Literal["stress", "one-dimensional"]
# Loading by this factor leaves no trace of the slippery compaction in the contacts' forces.
CONSOLIDATION_FACTOR = 10.0


@dataclass(frozen=True)
class Deposit:
    """All that decides a specimen but its density.

    One-dimensional consolidation reaches the vertical part of `stress`, and finds its own K0.
    """

    contact: Contact
    uniformity: float
    grains: int
    seed: int
    stress: Voigt
    consolidation: Consolidation = "stress"

    def with_friction(self, friction: float) -> PeriodicCell:
        """Compacted with this friction between the grains: 0 gives the densest."""
        return self._consolidated(self._compacted(friction))

    def with_void_ratio(self, void_ratio: float) -> PeriodicCell:
        if self._is_compacted_at_its_pressure:
            return self._consolidated(search_void_ratio(self._compacted, void_ratio, self.contact))
        return search_void_ratio(self.with_friction, void_ratio, self.contact)

    @property
    def _is_compacted_at_its_pressure(self) -> bool:
        """Elastic contacts do not remember how they were loaded."""
        return self.consolidation == "stress" and not self.contact.yielding

    def _compacted(self, friction: float) -> PeriodicCell:
        load = pressure(self.stress) if self.consolidation == "stress" else -self.stress[2]
        if not self._is_compacted_at_its_pressure:
            load = load / CONSOLIDATION_FACTOR
        grading = grading_with_uniformity(self.uniformity)
        return compact(grading, self.grains, float(load), friction, self.contact, self.seed)

    def _consolidated(self, cell: PeriodicCell) -> PeriodicCell:
        stress, control = self.stress, stress_control(*range(6))
        if self.consolidation == "one-dimensional":
            control = stress_control(2)
            legs = Oedometer(stresses=[-stress[2]], records=20).legs(cell.stress)
            for increment in increments(legs, cell.stress.copy):
                cell.apply(increment)
        elif not self._is_compacted_at_its_pressure or np.ptp(stress[:3]) or stress[3:].any():
            consolidate(cell, stress)
        cell.age(control, stress)
        cell.settle(control, stress, cell.AT_REST)
        cell.strain = np.zeros(6)
        cell.lowest_pressure = min(LOWEST_PRESSURE, float(pressure(cell.stress)) / 2)
        return cell
