"""What the solvers need of the equations that they solve. `fem/system.py` provides it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float

Vector = Float[np.ndarray, " unknowns"]  # the unknowns that this rank owns
Mask = Bool[np.ndarray, " unknowns"]


@dataclass(frozen=True)
class Balance:
    """A trial increment of displacement, and the forces after it."""

    increment: Vector
    progress: float
    forces: Vector  # internal
    residual: Vector  # external less internal, without what the constraints carry
    size: float  # the residual's norm
    unbalance: float  # that, over the norm of the change in the forces since the stage began
    gain: float  # the same ratio for the change in the forces since the last commit


class Attempt(NamedTuple):
    """A trial, and how far it seems to be from equilibrium."""

    balance: Balance
    plain: Vector  # K⁻¹·residual, for the stiffness K that is iterated on
    correction: Vector  # the same, allowing for where the ground is softer than K


class Reductions(Protocol):
    """Sums and maxima over all ranks."""

    def sums(self, *values: Any) -> np.ndarray: ...

    def norm(self, values: Vector) -> float: ...

    def largest(self, *values: np.ndarray) -> np.ndarray: ...


class Problem(Protocol):
    """Loads and prescribed motions that grow with a progress, and the forces that resist them.

    A step is `begin_step`, any number of calls of `trial`, and `commit` of the last of them.
    """

    now: Balance  # the last committed
    displacement: Vector
    moved: Vector  # the displacement since the stage began
    is_driven: bool  # whether the stage prescribes a motion and changes no load
    passes: int  # calls of `trial`, ever
    stiffness_version: int  # changes whenever the matrix behind `correction` does

    @property
    def unknowns(self) -> Reductions: ...

    def longest_step(self, goal: float) -> float:
        """The most progress that the next step may take on the way to `goal`."""

    def begin_step(self, end: float) -> None:
        """The next trials are at this progress. If it is the present one, the load stands still."""

    def predicted(self, trend: Vector | None) -> Vector:
        """The step's increment at a trend per unit of progress, or else if all were elastic."""

    def trial(self, increment: Vector) -> Balance:
        """The forces after an increment from the committed state, which it does not change."""

    def revise(self) -> bool:
        """Switch what is either on or off, such as cavitation, to suit the last trial.

        Returns whether anything changed, in which case that trial no longer holds.
        """

    def commit(self, balance: Balance) -> None: ...

    def refresh(self, softened: bool = False) -> None:
        """Build K for the committed state: elastic, or softened where the ground now flows."""

    def correction(self, residual: Vector) -> Vector:
        """K⁻¹·residual: a back-substitution or a multigrid cycle."""

    def newton_correction(self, balance: Balance) -> Vector | None:
        """The same for the tangent at a trial, or None if that is singular."""

    def local_unbalance(self, correction: Vector) -> float:
        """The stress that a correction stands for, over the stress there, at the worst place."""

    def state(self) -> Any: ...

    def restore(self, state: Any, progress: float) -> None: ...
