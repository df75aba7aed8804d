"""Gradings by mass. Sizes are in mm."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError

Sizes = Float[np.ndarray, " sieves"]
Curves = dict[str, tuple[Sizes, Float[np.ndarray, " sieves"]]]  # and the percentages passing
MILLIMETRES = {
    "mm": 1.0, "um": 1e-3, "μm": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3, "cm": 10.0,
    "m": 1e3, "in": 25.4, "inch": 25.4,
}  # fmt: skip
FINEST = 0.002  # what passes the last sieve is taken to be spread down to here
ROUNDING = 0.6  # per cent


class SieveCurve:
    """Straight between its sieves, on a log scale of size."""

    def __init__(self, sizes_mm: ArrayLike, percent_passing: ArrayLike) -> None:
        try:
            sizes, passing = (np.array(x, dtype=float) for x in (sizes_mm, percent_passing))
        except (TypeError, ValueError):
            raise InputError("The sizes and the percentages passing must be numbers.") from None
        if sizes.ndim != 1 or sizes.shape != passing.shape or len(sizes) < 3:
            raise InputError("A grading needs at least 3 sizes, with one percentage for each.")
        if not (np.isfinite(passing).all() and (sizes > 0).all() and (sizes <= 1000).all()):
            raise InputError("A grading's numbers must be finite, with sizes from 0 to 1000 mm.")
        order = np.lexsort((passing, sizes))
        sizes, passing = sizes[order], passing[order]
        if (falls := np.maximum.accumulate(passing) - passing > ROUNDING).any():
            raise InputError(
                f"The percentage passing falls as size grows, at {sizes[falls.argmax()]:g} mm. Is "
                "that a slip, or is it the part retained?"
            )
        if passing[0] < -ROUNDING or not 90 <= passing[-1] <= 100 + ROUNDING:
            raise InputError(
                f"The percentage passing runs from {passing[0]:g} to {passing[-1]:g}. It must be "
                "in per cent, and reach at least 90."
            )
        self.sizes, self.passing = sizes, np.maximum.accumulate(passing.clip(0, 100))
        first, last = min(FINEST, sizes[0] / 2), 2 * sizes[-1]
        self._logs, self._shares = np.log([first, *sizes, last]), np.r_[0, self.passing, 100]

    def passing_at(self, size: ArrayLike) -> np.ndarray:
        return np.interp(np.log(size), self._logs, self._shares)

    def d(self, percent: ArrayLike) -> np.ndarray:
        """The smallest size that this percentage passes."""
        above = np.searchsorted(self._shares, percent).clip(1, len(self._shares) - 1)
        share = (percent - self._shares[above - 1]) / np.diff(self._shares)[above - 1]
        return np.exp(self._logs[above - 1] + share * np.diff(self._logs)[above - 1])

    @property
    def uniformity(self) -> float:
        return float(self.d(60) / self.d(10))

    @property
    def curvature(self) -> float:
        return float(self.d(30) ** 2 / (self.d(60) * self.d(10)))


@dataclass(frozen=True)
class NegativeExponential:
    """P = exp(α·(1 − (d_max/d)^β))."""

    alpha: float
    beta: float
    largest: float

    def percent_passing(self, size: Sizes) -> Sizes:
        return 100 * np.exp(self.alpha * (1 - np.maximum(self.largest / size, 1) ** self.beta))

    def d(self, percent: ArrayLike) -> np.ndarray:
        return self.largest * (1 - np.log(np.divide(percent, 100)) / self.alpha) ** (-1 / self.beta)

    def curve(self) -> SieveCurve:
        sizes = np.geomspace(max(float(self.d(0.01)), 1e-4), self.largest, 60)
        return SieveCurve(sizes, self.percent_passing(sizes))

    @classmethod
    def fit(cls, curve: SieveCurve) -> Self:
        from scipy.optimize import least_squares

        def misfit(logs: np.ndarray) -> Sizes:
            with np.errstate(over="ignore"):
                return cls(*np.exp(logs)).percent_passing(curve.sizes) - curve.passing

        largest = np.log(curve.d(99.9))
        limits = [-8, -9, largest - 2], [8, 2.5, largest + 2]
        fits = [
            least_squares(misfit, [a, b, largest], bounds=limits)
            for a, b in ((2, -2), (0, 0), (-2, 1))
        ]
        return cls(*np.exp(min(fits, key=lambda fit: fit.cost).x).tolist())
