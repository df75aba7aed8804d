"""What a `System` asks of each source of internal force."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from umat_surrogate.solvers.problem import Mask, Vector

# Each array has a row for each cell of this rank, so any number of ranks can take it over.
CellArrays = dict[str, np.ndarray]


class Coupling(NamedTuple):
    """A second field that a term solves for within each trial, such as the pore pressure."""

    blocks: tuple[Any, Any, Any]  # forms: displacement–field, field–displacement and field–field
    held: Callable[[], Mask]  # the field's unknowns that are prescribed now


class Term(ABC):
    """One source of internal force, with its own state.

    In a step it gets `begin_step`, then `trial_forces` any number of times, and then `commit` for
    the last of those. Until that, its committed state must not change.
    """

    stiffness_form: Any = 0  # bilinear, in UFL
    springs: Vector | float = 0.0  # stiffness between single unknowns and the fixed world
    coupling: Coupling | None = None
    has_new_stiffness = False  # set it, and the system assembles its matrix again

    @abstractmethod
    def forces(self) -> Vector:
        """In the committed state. It drops any trial."""

    @abstractmethod
    def trial_forces(self, increment: Vector) -> Vector:
        """After a displacement from the committed state."""

    @abstractmethod
    def commit(self, increment: Vector) -> None: ...

    @abstractmethod
    def state(self) -> CellArrays:
        """All that `restore` needs, in arrays that no later step will change."""

    @abstractmethod
    def restore(self, arrays: CellArrays) -> None: ...

    def longest_step(self, start: float, goal: float) -> float:
        """The most progress that a term with a time scale allows in the next step."""
        return np.inf

    def begin_step(self, start: float, end: float) -> None:  # noqa: B027
        """The progress will go from `start` to `end`. A failed step may be begun again."""

    def revise(self) -> bool:
        """Switch what is either on or off to suit the last trial, and say if anything changed."""
        return False

    def refresh_stiffness(self, softened: bool) -> None:  # noqa: B027
        """Make `stiffness_form` symmetric and positive definite, for the committed state.

        It is elastic, or, if `softened`, it may be less where the last steps have met less.
        """

    def use_tangent(self, increment: Vector) -> None:  # noqa: B027
        """Make `stiffness_form` the derivative of the forces at a trial."""

    def drop_tangent(self) -> None:  # noqa: B027
        """Undo `use_tangent`."""

    def local_unbalance(self, correction: Vector) -> float:
        """On this rank, the largest ratio of the stress of a correction to its own."""
        return 0.0

    def passed_forces(self) -> Vector | float:
        """What it has handed to other terms since the stage began, with no change of load."""
        return 0.0
