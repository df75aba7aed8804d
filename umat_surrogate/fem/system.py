"""The balance of forces, as a sum of terms, under loads that grow with a progress."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem.constraints import Constraints
from umat_surrogate.fem.stiffness import Stiffness
from umat_surrogate.fem.terms.term import CellArrays, Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.linear import LinearSolverError
from umat_surrogate.solvers.problem import Balance, Vector


@dataclass(frozen=True)
class Loading:
    """One stage. Its load goes from `first_load` to `last_load` as the progress goes to 1."""

    constraints: Constraints
    first_load: Vector  # on fixed unknowns too
    last_load: Vector
    first_forces: Vector  # the internal forces from which `unbalance` measures their change

    def at(self, progress: float) -> Vector:
        return self.first_load + progress * (self.last_load - self.first_load)


class System:
    """The `Problem` of `solvers/problem.py`, which describes its methods.

    It owns the one state: `state` gives it, for a checkpoint or for a rollback, and `restore`
    takes it back. Call `begin` whenever the loading, or anything in a term, has been changed.
    """

    def __init__(self, unknowns: Unknowns, terms: Sequence[Term], multigrid: bool) -> None:
        self.unknowns, self.terms, self.multigrid = unknowns, terms, multigrid
        self.displacement, self.moved = unknowns.zeros(), unknowns.zeros()
        self.passes = self.stiffness_version = 0
        self.is_driven = False
        self.loading: Loading
        self.now: Balance

    def begin(self, loading: Loading, progress: float = 0.0) -> None:
        self.loading, self._end = loading, progress
        self.moved = self.moved * (progress > 0)
        self.is_driven = self.unknowns.anywhere(loading.constraints.motion) and self._is_steady()
        self.refresh()
        forces = self.forces()
        self.now = self._balance(self.unknowns.zeros(), forces, forces)

    def forces(self) -> Vector:
        """The internal forces in the committed state."""
        return sum((term.forces() for term in self.terms), self.unknowns.zeros())

    def is_idle(self) -> bool:
        """Whether the loading changes nothing."""
        return self._is_steady() and not self.is_driven

    def _is_steady(self) -> bool:
        """Whether the loads stay as they are, but for round-off."""
        loading, norm = self.loading, self.unknowns.norm
        change = norm(loading.constraints.free_part(loading.last_load - loading.first_load))
        return change <= 1e-11 * norm(loading.first_forces)

    def reactions(self) -> Vector:
        loading = self.loading
        return loading.constraints.reactions(self.now.forces - loading.at(self.now.progress))

    def longest_step(self, goal: float) -> float:
        return min(term.longest_step(self.now.progress, goal) for term in self.terms)

    def begin_step(self, end: float) -> None:
        self._end = end
        if end > self.now.progress:
            for term in self.terms:
                term.begin_step(self.now.progress, end)

    def predicted(self, trend: Vector | None) -> Vector:
        loading, constraints = self.loading, self.loading.constraints
        if trend is None:
            change = constraints.free_part(loading.last_load - loading.first_load)
            trend = self._elastic_stiffness().solve(change, 1e-3, moving=True)
        return (self._end - self.now.progress) * (constraints.free_part(trend) + constraints.motion)

    def trial(self, increment: Vector) -> Balance:
        self.passes += 1
        first, *others = (term.trial_forces(increment) for term in self.terms)
        return self._balance(increment, sum(others, first), self.now.forces)

    def _balance(self, increment: Vector, forces: Vector, committed: Vector) -> Balance:
        residual = self.loading.constraints.free_part(self.loading.at(self._end) - forces)
        # Only what this stage changed counts, or a larger domain would loosen the test.
        change = forces + residual - self.loading.first_forces
        passed = np.atleast_1d(sum(term.passed_forces() for term in self.terms))
        vectors = (residual, forces - committed, change, passed, forces)
        size, gained, *changes, whole = np.sqrt(
            self.unknowns.sums(*(x @ x for x in vectors))
        ).tolist()
        # A change that is lost in the round-off of the forces cannot be the measure of anything.
        scale = max(*changes, 1e-9 * whole, 1e-150)
        return Balance(increment, self._end, forces, residual, size, size / scale, gained / scale)

    def revise(self) -> bool:
        return any([term.revise() for term in self.terms])  # noqa: C419, since each must be asked

    def commit(self, balance: Balance) -> None:
        for term in self.terms:
            term.commit(balance.increment)
        self.displacement = self.displacement + balance.increment
        self.moved = self.moved + balance.increment
        self.now = balance

    def refresh(self, softened: bool = False) -> None:
        for term in self.terms:
            term.refresh_stiffness(softened)

    @cached_property
    def _elastic(self) -> Stiffness:
        return Stiffness(self.unknowns, self.terms, self.multigrid, elastic=True)

    @cached_property
    def _tangent(self) -> Stiffness:
        # A large matrix is held once, and is whichever was assembled last.
        return (
            self._elastic if self.multigrid else Stiffness(self.unknowns, self.terms, False, False)
        )

    def _elastic_stiffness(self) -> Stiffness:
        for term in self.terms:
            term.drop_tangent()
        if any(term.has_new_stiffness for term in self.terms):
            for term in self.terms:
                term.has_new_stiffness = False
            if not self._elastic.assemble(self.loading.constraints, elastic=True):
                raise ConvergenceError("part of the body is free to move")
            self.stiffness_version += 1
        return self._elastic

    def correction(self, residual: Vector) -> Vector:
        return self._elastic_stiffness().sweep(residual)

    def newton_correction(self, balance: Balance) -> Vector | None:
        for term in self.terms:
            term.use_tangent(balance.increment)
        try:
            if not self._tangent.assemble(self.loading.constraints, elastic=False):
                return None
            correction = self._tangent.solve(balance.residual, 0.15)
        except LinearSolverError:  # a nearly singular tangent can overwhelm the pivoting
            return None
        return correction if np.isfinite(self.unknowns.norm(correction)) else None

    def local_unbalance(self, correction: Vector) -> float:
        ratios = np.array([term.local_unbalance(correction) for term in self.terms])
        return float(self.unknowns.largest(ratios)[0])

    def state(self) -> CellArrays:
        vectors = {
            "displacement": self.displacement,
            "moved": self.moved,
            "first_load": self.loading.first_load,
            "first_forces": self.loading.first_forces,
        }
        arrays = {name: self.unknowns.by_cell(values) for name, values in vectors.items()}
        for term in self.terms:
            arrays |= term.state()
        return arrays

    def restore(self, state: CellArrays, progress: float) -> None:
        """Into the stage that has begun, which must be the one that the state is from."""
        self.displacement, self.moved, first_load, first_forces = (
            self.unknowns.from_cells(state[name])
            for name in ("displacement", "moved", "first_load", "first_forces")
        )
        for term in self.terms:
            term.restore(state)
        self.begin(
            replace(self.loading, first_load=first_load, first_forces=first_forces), progress
        )
