"""Random loading for training: a string of episodes, each like one that a Gauss point meets."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveFloat

from umat_surrogate.core.settings import Settings
from umat_surrogate.mechanics.loading import (
    PRESSURE_CONTROL,
    STRAIN_CONTROL,
    Control,
    Leg,
    Limit,
    geometric_marks,
    growing_marks,
    stress_control,
)
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, Voigt, pressure

Direction = Float[np.ndarray, "5"]
Legs = Iterator[Leg]
LARGEST_STEP = 3e-3
LIQUID_PRESSURE = 0.1  # kPa
LARGEST_DISTORTION = 0.3  # past this the path turns back, to keep the cell wide enough


class RandomPath(Settings):
    kind: Literal["random"] = "random"
    records: int = Field(160, ge=1, le=100_000)
    pressures: tuple[PositiveFloat, PositiveFloat] = (5, 5000)  # kPa, the range to wander in


class Wanderer:
    """Chooses each leg when it starts, from the cell's present stress and strain."""

    ELASTIC_STRAIN, LARGEST_STEP, LARGEST_UNDRAINED_STEP = 3e-4, LARGEST_STEP, 1e-3

    def __init__(
        self,
        pressures: tuple[float, float],
        rng: np.random.Generator,
        stress: Callable[[], Voigt],
        strain: Callable[[], Voigt],
    ) -> None:
        self.rng, self.stress, self.strain = rng, stress, strain
        self.lowest, self.highest = pressures
        self.direction = self._fresh_direction()

    def legs(self) -> Legs:
        """Never ends. A soil test is most often one long push, so the first episode often is."""
        if self.rng.random() < 0.3:
            yield from self._push()
        yield from self.episodes()

    def episodes(self) -> Legs:
        episodes = {
            self._wander: 0.3,
            self._push: 0.12,
            self._cycles: 0.16,
            self._rotate: 0.07,
            self._oedometer: 0.13,
            self._isotropic: 0.07,
            self._undrained: 0.15,
        }
        while True:
            if self.pressure < self.lowest:
                yield self._compress(self._log_uniform(2 * self.lowest, 40 * self.lowest))
            yield from list(episodes)[self.rng.choice(len(episodes), p=list(episodes.values()))]()

    @property
    def pressure(self) -> float:
        return float(pressure(self.stress()))

    @property
    def elastic_strain(self) -> float:
        return self.ELASTIC_STRAIN * (max(self.pressure, 10) / 100) ** (2 / 3)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def _next_pressure(self, spread: float) -> float:
        # Pulled towards the middle of the range, where most ground is.
        middle = np.sqrt(self.lowest * self.highest)
        centre = max(self.pressure, self.lowest) ** 0.8 * middle**0.2
        wanted = centre * np.exp(self.rng.normal(0, spread))
        return float(np.clip(wanted, self.lowest * 1.2, self.highest))

    def _fresh_direction(self) -> Direction:
        if self.rng.random() < 0.3:  # random directions are rarely triaxial
            return self.rng.choice([-1.0, 1.0]) * np.eye(5)[0]
        direction = self.rng.normal(size=5)
        return direction / np.linalg.norm(direction)

    def _turn(self) -> None:
        """Reverse, bend or choose afresh."""
        distortion, draw = DEVIATOR_BASIS @ self.strain(), self.rng.random()
        if np.linalg.norm(distortion) > LARGEST_DISTORTION:
            direction = self._fresh_direction() - 5 * distortion
        elif draw < 0.25:
            direction = -self.direction
        elif draw < 0.6:
            direction = self.direction + self.rng.uniform(0, 1) * self._fresh_direction()
        else:
            direction = self._fresh_direction()
        self.direction = direction / np.linalg.norm(direction)

    def _straight(self, control: Control, strain: Voigt, final_pressure: float | None) -> Leg:
        length = float(np.linalg.norm(DEVIATOR_BASIS @ strain))
        first = min(self._log_uniform(0.04, 0.2) * self.elastic_strain / length, 0.2)
        stress, largest = np.zeros(6), self.LARGEST_STEP / length
        if final_pressure is not None:
            stress = (self.pressure - final_pressure) * IDENTITY
            # Keeps the pressure from changing by more than about a quarter in one record.
            ratio = final_pressure / max(self.pressure, self.lowest)
            largest = min(largest, 0.4 / (max(ratio, 1 / ratio) - 1 + 1e-9))
        if control is STRAIN_CONTROL:
            largest = min(largest, self.LARGEST_UNDRAINED_STEP / length)
        ceiling = Limit(-IDENTITY / 3, 1.1 * self.highest)
        return Leg(control, growing_marks(first, largest, 1.45), strain, stress, ceiling)

    def _shear(self, length: float, drained: bool, final_pressure: float | None = None) -> Leg:
        control = PRESSURE_CONTROL if drained else STRAIN_CONTROL
        return self._straight(control, length * self.direction @ DUAL_BASIS, final_pressure)

    def _compress(self, final_pressure: float) -> Leg:
        start = max(self.pressure, 1.0)
        records = int(abs(np.log(final_pressure / start)) / 0.3) + 2
        change = (self.pressure - final_pressure) * IDENTITY
        return Leg(PRESSURE_CONTROL, geometric_marks(start, final_pressure, records), stress=change)

    def _push(self) -> Legs:
        self._turn()
        length = self.rng.uniform(0.05, 0.24)
        if self.rng.random() < 0.6:
            yield self._shear(length, drained=True)
            return
        # Constant side stresses, in a triaxial cell or in plane strain.
        sides = stress_control(0, 1) if self.rng.random() < 0.6 else stress_control(0)
        sign = -1.0 if self.strain()[2] > 0.1 else self.rng.choice([-1.0, -1.0, 1.0])
        sign = 1.0 if self.strain()[2] < -0.15 else sign
        self.direction = sign * np.eye(5)[0]
        yield self._straight(sides, sign * 0.7 * length * np.eye(6)[2], None)

    def _wander(self) -> Legs:
        for _ in range(self.rng.integers(1, 5)):
            self._turn()
            length = self._log_uniform(0.3 * self.elastic_strain, 0.06)
            ramp = self._next_pressure(0.7) if self.rng.random() < 0.55 else None
            yield self._shear(length, True, ramp)

    def _cycles(self) -> Legs:
        self._turn()
        amplitude = self._log_uniform(0.1 * self.elastic_strain, 0.015)
        drained = self.rng.random() < 0.7
        yield self._shear(amplitude, drained)
        for _ in range(self.rng.integers(2, 9)):
            if self.pressure < LIQUID_PRESSURE and amplitude < 5e-3:
                return  # small cycles in a liquid teach nothing
            self.direction = -self.direction
            yield self._shear(2 * amplitude, drained)

    def _rotate(self) -> Legs:
        """A polygon in a plane of deviators, which turns the principal axes round."""
        across = self.rng.normal(size=5)
        across -= across @ self.direction * self.direction
        along, across = self.direction, across / np.linalg.norm(across)
        side = self._log_uniform(0.1 * self.elastic_strain, self.LARGEST_STEP)
        turn = self.rng.uniform(0.15, 0.7)
        control = PRESSURE_CONTROL if self.rng.random() < 0.8 else STRAIN_CONTROL
        for angle in turn * np.arange(self.rng.integers(15, 40)):
            if not LIQUID_PRESSURE < self.pressure < self.highest:
                return
            self.direction = np.cos(angle) * along + np.sin(angle) * across
            yield Leg(control, np.ones(1), side * self.direction @ DUAL_BASIS)

    def _oedometer(self) -> Legs:
        """Load, unload and reload one normal stress, with no other strain."""
        axis = 2 if self.rng.random() < 0.7 else 0
        for leg in range(self.rng.integers(1, 5)):
            start = -self.stress()[axis]
            factor = self._log_uniform(2, 25) ** (-1) ** leg
            end = float(np.clip(start * factor, 1.5 * self.lowest, 1.3 * self.highest))
            records = int(abs(np.log(end / max(start, 1))) / 0.25) + 2
            change = (start - end) * np.eye(6)[axis]
            yield Leg(stress_control(axis), geometric_marks(start, end, records), stress=change)

    def _isotropic(self) -> Legs:
        for _ in range(self.rng.integers(1, 4)):
            yield self._compress(self._next_pressure(1.6))

    def _undrained(self) -> Legs:
        """Reversals liquefy most packings, and a long push then brings the denser ones back."""
        self._turn()
        for _ in range(self.rng.integers(1, 4)):
            yield self._shear(self._log_uniform(1e-3, 0.04), drained=False)
            self.direction = -self.direction
