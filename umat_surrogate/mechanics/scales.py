"""Every constant of a cell but its weights. A model file records them all."""

from dataclasses import dataclass
from typing import Any

REFERENCE_PRESSURE = 100.0  # kPa


@dataclass(frozen=True)
class Equations:
    """The pure numbers in the cell's equations. The defaults are for new models only."""

    # Per unit of strain clock: the four tensors, the six scalars and the preload.
    base_rates: tuple[float, ...] = (1.0, 0.04, 0.4, 0.15, 1.0, 0.3, 0.1, 0.2, 0.04, 0.01, 0.05)
    # Contact forces change over an elastic strain ξ(p). Grains rearrange over a strain that does
    # not depend on pressure. A rate is on the first of these clocks where this is 1.
    elastic_clock: tuple[float, ...] = (1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    rate_range: float = 15.0  # the largest factor by which the gates raise or lower a rate
    compliance_range: float = 3.0  # the same for the compliance
    along: tuple[float, float] = (0.75, 0.72)  # the middle and the swing of a, in h̃ = a·n + ...
    ratio_pulls: tuple[float, float, float] = (0.8, 0.3, 0.4)  # on r: by r, by n² and by fabric
    tensor_pull: float = 0.5  # on the other tensors, by r
    start_share: float = 2.0  # the largest multiple of r that another tensor starts at
    scalar_pressure_rate: float = 0.4  # per unit of |Δln p|
    gate_bias: float = 1.0  # opens the LSTM's gates, and slows the tensors' decay with pressure
    # The gates see gain·(min(level^¼, highest) − middle), for the stiffness level.
    pressure_input: tuple[float, float, float] = (2.5, 2.2, 1.1)
    looseness_bound: float = 2.5  # on the looseness that the gates see
    preload_gain: float = 1.0
    grading_gain: float = 2.5
    # On the invariants that the gates see: the quadratic ones, and then the cubic ones.
    start_gains: tuple[float, float] = (3.0, 6.0)
    state_gains: tuple[float, float] = (2.0, 6.0)
    direction_gains: tuple[float, float] = (2.0, 3.0)
    gap_width: float = 0.65  # over which contacts open, as a share of the floor's overlap
    tension: float = 0.05  # at which they have opened, as a share of the pressure floor
    core_radius: float = 1e-5  # of the elastic core at the reference pressure, in strain
    core_range: float = 30.0  # the largest factor on the core's moduli


@dataclass(frozen=True)
class Scales:
    """The physical scales that make a cell's inputs and outputs of order one."""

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
    equations: Equations = Equations()

    def middling_log_volume(self, grading: Any) -> Any:
        return quadratic(self.log_volume, grading)

    @property
    def quickest_strain(self) -> float:
        """The strain at the reference pressure that substeps must resolve."""
        return min(self.elastic_strain, 3 * self.rearrangement_strain)

    @property
    def tension(self) -> float:
        """The mean tension, in kPa, at which contacts open. It lets the law start from zero."""
        return self.equations.tension * self.pressure_floor

    @property
    def floor_overlap(self) -> float:
        return (self.pressure_floor / REFERENCE_PRESSURE) ** (2 / 3)


def radius_for(elastic_strain: float) -> float:
    """The core's radius: a thirtieth of the elastic strain, within what suits noise and sand."""
    return float(f"{min(max(elastic_strain / 30, 1e-5), 2e-5):.1e}")


def quadratic(coefficients: Any, x: Any) -> Any:
    constant, linear, square = coefficients
    return constant + x * (linear + x * square)
