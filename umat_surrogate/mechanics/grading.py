"""Fractal gradings: the mass finer than d grows as d^(3 − β) between two sizes."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.optimize import brentq

from umat_surrogate.core.errors import InputError

UNIFORMITY_LIMITS = (1.1, 3.0)


@dataclass(frozen=True)
class FractalGrading:
    beta: float
    size_ratio: float  # largest diameter over smallest

    def _quantile(self, share: Float[np.ndarray, " n"], exponent: float) -> Float[np.ndarray, " n"]:
        if abs(exponent) < 1e-9:
            return self.size_ratio**share
        return (1 + share * (self.size_ratio**exponent - 1)) ** (1 / exponent)

    @property
    def uniformity(self) -> float:
        """Cu = d60/d10, by mass."""
        d10, d60 = self._quantile(np.array([0.1, 0.6]), 3 - self.beta)
        return float(d60 / d10)

    def diameters(self, count: int) -> Float[np.ndarray, " count"]:
        """Evenly spread through the distribution by number, largest first, with a mean of 1."""
        sizes = self._quantile((np.arange(count)[::-1] + 0.5) / count, -self.beta)
        return sizes / sizes.mean()


def _family(width: float) -> FractalGrading:
    """Width 0 is the default sand. With β = −1, Cu cannot pass 1.565, so β rises from there."""
    if width < 0:
        return FractalGrading(-1.0, 3.5 ** (1 + width))
    return FractalGrading(-1 + 2.5 * width, 3.5 * (6 / 3.5) ** width)


def grading_with_uniformity(uniformity: float) -> FractalGrading:
    low, high = UNIFORMITY_LIMITS
    if not low <= uniformity <= high:
        raise InputError(f"The uniformity Cu = {uniformity} is outside {low} to {high}.")
    return _family(brentq(lambda width: _family(width).uniformity - uniformity, -0.99, 1.4))


@dataclass(frozen=True)
class GradingByCount:
    """The fractal law with β = −1, which spreads diameters evenly by count. Cu is at most 6."""

    d50: float
    uniformity: float  # d60/d10, by count
    FINEST = 0.1  # of d50. Finer grains are given this size, which leaves d10 as it is.

    def diameters(self, count: int) -> Float[np.ndarray, " count"]:
        """Largest first, in the unit of d50."""
        spread = (self.uniformity - 1) / (0.1 + 0.4 * self.uniformity)  # (dmax − dmin)/d50
        sizes = 1 + spread * ((np.arange(count)[::-1] + 0.5) / count - 0.5)
        return self.d50 * np.maximum(sizes, self.FINEST)

    def count_for(self, solid_volume: float) -> int:
        return round(solid_volume / np.mean(np.pi / 6 * self.diameters(1000) ** 3))
