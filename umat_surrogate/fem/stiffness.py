"""The terms' stiffness as one matrix, solved under the constraints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dolfinx import fem
from dolfinx.fem import petsc
from jaxtyping import Float

from umat_surrogate.fem import forms
from umat_surrogate.fem.constraints import Constraints
from umat_surrogate.fem.terms.term import Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers import coarse_level
from umat_surrogate.solvers.linear import MULTIGRID, LinearSolver, factorisation, near_null_space
from umat_surrogate.solvers.problem import Vector

TIE_TOLERANCE = 1e-4  # of multigrid, for the field that a rigid boundary drags with it
COARSE_LEVEL_LIFE = 8  # Newton iterations; building them costs as much as 20 cycles


def _multigrid(matrix: Any, prefix: str, unknowns: Unknowns) -> LinearSolver:
    if unknowns.space.ufl_element().embedded_superdegree == 1:
        matrix.setNearNullSpace(near_null_space(unknowns.rigid_motions(), matrix.createVecRight()))
        return LinearSolver(matrix, prefix, MULTIGRID)
    linear = Unknowns(fem.functionspace(unknowns.mesh, ("Lagrange", 1, (unknowns.dim,))))
    interpolation = petsc.interpolation_matrix(linear.space, unknowns.space)
    interpolation.assemble()
    modes = near_null_space(linear.rigid_motions(), interpolation.createVecRight())
    return LinearSolver(
        matrix, prefix, coarse_level.OPTIONS, coarse_level.CoarseLevel(interpolation, modes)
    )


class Stiffness:
    """Assembled from whatever stiffness the terms hold, elastic or tangent.

    A term's second field is solved for along with the displacement, and then dropped. Ties are
    held in the matrix, and each adds one equation of its own, so any solver of it serves.
    """

    def __init__(
        self, unknowns: Unknowns, terms: Sequence[Term], multigrid: bool, elastic: bool
    ) -> None:
        self.unknowns, self._terms, self._multigrid = unknowns, terms, multigrid
        self._coupling = next((term.coupling for term in terms if term.coupling), None)
        form = sum(term.stiffness_form for term in terms)
        if self._coupling:
            upper, lower, own = self._coupling.blocks
            form = [[form, upper], [lower, own]]
        self._form = forms.form(unknowns.comm, form)
        matrix, prefix = petsc.create_matrix(self._form), "elastic_" if elastic else "tangent_"
        self._extra = matrix.getLocalSize()[0] - unknowns.count
        if multigrid:
            self._solver = _multigrid(matrix, prefix, unknowns)
        else:
            options = factorisation(unknowns.global_count, elastic, elastic and not self._coupling)
            self._solver = LinearSolver(matrix, prefix, options)
        self._age = COARSE_LEVEL_LIFE

    def _padded(self, values: Vector) -> Float[np.ndarray, " rows"]:
        return np.pad(values, (0, self._extra)) if self._extra else values

    def assemble(self, constraints: Constraints, elastic: bool) -> bool:
        """Returns False if the matrix is singular."""
        solver, matrix = self._solver, self._solver.matrix
        matrix.zeroEntries()
        petsc.assemble_matrix(matrix, self._form)
        matrix.assemble()
        springs = self.unknowns.zeros() + sum(term.springs for term in self._terms)
        solver.add_diagonal(self._padded(springs))
        self._drag = solver.product(self._padded(constraints.motion))
        modes = [self._padded(mode) for mode in constraints.modes]
        pushes = [solver.product(mode) for mode in modes]
        pulls = [] if elastic else [solver.product(mode, transpose=True) for mode in modes]

        self._held = np.r_[constraints.held, self._coupling.held() if self._coupling else []] > 0
        self._age = 0 if elastic or self._age >= COARSE_LEVEL_LIFE else self._age + 1
        if not solver.prepare(self._held, self._multigrid and self._age > 0):
            return False

        def dragged(forces: list[Vector], transpose: bool) -> Float[np.ndarray, "ties rows"]:
            """Each tie's motion, with all that is free in equilibrium around it."""
            around = [solver.solve(f * ~self._held, TIE_TOLERANCE, transpose) for f in forces]
            return np.reshape(np.subtract(modes, around), (len(modes), len(self._held)))

        self._shapes = dragged(pushes, False)
        self._weights = self._shapes if elastic else dragged(pulls, not self._multigrid)
        self._tie_stiffness = self.unknowns.sums(
            self._weights @ np.reshape(pushes, self._shapes.shape).T
        )[0]
        return True

    def _with_ties(self, held_still: Vector, load: Vector) -> Vector:
        if len(self._shapes):
            pushed = self.unknowns.sums(self._weights @ load)[0]
            held_still += np.linalg.solve(self._tie_stiffness, pushed) @ self._shapes
        return held_still[: self.unknowns.count]

    def sweep(self, residual: Vector) -> Vector:
        load = self._padded(residual)
        return self._with_ties(self._solver.sweep(load * ~self._held) * ~self._held, load)

    def solve(self, residual: Vector, tolerance: float, moving: bool = False) -> Vector:
        """If `moving`, the prescribed motion of a unit of progress drags the free unknowns too."""
        load = self._padded(residual) - moving * self._drag
        return self._with_ties(
            self._solver.solve(load * ~self._held, tolerance) * ~self._held, load
        )
