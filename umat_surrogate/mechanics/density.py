"""e_min and e_max, between which relative density runs from 1 to 0."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from umat_surrogate.core.settings import Settings
from umat_surrogate.mechanics.scales import Scales

Quadratic = tuple[float, float, float]  # in ln(Cu/default Cu), constant term first


class VoidRatioLimits(Settings):
    """Of one grading."""

    uniformity: PositiveFloat = Scales.uniformity
    e_min: PositiveFloat
    e_max: PositiveFloat

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.e_min >= self.e_max:
            raise ValueError("e_min must be below e_max")
        return self


def fit_over_gradings(uniformity: Any, default: float, values: Any, degree: int) -> Quadratic:
    fit = np.polynomial.polynomial.polyfit(np.log(np.divide(uniformity, default)), values, degree)
    constant, linear, square = (np.pad(fit, (0, 2 - degree)).round(12) + 0.0).tolist()
    return constant, linear, square


def density_limits(rows: Sequence[VoidRatioLimits], default: float) -> tuple[Quadratic, Quadratic]:
    """e_min and e_max through the rows, about the grading `default`."""
    uniformity = [row.uniformity for row in rows]
    degree = min(len(set(uniformity)) - 1, 2)
    return (
        fit_over_gradings(uniformity, default, [row.e_min for row in rows], degree),
        fit_over_gradings(uniformity, default, [row.e_max for row in rows], degree),
    )
