"""The physical scales that make a cell's inputs and outputs of order one."""

from dataclasses import dataclass
from typing import Any

REFERENCE_PRESSURE = 100.0  # kPa


@dataclass(frozen=True)
class Scales:
    # ln(1 + e) of a middling packing is a quadratic in ln(Cu/uniformity), constant term first.
    log_volume: tuple[float, float, float]
    log_volume_spread: float = 0.025
    uniformity: float = 1.54  # the default Cu, by mass
    elastic_strain: float = 3e-4  # ξ at the reference pressure
    rearrangement_strain: float = 3e-4  # its counterpart that does not depend on pressure
    dilatancy: float = 1.5  # the largest |D|
    strengthening: float | None = None  # κ in cells/strength.py, for a sand that is not spheres
    compliance: float = 1e-3  # volumetric strain per unit of elastic volume
    strength_bound: float = 1.15  # on the cell's own |r|
    fabric: float = 0.2  # the fabric deviator that the cell stores as a unit tensor
    pressure_floor: float = 1.0  # kPa; stiffness stops falling near here

    def middling_log_volume(self, grading: Any) -> Any:
        constant, linear, quadratic = self.log_volume
        return constant + grading * (linear + grading * quadratic)

    @property
    def quickest_strain(self) -> float:
        """The strain at the reference pressure that substeps must resolve."""
        return min(self.elastic_strain, 3 * self.rearrangement_strain)

    @property
    def tension(self) -> float:
        """The mean tension, in kPa, at which contacts open. It lets the law start from zero."""
        return 0.05 * self.pressure_floor

    @property
    def floor_overlap(self) -> float:
        return (self.pressure_floor / REFERENCE_PRESSURE) ** (2 / 3)
