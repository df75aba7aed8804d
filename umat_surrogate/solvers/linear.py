"""A sparse matrix and its solver: factors for small problems, and multigrid for large ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from petsc4py import PETSc

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.solvers.coarse_level import CoarseLevel
from umat_surrogate.solvers.problem import Mask, Vector

# Unknowns above which factorising is slower than multigrid, by dimension.
LARGEST_DIRECT = {2: 2_000_000, 3: 30_000}
# Below this, a parallel back-substitution is mostly waiting, so each rank does all of it.
LARGEST_REDUNDANT = 30_000
_Failure = PETSc.PC.FailedReason
_SINGULAR = (_Failure.FACTOR_STRUCT_ZEROPIVOT, _Failure.FACTOR_NUMERIC_ZEROPIVOT)
_PETSC_OUT_OF_MEMORY, _MUMPS_OUT_OF_MEMORY = 55, (-5, -7, -8, -9, -11, -13, -19)

MULTIGRID = {
    "ksp_type": "fgmres",
    "ksp_max_it": 25,  # a rough direction is still of use
    "pc_type": "gamg",
    "pc_gamg_reuse_interpolation": True,
    "pc_gamg_coarse_eq_limit": 500,
    "mg_levels_ksp_max_it": 2,
    "mg_levels_pc_type": "jacobi",
    "mg_coarse_sub_pc_type": "lu",
}
_REDUNDANT = {
    "ksp_type": "preonly",
    "pc_type": "redundant",
    "redundant_pc_type": "cholesky",
    "redundant_pc_factor_mat_ordering_type": "amd",
}


class LinearSolverError(ConvergenceError):
    """A failure of the linear algebra, which says nothing about the ground."""


def wants_multigrid(count: int, dim: int, choice: str) -> bool:
    return choice == "multigrid" or (choice == "auto" and count > LARGEST_DIRECT[dim])


def factorisation(count: int, symmetric: bool, definite: bool) -> dict[str, Any]:
    """PETSc's options for the factors of a matrix with `count` rows."""
    if definite and count < LARGEST_REDUNDANT:
        return _REDUNDANT
    return {
        "ksp_type": "preonly",
        "pc_type": "cholesky" if symmetric else "lu",
        "pc_factor_mat_solver_type": "mumps",
        # Pivoting in a nearly singular matrix takes far more room than MUMPS sets aside.
        "mat_mumps_icntl_14": 20 if definite else 200,
    }


@contextmanager
def _petsc_errors() -> Iterator[None]:
    try:
        yield
    except PETSc.Error as error:
        if error.ierr == _PETSC_OUT_OF_MEMORY:
            raise LinearSolverError("the linear solver ran out of memory") from None
        detail = str(error).strip().splitlines()[-1].partition("] ")[2]
        raise LinearSolverError(f"the linear solver failed: {detail}") from None


def near_null_space(modes: Sequence[Vector], like: Any) -> Any:
    """For multigrid, from the motions that cost no energy. `like` is a vector of their size."""
    basis: list[Any] = []
    for mode in modes:
        vector = like.duplicate()
        vector.array[:] = mode
        for earlier in basis:
            vector.axpy(-vector.dot(earlier), earlier)
        vector.normalize()
        basis.append(vector)
    return PETSc.NullSpace().create(vectors=basis, comm=like.comm)


class LinearSolver:
    """Call `prepare` whenever the matrix has been assembled, and then `solve` or `sweep`."""

    def __init__(
        self, matrix: Any, prefix: str, options: dict[str, Any], coarse: CoarseLevel | None = None
    ) -> None:
        self.matrix, self._coarse = matrix, coarse
        matrix.setOption(PETSc.Mat.Option.KEEP_NONZERO_PATTERN, True)
        self._solution, self._load = matrix.createVecs()
        self._solver = PETSc.KSP().create(matrix.comm)
        self._solver.setOptionsPrefix(prefix)
        self._solver.setOperators(matrix)
        self._defaults = {prefix + key: value for key, value in options.items()}

    def add_diagonal(self, values: Vector) -> None:
        self._load.array[:] = values
        self.matrix.setDiagonal(self._load, PETSc.InsertMode.ADD_VALUES)

    def product(self, values: Vector, transpose: bool = False) -> Vector:
        self._solution.array[:] = values
        (self.matrix.multTranspose if transpose else self.matrix.mult)(self._solution, self._load)
        return self._load.array.copy()

    def prepare(self, held: Mask, keep_coarse_levels: bool = False) -> bool:
        """Give the held unknowns identity rows, and factorise. Returns False if it is singular."""
        rows = self.matrix.getOwnershipRange()[0] + np.flatnonzero(held)
        self.matrix.zeroRowsColumns(rows.astype(PETSc.IntType))
        self._solver.pc.setReusePreconditioner(keep_coarse_levels)
        if self._coarse and not keep_coarse_levels:
            with _petsc_errors():
                self._coarse.build(self._solver.pc, self.matrix, held)
        with _petsc_errors(), self._default_options():
            self._solver.setUp()
            self._solver.setUpOnBlocks()
        factors = self._solver.pc
        reasons = set(self.matrix.comm.tompi4py().allgather(factors.getFailedReason()))
        if reasons <= {_Failure.NOERROR, _Failure.SUBPC_ERROR, *_SINGULAR}:
            return reasons == {_Failure.NOERROR}
        is_mumps = factors.getFactorSolverType() == "mumps"
        code = factors.getFactorMatrix().getMumpsInfog(1) if is_mumps else 0
        is_starved = _Failure.FACTOR_OUTMEMORY in reasons or code in _MUMPS_OUT_OF_MEMORY
        cause = "ran out of memory" if is_starved else "could not factorise the stiffness"
        raise LinearSolverError(f"the linear solver {cause}" + is_mumps * f" (MUMPS error {code})")

    @contextmanager
    def _default_options(self) -> Iterator[None]:
        """Users' own PETSC_OPTIONS win. Ours stay until the nested solvers have read them."""
        options = PETSc.Options()
        ours = {key: value for key, value in self._defaults.items() if key not in options}
        for key, value in ours.items():
            options[key] = value
        try:
            if self._defaults:
                self._solver.setFromOptions()
            yield
        finally:
            for key in ours:
                del options[key]
            self._defaults = {}

    def solve(self, load: Vector, tolerance: float, transpose: bool = False) -> Vector:
        """The tolerance is for multigrid, and relative. A singular matrix gives NaN."""
        self._load.array[:] = load
        self._solver.setTolerances(rtol=tolerance)
        with _petsc_errors():
            solve = self._solver.solveTranspose if transpose else self._solver.solve
            solve(self._load, self._solution)
        reason = self._solver.getConvergedReason()
        usable = reason > 0 or reason == PETSc.KSP.ConvergedReason.DIVERGED_MAX_IT
        return self._solution.array.copy() if usable else np.full(len(load), np.nan)

    def sweep(self, load: Vector) -> Vector:
        """One back-substitution, or one multigrid cycle, which never overshoots the solution."""
        self._load.array[:] = load
        with _petsc_errors():
            self._solver.pc.apply(self._load, self._solution)
        return self._solution.array.copy()
