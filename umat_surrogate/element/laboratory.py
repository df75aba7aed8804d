"""Element tests as a laboratory would report them: compression positive."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import Settings
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.materials.choice import LawChoice
from umat_surrogate.materials.material import Material, State
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.programmes import Programme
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
    test: Programme
    pressure: NonNegativeFloat = 100  # kPa; the lateral stress, which is the cell pressure
    stress_ratio: PositiveFloat | Literal["k0"] = 1  # lateral over axial stress, at the start
    void_ratio: PositiveFloat | None = None
    relative_density: float | None = None  # a fraction, in place of the void ratio
    uniformity: PositiveFloat | None = None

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

    def run(self, material: Material) -> History:
        start = self.start(material)
        return PointDriver(material, start).run(self.test.legs(start.stress[0]))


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
