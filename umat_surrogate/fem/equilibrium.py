"""The balance of forces during one stage, whose loads and motions grow with its progress t."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import ufl

from umat_surrogate.cases.ground import Ground
from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem import forms
from umat_surrogate.fem.terms.ties import Ties
from umat_surrogate.fem.terms.water import CoupledStiffness, Water
from umat_surrogate.fem.unknowns import Mask, Vector
from umat_surrogate.solvers.linear import Stiffness, wants_multigrid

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
    first_pore_forces: Vector | None  # in a consolidating stage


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
    def __init__(self, ground: Ground) -> None:
        case, unknowns, points = ground.case, ground.unknowns, ground.points
        self.unknowns, self.points, self.ties = unknowns, points, Ties(case, unknowns, points)
        self.water = Water(ground) if case.has_water else None
        is_plain = not (self.water or any(stage.rigid for stage in case.stages))
        self.multigrid = is_plain and wants_multigrid(unknowns, case.solver.linear)
        u, v = ufl.TrialFunction(unknowns.space), ufl.TestFunction(unknowns.space)
        self._forces = forms.form(unknowns.comm, points.internal_work(v))
        self._stiffness = points.stiffness(u, v) + self.ties.form(u, v)
        self.displacement, self.spring_forces = unknowns.zeros(), unknowns.zeros()
        self.loading: Loading
        self.now: Balance  # the last committed

    def _matrix(self, elastic: bool) -> Stiffness | CoupledStiffness:
        if self.water:
            # As the mass of relaxation it must stay stiff when a cavity closes.
            return CoupledStiffness(self.water, self._stiffness, with_cavitation=not elastic)
        form = forms.form(self.unknowns.comm, self._stiffness)
        return Stiffness(self.unknowns, form, self.multigrid, symmetric=elastic)

    @cached_property
    def elastic(self) -> Stiffness | CoupledStiffness:
        return self._matrix(elastic=True)

    @cached_property
    def tangent(self) -> Stiffness | CoupledStiffness:
        # A large matrix is held once, and is whichever was assembled last.
        return self.elastic if self.multigrid else self._matrix(elastic=False)

    def internal_forces(self) -> Vector:
        return self.unknowns.assemble(self._forces) + self.spring_forces

    def pore_forces(self, increment: Vector, progress: float) -> Vector:
        return self.water.forces(increment, progress) if self.water else self.unknowns.zeros()

    def begin(self, loading: Loading, progress: float) -> None:
        self.loading = loading
        self.now = self._balance(self.unknowns.zeros(), progress)

    def _spring_change(self, increment: Vector) -> Vector:
        return self.loading.springs * increment + self.ties.forces(increment)

    def trial(self, increment: Vector, progress: float, tangent: bool = False) -> Balance:
        self.points.update(self.unknowns.as_function(increment), tangent)
        return self._balance(increment, progress)

    def _balance(self, increment: Vector, progress: float) -> Balance:
        loading = self.loading
        pore_forces = self.pore_forces(increment, progress)
        forces = self.internal_forces() + self._spring_change(increment) + pore_forces
        load = loading.first_load + progress * loading.load_change
        residual = np.where(loading.fixed, 0.0, load - forces)
        # Only what this stage changed counts, or a larger domain would loosen the test.
        change = forces + residual - loading.first_forces
        # In consolidation the load may stand still, and pass from the water to the grains.
        passed = (
            0 * change
            if loading.first_pore_forces is None
            else pore_forces - loading.first_pore_forces
        )
        squares = self.unknowns.sums(*(x @ x for x in (residual, change, forces, passed)))
        # A change that is lost in the round-off of the forces cannot be the measure of anything.
        unbalance = np.sqrt(squares[0] / max(squares[1], squares[3], 1e-18 * squares[2], 1e-300))
        reactions = forces + residual - load
        return Balance(increment, progress, forces, residual, reactions, float(unbalance))

    def commit(self, balance: Balance) -> None:
        """Accept the latest trial."""
        self.points.commit()
        self.displacement += balance.increment
        self.spring_forces += self._spring_change(balance.increment)
        if self.water:
            self.water.commit(balance.increment)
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
        response = self.elastic.solve(
            np.where(loading.fixed, 0, loading.load_change - drag), 1e-3, moving=True
        )
        if response is None:
            raise ConvergenceError("part of the body is free to move")
        return np.where(loading.fixed, loading.motion, response)
