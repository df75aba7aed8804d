"""What a solver needs of a material, and the checks that every material shares.

Stresses are in kPa with tension positive, in the order 11, 22, 33, 12, 13, 23. Shear strain is
engineering strain.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.native.kernels import Kernel, Rows, Tangents

Stresses = Float[np.ndarray, "points 6"]
MAX_INCREMENT = 1.0


@dataclass(frozen=True)
class State:
    """The internal variables of a batch of points. No update ever changes them."""

    variables: Float[np.ndarray, "points variables"]  # the first six are the stress

    @property
    def stress(self) -> Stresses:
        return self.variables[:, :6].copy()

    def __len__(self) -> int:
        return len(self.variables)

    def __getitem__(self, points: Any) -> "State":
        return State(np.atleast_2d(self.variables[points]))


@dataclass(frozen=True)
class Step:
    stress: Stresses
    tangent: Tangents | None  # tangent[:, i, j] = ∂σi/∂εj, which is not symmetric
    state: State  # the trial state: pass it to the next update to accept this one


def refuse(bad: Bool[np.ndarray, " points"], problem: str, values: np.ndarray) -> None:
    """Raise an error for the first bad point, with its values in place of {} in `problem`."""
    if bad.any():
        point = int(bad.argmax())
        shown = np.array2string(np.asarray(values[point]), precision=4, separator=", ")
        where = f" (point {point}, the first of {bad.sum()})" if len(bad) > 1 else ""
        raise InputError(problem.replace("{}", shown, 1) + f"{where}.")


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values).astype(float, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers.") from None


def six_columns(values: ArrayLike, name: str) -> Float[np.ndarray, "points 6"]:
    array = _numbers(values, name)
    if array.ndim != 2 or array.shape[1] != 6:
        raise InputError(f"{name} must have the shape (n, 6), but it has {array.shape}.")
    if not np.isfinite(array).all():
        refuse(~np.isfinite(array).all(axis=1), f"{name} holds NaN or infinity: {{}}", array)
    return array


def per_point(values: ArrayLike, name: str, count: int) -> Float[np.ndarray, " points"]:
    array = _numbers(values, name)
    if array.shape not in ((), (count,)):
        raise InputError(
            f"{name} must be a number or have the shape ({count},), not {array.shape}."
        )
    array = np.broadcast_to(array, count)
    refuse(~np.isfinite(array), f"{name} is {{}}, which is not finite", array)
    return array


class Material(ABC):
    """A batched, pure stress update."""

    name: str
    identity: str  # equal for two materials that give the same numbers
    former_identity: str | None = None  # the one that it had in release 0.1.0, if that differs
    state_size: int
    kernel: Kernel

    @abstractmethod
    def initial_state(
        self,
        stress: ArrayLike,
        void_ratio: ArrayLike | None = None,
        uniformity: ArrayLike | None = None,
        relative_density: ArrayLike | None = None,
    ) -> State:
        """The state of points that start from `stress`, shaped (n, 6)."""

    def at_rest_ratio(
        self,
        void_ratio: ArrayLike | None = None,
        uniformity: ArrayLike | None = None,
        relative_density: ArrayLike | None = None,
    ) -> float | Float[np.ndarray, " points"] | None:
        """The material's own K0 in first loading, or None if it has none."""
        return None

    def refuse_relative_density(self, relative_density: ArrayLike | None) -> None:
        if relative_density is not None:
            raise InputError(
                f"relative_density has no meaning for the material {self.name}, which has no "
                "e_min and e_max. It is for learned sands."
            )

    @abstractmethod
    def fields(self, state: State) -> dict[str, np.ndarray]:
        """What the state holds besides stress, by name, with one row per point."""

    def update(
        self, state: State, strain_increment: ArrayLike, tangent: bool | Sequence[int] = True
    ) -> Step:
        """The response to `strain_increment`, shaped (n, 6).

        `tangent=False` skips the tangent, which is most of the work. A list of strain components
        computes those columns alone, such as (0, 1, 3) in plane strain.
        """
        variables = self._variables(state)
        strain = six_columns(strain_increment, "strain_increment")
        if len(strain) != len(variables):
            raise InputError(
                f"strain_increment has the shape {strain.shape}, but the state has "
                f"{len(variables)} points."
            )
        if np.abs(strain).max(initial=0) > MAX_INCREMENT:
            too_large = np.abs(strain).max(axis=1) > MAX_INCREMENT
            refuse(too_large, "strain_increment {} is over 1. Strain is a fraction", strain)
        columns = tuple(range(6 * tangent) if isinstance(tangent, bool) else sorted(set(tangent)))
        if not set(columns) <= set(range(6)):
            raise InputError(f"tangent must list components from 0 to 5, not {tangent}.")
        new_variables, slopes = self.kernel.update(variables, strain, columns)
        new_state = State(new_variables)
        stress = new_state.stress
        if not np.isfinite(stress).all():
            raise ConvergenceError(f"{self.name} gave no finite stress. Is the state its own?")
        return Step(stress, slopes, new_state)

    def elastic_stiffness(self, state: State) -> Tangents:
        """Symmetric, positive definite, and no softer than a small increment in any direction.

        It is also the tangent of a zero increment.
        """
        variables = self._variables(state)
        _, stiffness = self.kernel.update(variables, np.zeros((len(state), 6)), tuple(range(6)))
        assert stiffness is not None
        return stiffness

    def _variables(self, state: State) -> Rows:
        if not isinstance(state, State) or state.variables.shape[1:] != (self.state_size,):
            raise InputError(f"The state must come from initial_state or update of {self.name}.")
        return np.ascontiguousarray(state.variables, dtype=float)
