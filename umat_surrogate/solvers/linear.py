"""The stiffness matrix and its solver, chosen by the size of the problem."""

from itertools import combinations
from typing import Any

import numpy as np
from dolfinx.fem import petsc
from petsc4py import PETSc

from umat_surrogate.fem.unknowns import Mask, Unknowns, Vector

# Unknowns above which factorising is slower than multigrid, by dimension.
LARGEST_DIRECT = {2: 2_000_000, 3: 30_000}
# Below this, a parallel back-substitution is mostly waiting, so each rank does all of it.
LARGEST_REDUNDANT = 30_000
COARSE_LEVEL_LIFE = 8  # Newton iterations; building them costs as much as 20 cycles


def wants_multigrid(unknowns: Unknowns, choice: str) -> bool:
    large = unknowns.global_count > LARGEST_DIRECT[unknowns.dim]
    return choice == "multigrid" or (choice == "auto" and large)


def rigid_motions(unknowns: Unknowns) -> list[Vector]:
    x = (unknowns.x - (unknowns.domain.low + unknowns.domain.high) / 2) / unknowns.domain.size
    motions = [np.broadcast_to(shift, x.shape).ravel() for shift in np.eye(unknowns.dim)]
    for i, j in combinations(range(unknowns.dim), 2):
        turn = np.zeros_like(x)
        turn[:, i], turn[:, j] = -x[:, j], x[:, i]
        motions.append(turn.ravel())
    return motions


def _options(unknowns: Unknowns, multigrid: bool, symmetric: bool) -> dict[str, Any]:
    if multigrid:
        return {
            "ksp_type": "fgmres",
            "ksp_max_it": 25,  # a rough direction is still of use
            "pc_type": "gamg",
            "pc_gamg_reuse_interpolation": True,
            "pc_gamg_coarse_eq_limit": 500,
            "mg_levels_ksp_max_it": 2,
            "mg_levels_pc_type": "jacobi",
            "mg_coarse_sub_pc_type": "lu",
        }
    factor = "cholesky" if symmetric else "lu"
    if symmetric and unknowns.global_count < LARGEST_REDUNDANT:
        return {
            "ksp_type": "preonly",
            "pc_type": "redundant",
            "redundant_pc_type": factor,
            "redundant_pc_factor_mat_ordering_type": "amd",
        }
    return {"ksp_type": "preonly", "pc_type": factor, "pc_factor_mat_solver_type": "mumps"}


class Stiffness:
    """Assembled from whatever tangent the Gauss points hold. Fixed unknowns get identity rows."""

    def __init__(self, unknowns: Unknowns, form: Any, multigrid: bool, symmetric: bool) -> None:
        self._form, self._multigrid, self._age = form, multigrid, COARSE_LEVEL_LIFE
        self._matrix = petsc.create_matrix(form)
        self._matrix.setOption(PETSc.Mat.Option.KEEP_NONZERO_PATTERN, True)
        self._solution, self._load = self._matrix.createVecs()
        if multigrid:
            self._matrix.setNearNullSpace(self._orthonormal(rigid_motions(unknowns)))
        self._solver = PETSc.KSP().create(unknowns.comm)
        prefix = "elastic_" if symmetric else "tangent_"
        self._solver.setOptionsPrefix(prefix)
        self._solver.setOperators(self._matrix)
        # Users' own PETSC_OPTIONS win. Ours stay until the nested solvers have read them.
        self._defaults = {
            prefix + k: v for k, v in _options(unknowns, multigrid, symmetric).items()
        }

    def _orthonormal(self, motions: list[Vector]) -> Any:
        basis: list[Any] = []
        for motion in motions:
            vector = self._load.duplicate()
            vector.array[:] = motion
            for earlier in basis:
                vector.axpy(-vector.dot(earlier), earlier)
            vector.normalize()
            basis.append(vector)
        return PETSc.NullSpace().create(vectors=basis, comm=self._matrix.comm)

    def assemble(
        self, fixed: Mask, springs: Vector, motion: Vector, roughly: bool = False
    ) -> Vector:
        """Assemble and prepare to solve. Returns the forces that `motion` would take.

        If `roughly`, multigrid may keep the coarse levels of an earlier matrix.
        """
        self._age = self._age + 1 if roughly and self._age < COARSE_LEVEL_LIFE else 0
        self._solver.pc.setReusePreconditioner(self._multigrid and self._age > 0)
        matrix = self._matrix
        matrix.zeroEntries()
        petsc.assemble_matrix(matrix, self._form)
        matrix.assemble()
        self._load.array[:], self._solution.array[:] = springs, motion
        matrix.setDiagonal(self._load, PETSc.InsertMode.ADD_VALUES)
        matrix.mult(self._solution, self._load)
        rows = matrix.getOwnershipRange()[0] + np.flatnonzero(fixed)
        matrix.zeroRowsColumns(rows.astype(PETSc.IntType))

        options = PETSc.Options()
        ours = {key: value for key, value in self._defaults.items() if key not in options}
        for key, value in ours.items():
            options[key] = value
        if self._defaults:
            self._solver.setFromOptions()
        self._solver.setUp()
        self._solver.setUpOnBlocks()
        for key in ours:
            del options[key]
        self._defaults = {}
        return self._load.array.copy()

    def solve(self, load: Vector, tolerance: float, moving: bool = False) -> Vector | None:
        """None if the matrix is singular. The tolerance is for multigrid, and relative.

        `moving` matters only to the stiffness with pore water, which has the same interface.
        """
        self._load.array[:] = load
        self._solver.setTolerances(rtol=tolerance)
        self._solver.solve(self._load, self._solution)
        reason = self._solver.getConvergedReason()
        usable = reason > 0 or reason == PETSc.KSP.ConvergedReason.DIVERGED_MAX_IT
        return (
            self._solution.array.copy() if usable and np.isfinite(self._solution.norm()) else None
        )

    def sweep(self, load: Vector) -> Vector:
        """One back-substitution, or one multigrid cycle, which never overshoots the solution."""
        self._load.array[:] = load
        self._solver.pc.apply(self._load, self._solution)
        return self._solution.array.copy()
