"""Element tests as a laboratory would report them: compression positive."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import Settings
from umat_surrogate.element.cycles import CyclicRecord, pore_pressure_ratio
from umat_surrogate.element.cyclic_series import Series
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.materials.choice import LawChoice
from umat_surrogate.materials.material import Material, State
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.programmes import Cyclic, StandardTest
from umat_surrogate.mechanics.tensors import (
    COMPONENTS,
    IDENTITY,
    SOIL_SIGN,
    Voigts,
    deviator_stress,
    pressure,
    triaxial_stress,
)


class ElementTest(Settings):
    law: LawChoice
    test: Annotated[StandardTest | Series, Field(discriminator="kind")]
    pressure: NonNegativeFloat = 100  # kPa; the lateral stress, which is the cell pressure
    stress_ratio: PositiveFloat | Literal["k0"] = 1  # lateral over axial stress, at the start
    void_ratio: PositiveFloat | None = None
    relative_density: float | None = None  # a fraction, in place of the void ratio
    uniformity: PositiveFloat | None = None

    @field_validator("stress_ratio", mode="wrap")
    @classmethod
    def _ratio_or_k0(cls, ratio: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(ratio.lower() if isinstance(ratio, str) else ratio)
        except ValidationError:
            raise ValueError(f'give a number above zero or "k0", and not {ratio!r}') from None

    def start(self, material: Material) -> State:
        void_ratio, ratio = self.void_ratio, self.stress_ratio
        if void_ratio is self.relative_density is None and isinstance(material, Surrogate):
            void_ratio = material.model.middling_void_ratio(self.uniformity)
        specimen = void_ratio, self.uniformity, self.relative_density
        k0 = material.at_rest_ratio(*specimen) if ratio == "k0" else ratio
        if k0 is None:
            raise InputError(f"{material.name} has no K0 of its own. Give stress_ratio a number.")
        stress = triaxial_stress(self.pressure / float(k0), self.pressure)
        return material.initial_state([stress], *specimen)

    def steps(self, material: Material) -> History:
        """With every step of a cyclic test, so that its loops are whole."""
        if isinstance(self.test, Series):
            raise InputError(f"{self.test.kind} is a series of tests, and has no single history.")
        start = self.start(material)
        legs = self.test.legs(start.stress[0])
        return PointDriver(material, start).run(legs, isinstance(self.test, Cyclic))

    def recorded(self, steps: History) -> History:
        """Cycles of stress keep every step, since they are shorter than their records."""
        return steps if getattr(self.test, "stress_amplitude", None) else steps.records()

    def run(self, material: Material) -> History:
        return self.recorded(self.steps(material))

    def readings(self, history: History) -> dict[str, np.ndarray]:
        """The columns that this kind of test adds to `table`."""
        columns: dict[str, np.ndarray] = {}
        if isinstance(self.test, Cyclic):
            columns["cycle"] = CyclicRecord.of(history, self.test).cycle
        if not getattr(self.test, "drained", True):
            is_triaxial = getattr(self.test, "apparatus", self.test.kind) == "triaxial"
            columns["pore_pressure_ratio"] = pore_pressure_ratio(history, is_triaxial)
        return columns


def table(material: Material, history: History) -> dict[str, np.ndarray]:
    """q is σ33 less the mean side stress where there is no shear, and the invariant otherwise."""
    stress, strain = history.stress * SOIL_SIGN + 0.0, history.strain * SOIL_SIGN + 0.0
    signed_q = stress[:, 2] - (stress[:, 0] + stress[:, 1]) / 2
    q = deviator_stress(history.stress)
    fields = material.fields(history.state)
    return {
        "axial_strain": strain[:, 2],
        "volumetric_strain": strain @ IDENTITY,
        "p": pressure(history.stress),
        "q": signed_q if np.allclose(np.abs(signed_q), q, atol=1e-6 * q.max()) else q,
        **{name: values for name, values in fields.items() if values.ndim == 1},
        **component_columns(history.stress, history.strain),
    }


def component_columns(stress: Voigts, strain: Voigts) -> dict[str, np.ndarray]:
    return {
        f"{quantity}_{name}": values[:, k] * SOIL_SIGN[k] + 0.0
        for quantity, values in (("stress", stress), ("strain", strain))
        for k, name in enumerate(COMPONENTS)
    }
