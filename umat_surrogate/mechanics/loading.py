"""Mixed stress and strain control, in the form that the DEM and the point driver both follow."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from umat_surrogate.mechanics.tensors import IDENTITY, Voigt

# A projector onto the directions in which stress is prescribed. Strain is prescribed in the rest.
Control = Float[np.ndarray, "6 6"]


def stress_control(*components: int) -> Control:
    return np.diag(np.isin(np.arange(6), components).astype(float))


STRAIN_CONTROL = stress_control()
PRESSURE_CONTROL = np.outer(IDENTITY, IDENTITY) / 3


@dataclass(frozen=True)
class Limit:
    """Reached when weights·σ has risen to `value`."""

    weights: Voigt
    value: float

    def excess(self, stress: Voigt) -> float:
        return float(self.weights @ stress - self.value)


@dataclass(frozen=True)
class Leg:
    """A straight stretch of loading."""

    control: Control
    marks: Float[np.ndarray, " records"]  # the fractions of the leg to record at, ending in 1
    strain: Voigt = field(default_factory=lambda: np.zeros(6))  # change, where it is prescribed
    stress: Voigt = field(default_factory=lambda: np.zeros(6))  # change, where it is prescribed
    limit: Limit | None = None  # ends the leg early


@dataclass(frozen=True)
class Increment:
    """The loading between two records."""

    control: Control
    strain: Voigt  # change, zero in the stress-controlled directions
    stress: Voigt  # value to reach, meant only in the stress-controlled directions
    limit: Limit | None = None


def increments(legs: Iterable[Leg], current_stress: Callable[[], Voigt]) -> Iterator[Increment]:
    """Cut legs into increments. The caller applies each one before it asks for the next."""
    control, target = STRAIN_CONTROL, current_stress()
    for leg in legs:
        # A held stress keeps its target from leg to leg, so that servo errors do not add up.
        start = target if np.array_equal(leg.control, control) else current_stress()
        control = leg.control
        strain = leg.strain - control @ leg.strain
        for mark, share in zip(leg.marks, np.diff(leg.marks, prepend=0), strict=True):
            target = start + mark * leg.stress
            yield Increment(control, share * strain, target, leg.limit)
            if leg.limit and leg.limit.excess(current_stress()) >= 0:
                break


def even_marks(records: int) -> Float[np.ndarray, " records"]:
    return np.arange(1, records + 1) / records


def growing_marks(first: float, largest: float, growth: float) -> Float[np.ndarray, " records"]:
    """Marks that start close together, because sand changes fastest just after a turn."""
    shares = [min(first, largest)]
    total = shares[0]
    while total < 1:
        shares.append(min(shares[-1] * growth, largest))
        total += shares[-1]
    return np.cumsum(shares) / total


def geometric_marks(start: float, end: float, records: int) -> Float[np.ndarray, " records"]:
    """Marks at which a stress that goes from `start` to `end` has grown by equal factors."""
    if start <= 0 or start == end:
        return even_marks(records)
    return (np.geomspace(start, end, records + 1)[1:] - start) / (end - start)
