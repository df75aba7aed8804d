"""Linear elastic and Mohr–Coulomb materials. Moduli and cohesion are in kPa, angles in degrees."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, model_validator

from umat_surrogate.core.settings import Settings
from umat_surrogate.materials.material import Material, State, per_point, refuse, six_columns
from umat_surrogate.mechanics.tensors import to_matrix
from umat_surrogate.native.kernels import Backend, build_kernel

if TYPE_CHECKING:
    from umat_surrogate.native.law import Law


class Elasticity(Settings):
    young: PositiveFloat
    poisson: float = Field(0.3, gt=-1, lt=0.5)

    def constants(self) -> list[float]:
        return [self.young / (3 - 6 * self.poisson), self.young / (2 + 2 * self.poisson)]

    def material(self, backend: Backend = "auto") -> "Classical":
        return Classical(self, backend)  # type: ignore[arg-type]


class Elastic(Elasticity):
    kind: Literal["elastic"] = "elastic"


class MohrCoulomb(Elasticity):
    kind: Literal["mohr-coulomb"] = "mohr-coulomb"
    friction: float = Field(ge=0, lt=80)
    dilation: float = Field(0, ge=0)
    cohesion: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _admissible(self) -> Self:
        if self.dilation > self.friction:
            raise ValueError("dilation cannot be more than friction")
        if self.friction == self.cohesion == 0:
            raise ValueError("with no friction and no cohesion there is no strength")
        return self

    def constants(self) -> list[float]:
        friction, dilation = np.radians([self.friction, self.dilation])
        strength = 2 * self.cohesion * np.cos(friction)
        return [*super().constants(), np.sin(friction), np.sin(dilation), strength]


class Classical(Material):
    def __init__(self, parameters: Elastic | MohrCoulomb, backend: Backend = "auto") -> None:
        self.parameters, self.name = parameters, parameters.kind
        self.identity = repr(parameters)
        self.state_size = 8 + len(parameters.constants())
        self.kernel = build_kernel(self.law, self.name.encode(), backend)

    def law(self) -> "Law":
        from umat_surrogate.materials.classical_laws import ElasticLaw, MohrCoulombLaw

        return ElasticLaw() if self.name == "elastic" else MohrCoulombLaw()

    def initial_state(
        self,
        stress: ArrayLike,
        void_ratio: ArrayLike | None = None,
        uniformity: Any = None,
        relative_density: ArrayLike | None = None,
    ) -> State:
        """The void ratio is only tracked for output, and the grading has no effect."""
        self.refuse_relative_density(relative_density)
        stress = six_columns(stress, "stress")
        state = np.zeros((len(stress), self.state_size))
        state[:, :6], state[:, 7], state[:, 8:] = stress, np.nan, self.parameters.constants()
        if void_ratio is not None:
            state[:, 7] = per_point(void_ratio, "void_ratio", len(stress))
        if isinstance(self.parameters, MohrCoulomb):
            minor, _, major = np.linalg.eigvalsh(to_matrix(stress)).T
            excess = major - minor + (major + minor) * state[:, 10] - state[:, 12]
            beyond = excess > 1e-6 * (1 + np.abs(minor))
            refuse(beyond, "The starting stress {} kPa is beyond the Mohr–Coulomb strength", stress)
        return State(state)

    def fields(self, state: State) -> dict[str, np.ndarray]:
        return {"void_ratio": self.kernel.observe(self._variables(state))[:, 0]}
