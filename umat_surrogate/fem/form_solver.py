"""The solver of case files, for a user's own forms and Dirichlet conditions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from dolfinx import fem

from umat_surrogate.core.errors import InputError, SurrogateError
from umat_surrogate.core.settings import parse_settings
from umat_surrogate.fem import forms
from umat_surrogate.fem.constraints import Constraints
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.system import Loading, System
from umat_surrogate.fem.terms.soil import Soil
from umat_surrogate.fem.terms.user_form import UserForm
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.linear import wants_multigrid
from umat_surrogate.solvers.problem import Vector
from umat_surrogate.solvers.settings import SolverSettings
from umat_surrogate.solvers.stepping import Stepper

ROUND_OFF = 1e-7


class Solver:
    """Change the constants in the loads and conditions, and call `solve` on every rank.

    It goes there in a straight line from the last equilibrium, and commits the points. The values
    of the conditions are whole displacements, counted from when the solver was made.

    displacement   a Function; pass your own if the residual depends on it
    reactions      a Function, with the force of the conditions on each node
    unbalance      of the last equilibrium
    """

    def __init__(
        self,
        points: GaussPoints,
        residual: Any,
        bcs: Sequence[Any],
        displacement: Any = None,
        **settings: Any,
    ) -> None:
        """`residual` is the external less the internal work, or the reverse. `settings` are the
        keys of a case's `solver` table."""
        self.points, self.bcs = points, bcs
        self.settings = parse_settings(SolverSettings, settings, "Solver", Path())
        arguments = list(residual.arguments()) if hasattr(residual, "arguments") else []
        if len(arguments) != 1 or arguments[0].ufl_shape != (points.mesh.geometry.dim,):
            raise InputError(
                "The residual must be a linear form in the displacement's test function."
            )
        space = arguments[0].ufl_function_space()
        self._unknowns = unknowns = Unknowns(space)
        self.displacement = fem.Function(space) if displacement is None else displacement
        if unknowns.anywhere(self.displacement.x.array):
            raise InputError("The displacement must be zero when the solver is made.")
        self.reactions, self.unbalance = fem.Function(space), 0.0

        soil = Soil(unknowns, points)
        work = self._sign(residual, soil) * residual + points.internal_work(arguments[0])
        self._work, self._others = forms.form(unknowns.comm, work), []
        if self.displacement in residual.coefficients():
            self._others.append(UserForm(unknowns, work, self.displacement))
        multigrid = wants_multigrid(unknowns.global_count, unknowns.dim, self.settings.linear)
        self._system = System(unknowns, [soil, *self._others], multigrid)
        self._stepper: Stepper | None = None

    def _sign(self, residual: Any, soil: Soil) -> float:
        """1 if the residual subtracts the points' work, and −1 if it adds it."""
        unknowns, form = self._unknowns, forms.form(self._unknowns.comm, residual)
        stress = self.points.stress.x.array
        kept, found = stress.copy(), []
        for probe in (0, 1e6 * np.random.default_rng(0).uniform(size=len(stress))):
            stress[:] = probe
            found.append(unknowns.assemble(form))
        internal = unknowns.assemble(soil.work)
        stress[:] = kept
        for sign in (1, -1):
            miss = internal + sign * (found[1] - found[0])
            if unknowns.norm(miss) <= ROUND_OFF * unknowns.norm(internal):
                return sign
        raise InputError("The residual must hold points.internal_work(v) once, with no factor.")

    def _constraints(self) -> Constraints:
        """From the conditions as they are now. Nodes with no material around them are held."""
        unknowns, points = self._unknowns, self.points
        target = np.full(len(self.displacement.x.array), np.nan)
        for condition in self.bcs:
            condition.set(target)
        target = target[: unknowns.count]
        filled = np.zeros(points.count, dtype=bool)
        for zone in points.zones:
            filled[zone.rows] = True
        if not unknowns.anywhere(filled):
            raise InputError("The points have no material. Call points.fill first.")
        present = unknowns.in_cells(filled[:: points.per_cell])
        held = ~np.isnan(target) & present
        if not self._others and unknowns.is_free_to_move(held, points.hypothesis):
            raise InputError("The Dirichlet conditions leave the body free to move or turn.")
        motion = np.nan_to_num(target - self._system.displacement) * present
        return Constraints(unknowns, held | ~present, motion)

    def _further(self, constraints: Constraints, load: Vector, forces: Vector) -> float | None:
        """The progress at which the loading in hand reaches the new one, if it ever does."""
        system, unknowns = self._system, self._unknowns
        old, now, free = system.loading, system.now, constraints.free_part
        is_changed = unknowns.norm(forces - now.forces) > ROUND_OFF * unknowns.norm(forces)
        if is_changed or unknowns.anywhere(constraints.fixed != old.constraints.fixed):
            return None
        # Each is the rate in hand, the change that is wanted, and the size of its round-off.
        loads = free(old.last_load - old.first_load), free(load - old.at(now.progress)), load
        motions = old.constraints.motion, constraints.motion, system.displacement
        rate, change, _ = motions if unknowns.norm(motions[0]) else loads
        along, whole = unknowns.sums(rate @ change, rate @ rate)
        step = along / (whole or 1)
        for rate, change, size in (loads, motions):
            if step < 0 or unknowns.norm(change - step * rate) > ROUND_OFF * unknowns.norm(size):
                return None
        return now.progress + step

    def solve(self) -> None:
        """If it raises an error, such as `CollapseError`, all is at the last equilibrium."""
        system, unknowns, constraints = self._system, self._unknowns, self._constraints()
        load = self._others[0].load() if self._others else unknowns.assemble(self._work)
        if not np.isfinite(unknowns.norm(load)):
            raise InputError("The residual form gives NaN or infinity.")
        forces = system.forces()
        goal = self._further(constraints, load, forces) if self._stepper else None
        if self._stepper is None:
            system.begin(Loading(constraints, forces, load, forces))
        elif goal is None:
            first_load = forces + constraints.free_part(system.now.residual)
            system.begin(Loading(constraints, first_load, load, system.loading.first_forces))
        if self._stepper is None or goal is None:
            self._stepper, goal = Stepper(system, self.settings), 1.0

        progress, state = system.now.progress, system.state()
        try:
            if not (progress == 0 and system.is_idle()):
                self._stepper.advance(goal)
        except SurrogateError:
            system.restore(state, progress)
            self._stepper.forget()
            raise
        self.unbalance = system.now.unbalance
        reactions = constraints.reactions(system.now.forces - load)
        for function, values in (
            (self.displacement, system.displacement),
            (self.reactions, reactions),
        ):
            function.x.array[:] = unknowns.as_function(values).x.array
