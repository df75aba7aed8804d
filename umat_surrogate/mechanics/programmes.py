"""Laboratory tests as settings. Their numbers are compression positive, in kPa and fractions.

The specimen's axis is direction 3, and simple shear is γ13.
"""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from umat_surrogate.core.settings import Settings
from umat_surrogate.mechanics.loading import (
    STRAIN_CONTROL,
    Control,
    Leg,
    Limit,
    even_marks,
    geometric_marks,
    stress_control,
)
from umat_surrogate.mechanics.tensors import COMPONENTS, SOIL_SIGN, Voigt

MAX_RECORDS = 1_000_000
Records = Annotated[int, Field(ge=1, le=MAX_RECORDS)]
Strain = Annotated[float, Field(ge=-1, le=1, description="a fraction, not per cent")]
Apparatus = Literal["simple-shear", "triaxial"]
Component = Literal["11", "22", "33", "12", "13", "23"]

_AXIS = np.eye(6)[2]
_SHEAR = np.eye(6)[4]
_DEVIATOR = np.array([0.5, 0.5, -1, 0, 0, 0])  # q = σa − σr, and a unit of undrained compression


def _triaxial(drained: bool) -> tuple[Control, Voigt]:
    return (stress_control(0, 1), -_AXIS) if drained else (STRAIN_CONTROL, _DEVIATOR)


def _simple_shear(drained: bool) -> tuple[Control, Voigt]:
    return (stress_control(2) if drained else STRAIN_CONTROL), _SHEAR


class Triaxial(Settings):
    """Constant cell pressure if drained, and constant volume if not. Extension is negative."""

    kind: Literal["triaxial"] = "triaxial"
    drained: bool = True
    axial_strain: Strain = 0.15
    records: Records = 300

    def legs(self, start: Voigt) -> list[Leg]:
        control, unit = _triaxial(self.drained)
        return [Leg(control, even_marks(self.records), self.axial_strain * unit)]


class SimpleShear(Settings):
    """No lateral strain. Constant vertical stress if drained, and constant height if not."""

    kind: Literal["simple-shear"] = "simple-shear"
    drained: bool = True
    shear_strain: Strain = 0.2
    records: Records = 300

    def legs(self, start: Voigt) -> list[Leg]:
        control, unit = _simple_shear(self.drained)
        return [Leg(control, even_marks(self.records), self.shear_strain * unit)]


class Oedometer(Settings):
    """No lateral strain, with the vertical stress taken to each value in turn."""

    kind: Literal["oedometer"] = "oedometer"
    stresses: list[PositiveFloat] = Field([1600, 100, 1600], min_length=1, max_length=1000)
    records: Records = 40  # for each stress

    def legs(self, start: Voigt) -> list[Leg]:
        stresses = [-start[2], *self.stresses]
        return [
            Leg(stress_control(2), geometric_marks(a, b, self.records), stress=(a - b) * _AXIS)
            for a, b in pairwise(stresses)
        ]


class Cyclic(Settings):
    """Cycles of axial strain or of γ13.

    With `stress_amplitude`, the loading turns when q or τ has moved that far from its first
    value. `amplitude` is then the strain at which it turns if the sand has liquefied.
    """

    kind: Literal["cyclic"] = "cyclic"
    apparatus: Apparatus = "simple-shear"
    drained: bool = True
    amplitude: float = Field(0.005, gt=0, le=0.5)  # or 0.05 with a stress amplitude
    stress_amplitude: PositiveFloat | None = None
    cycles: int = Field(3, ge=1)
    records: Records = 25  # for each quarter of a cycle

    @model_validator(mode="before")
    @classmethod
    def _room_to_reach_the_stress(cls, table: Any) -> Any:
        has_stress = isinstance(table, dict) and table.get("stress_amplitude") is not None
        return {"amplitude": 0.05} | table if has_stress else table

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if 4 * self.cycles * self.records > MAX_RECORDS:
            raise ValueError(f"4 × cycles × records is over the limit of {MAX_RECORDS:,}")
        return self

    def legs(self, start: Voigt) -> list[Leg]:
        triaxial = self.apparatus == "triaxial"
        control, unit = (_triaxial if triaxial else _simple_shear)(self.drained)
        measure = _DEVIATOR if triaxial else _SHEAR
        legs: list[Leg] = []
        for quarters in [1, *[-2, 2] * (self.cycles - 1), -2, 1]:
            limit = None
            if self.stress_amplitude:
                weights = np.sign(quarters) * measure
                closing = len(legs) == 2 * self.cycles
                limit = Limit(weights, weights @ start + (0 if closing else self.stress_amplitude))
            marks = even_marks(abs(quarters) * self.records)
            legs.append(Leg(control, marks, quarters * self.amplitude * unit, limit=limit))
        return legs


class Segment(Settings):
    """Changes of stress and of strain, by component. Strain is held in those not named."""

    stress: dict[Component, float] = Field(default_factory=dict)
    strain: dict[Component, Strain] = Field(default_factory=dict)
    records: Records = 100

    @model_validator(mode="after")
    def _one_control_each(self) -> Self:
        if both := sorted(self.stress.keys() & self.strain.keys()):
            raise ValueError(f"component {both[0]} has both a stress and a strain")
        return self

    def leg(self) -> Leg:
        def voigt(changes: dict) -> Voigt:
            return np.array([changes.get(c, 0.0) for c in COMPONENTS]) * SOIL_SIGN

        control = stress_control(*map(COMPONENTS.index, self.stress))
        return Leg(control, even_marks(self.records), voigt(self.strain), voigt(self.stress))


class MixedPath(Settings):
    kind: Literal["path"] = "path"
    segments: list[Segment] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if sum(segment.records for segment in self.segments) > MAX_RECORDS:
            raise ValueError(f"the segments' records are over the limit of {MAX_RECORDS:,}")
        return self

    def legs(self, start: Voigt) -> list[Leg]:
        return [segment.leg() for segment in self.segments]


StandardTest = Triaxial | SimpleShear | Oedometer | Cyclic | MixedPath
Programme = Annotated[StandardTest, Field(discriminator="kind")]
