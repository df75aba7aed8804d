"""The balance of forces during one stage, whose loads and motions grow with its progress t."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import ufl

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem import forms
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.linear import Stiffness, wants_multigrid
from umat_surrogate.fem.unknowns import Mask, Unknowns, Vector

# No point is taken as softer than this share of its material's mean. Sand at a ground surface
# can stiffen many times over within a few passes.
STIFFNESS_FLOOR = 0.6


@dataclass
class Loading:
    fixed: Mask
    motion: Vector  # of the fixed unknowns, over the stage
    first_load: Vector  # on fixed unknowns too
    load_change: Vector
    first_forces: Vector  # the loads and reactions as the stage begins
    springs: Vector  # stiffness


@dataclass(frozen=True)
class Balance:
    """A trial increment, and the forces after it."""

    increment: Vector
    progress: float
    forces: Vector  # internal
    residual: Vector  # external less internal, and zero on the fixed unknowns
    reactions: Vector
    unbalance: float


class Equilibrium:
    def __init__(self, unknowns: Unknowns, points: GaussPoints, linear: str) -> None:
        self.unknowns, self.points = unknowns, points
        self.multigrid = wants_multigrid(unknowns, linear)
        u, v = ufl.TrialFunction(unknowns.space), ufl.TestFunction(unknowns.space)
        self._forces, self._stiffness = forms.form(
            unknowns.comm, [points.internal_work(v), points.stiffness(u, v)]
        )
        self.displacement, self.spring_forces = unknowns.zeros(), unknowns.zeros()
        self.loading: Loading
        self.now: Balance  # the last committed

    @cached_property
    def elastic(self) -> Stiffness:
        return Stiffness(self.unknowns, self._stiffness, self.multigrid, symmetric=True)

    @cached_property
    def tangent(self) -> Stiffness:
        return Stiffness(self.unknowns, self._stiffness, self.multigrid, symmetric=False)

    def internal_forces(self) -> Vector:
        return self.unknowns.assemble(self._forces) + self.spring_forces

    def begin(self, loading: Loading, progress: float) -> None:
        self.loading = loading
        self.now = self._balance(self.unknowns.zeros(), progress)

    def trial(self, increment: Vector, progress: float, tangent: bool = False) -> Balance:
        self.points.update(self.unknowns.as_function(increment), tangent)
        return self._balance(increment, progress)

    def _balance(self, increment: Vector, progress: float) -> Balance:
        loading = self.loading
        forces = self.internal_forces() + loading.springs * increment
        load = loading.first_load + progress * loading.load_change
        residual = np.where(loading.fixed, 0.0, load - forces)
        # Only what this stage changed counts, or a larger domain would loosen the test.
        change = forces + residual - loading.first_forces
        squares = self.unknowns.sums(residual @ residual, change @ change, forces @ forces)
        # A change that is lost in the round-off of the forces cannot be the measure of anything.
        unbalance = np.sqrt(squares[0] / max(squares[1], 1e-18 * squares[2], 1e-300))
        reactions = forces + residual - load
        return Balance(increment, progress, forces, residual, reactions, float(unbalance))

    def commit(self, balance: Balance) -> None:
        """Accept the latest trial."""
        self.points.commit()
        self.displacement += balance.increment
        self.spring_forces += self.loading.springs * balance.increment
        self.now = balance

    def elastic_response(self) -> Vector:
        """Refresh `elastic`, and return the displacement of the whole stage if it were elastic."""
        for zone in self.points.zones:
            stiffness = zone.material.elastic_stiffness(zone.committed)
            size = np.trace(stiffness, axis1=1, axis2=2)
            volumes = self.points.volumes[zone.rows]
            total, volume = self.unknowns.sums(size @ volumes, volumes.sum())
            lift = np.maximum(STIFFNESS_FLOOR * total / max(volume, 1e-300) / size, 1)
            self.points.set_tangent(zone, lift[:, None, None] * stiffness)
        loading = self.loading
        drag = self.elastic.assemble(loading.fixed, loading.springs, loading.motion)
        response = self.elastic.solve(np.where(loading.fixed, 0, loading.load_change - drag), 1e-5)
        if response is None:
            raise ConvergenceError("part of the body is free to move")
        return np.where(loading.fixed, loading.motion, response)
