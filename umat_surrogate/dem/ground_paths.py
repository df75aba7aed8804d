"""Random loading that opens as ground is loaded, and then wanders on the scale of real sand."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from umat_surrogate.core.settings import Settings
from umat_surrogate.dem.random_paths import Legs, Wanderer
from umat_surrogate.mechanics.loading import (
    STRAIN_CONTROL,
    Control,
    Leg,
    Limit,
    even_marks,
    geometric_marks,
    growing_marks,
    stress_control,
)
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, Voigt

Opening = Literal[
    "triaxial", "plane-strain", "simple-shear", "undrained", "oedometer", "overconsolidated",
    "small-strain", "cycles", "small-cycles", "cyclic-mobility",
]  # fmt: skip
_AXIS, _SHEAR = np.eye(6)[2], np.eye(6)[4]
_UNDRAINED_COMPRESSION = np.array([0.5, 0.5, -1, 0, 0, 0])


class GroundPath(Settings):
    kind: Literal["ground"] = "ground"
    openings: list[Opening] = Field(min_length=1)  # each test draws one
    records: int = Field(150, ge=1, le=100_000)
    pressures: tuple[PositiveFloat, PositiveFloat] = (2, 3000)  # kPa, the range to wander in


class GroundWanderer(Wanderer):
    """The vertical is direction 3, and simple shear is γ13."""

    ELASTIC_STRAIN, LARGEST_STEP, LARGEST_UNDRAINED_STEP = 8e-4, 5e-3, 2e-3

    def opened(self, openings: list[Opening]) -> Legs:
        """Never ends."""
        yield from {
            "triaxial": self._triaxial,
            "plane-strain": self._plane_strain,
            "simple-shear": self._simple_shear,
            "undrained": self._undrained_push,
            "oedometer": self._oedometer_loop,
            "overconsolidated": self._overconsolidated,
            "small-strain": self._small_strain,
            "cycles": self._drained_cycles,
            "small-cycles": self._small_cycles,
            "cyclic-mobility": self._cyclic_mobility,
        }[openings[self.rng.integers(len(openings))]]()
        yield from self.episodes()

    def _either_way(self, forwards: float = 0.5) -> float:
        return 1.0 if self.rng.random() < forwards else -1.0

    def _along(self, control: Control, strain: Voigt) -> Leg:
        self.direction = DEVIATOR_BASIS @ strain / np.linalg.norm(DEVIATOR_BASIS @ strain)
        return self._straight(control, strain, None)

    def _triaxial(self) -> Legs:
        length = self.rng.uniform(0.12, 0.27) if self._either_way(0.65) > 0 else -0.16
        yield self._along(stress_control(0, 1), -length * _AXIS)

    def _plane_strain(self) -> Legs:
        """Under a footing, or behind or in front of a wall."""
        held, driven = (0, 2) if self.rng.random() < 0.5 else (2, 0)
        length = self._either_way() * self.rng.uniform(0.03, 0.14)
        yield self._along(stress_control(held), length * np.eye(6)[driven])

    def _simple_shear(self) -> Legs:
        yield self._along(stress_control(2), self.rng.uniform(0.04, 0.25) * _SHEAR)

    def _undrained_push(self) -> Legs:
        unit = (2 * _SHEAR, _UNDRAINED_COMPRESSION, -_UNDRAINED_COMPRESSION)
        strain = self._log_uniform(0.01, 0.06) * unit[self.rng.choice(3, p=[0.35, 0.45, 0.2])]
        yield self._along(STRAIN_CONTROL, strain)

    def _vertical_stress(self, end: float) -> Leg:
        start = -self.stress()[2]
        records = int(abs(np.log(end / max(start, 0.1))) / 0.22) + 2
        marks = geometric_marks(start, end, records)
        return Leg(stress_control(2), marks, stress=(start - end) * _AXIS)

    def _oedometer_loop(self) -> Legs:
        peak = min(-self.stress()[2] * self._log_uniform(3, 40), 1.3 * self.highest)
        yield self._vertical_stress(peak)
        yield self._vertical_stress(max(peak / self._log_uniform(4, 25), self.lowest))
        yield self._vertical_stress(min(peak * self._log_uniform(1, 3), 1.4 * self.highest))

    def _overconsolidated(self) -> Legs:
        """Loaded and unloaded, or only unloaded as under a pit, and then sheared."""
        peak = min(-self.stress()[2] * self._log_uniform(1.01, 10), 1.3 * self.highest)
        yield self._vertical_stress(peak)
        if self.rng.random() < 0.75:
            yield self._vertical_stress(max(peak / self._log_uniform(1.5, 10), self.lowest))
        pushes = (self._small_strain, self._plane_strain, self._undrained_push, self._simple_shear)
        yield from pushes[self.rng.integers(len(pushes))]()

    def _small_strain(self) -> Legs:
        """From the elastic range to about 1 %, and a little way back."""
        control, unit = stress_control(0, 1, 2), _SHEAR
        if self.rng.random() < 0.3:
            control, unit = stress_control(0, 1), -self._either_way() * _AXIS / 2
        first = 0.005 * self.elastic_strain
        for length in (self._log_uniform(4e-3, 0.015), -self._log_uniform(3e-4, 3e-3)):
            yield Leg(control, growing_marks(first / abs(length), 0.15, 1.5), length * unit)
            first *= 3

    def _apparatus(self, drained: bool) -> tuple[Control, Voigt]:
        if self.rng.random() < 0.7:
            return (stress_control(2) if drained else STRAIN_CONTROL), _SHEAR
        if drained:
            return stress_control(0, 1), -_AXIS / 1.5
        return STRAIN_CONTROL, _UNDRAINED_COMPRESSION / 1.5

    def _drained_cycles(self) -> Legs:
        (control, unit), amplitude = self._apparatus(True), self._log_uniform(4e-4, 0.012)
        for quarters in (1, -2, 2, -2, 2, -2, 2):
            yield self._along(control, quarters * amplitude * unit)

    def _small_cycles(self) -> Legs:
        """As many as there are records for, unless the sand liquefies."""
        control, unit = self._apparatus(self.rng.random() < 0.4)
        strain = self._log_uniform(0.04, 0.8) * self.elastic_strain * unit
        yield Leg(control, even_marks(2), strain)
        while self.pressure > self.lowest / 2:
            strain = -strain
            yield Leg(control, even_marks(3), 2 * strain)

    def _cyclic_mobility(self) -> Legs:
        """Undrained cycles of stress, whose strain grows once the pore pressure has risen."""
        _, unit = self._apparatus(False)
        measure = _SHEAR if unit[4] else _UNDRAINED_COMPRESSION / 2
        middle, amplitude = measure @ self.stress(), self.rng.uniform(0.12, 0.4) * self.pressure
        for sign in (1, -1) * 20:
            marks = growing_marks(0.1 * self.elastic_strain / 0.05, 0.08, 1.5)
            limit = Limit(sign * measure, sign * middle + amplitude)
            yield Leg(STRAIN_CONTROL, marks, sign * 0.05 * unit, limit=limit)
