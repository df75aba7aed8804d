"""Linear elements as the first coarse level of multigrid for quadratic ones.

Algebraic multigrid coarsens quadratic elements badly. Starting it from linear ones takes under half
the cycles, and its levels are quicker to build.
"""

from typing import Any

from petsc4py import PETSc

from umat_surrogate.solvers.problem import Mask

OPTIONS = {
    "ksp_type": "fgmres",
    "ksp_max_it": 25,  # a rough direction is still of use
    "mg_levels_ksp_max_it": 2,
    "mg_levels_pc_type": "jacobi",
    "mg_coarse_ksp_type": "preonly",
    "mg_coarse_pc_type": "gamg",
    "mg_coarse_pc_gamg_reuse_interpolation": True,
    "mg_coarse_pc_gamg_threshold": 0.03,
    "mg_coarse_pc_gamg_aggressive_coarsening": 0,
    "mg_coarse_pc_gamg_coarse_eq_limit": 500,
    "mg_coarse_mg_levels_pc_type": "jacobi",
    "mg_coarse_mg_coarse_sub_pc_type": "lu",
}


class CoarseLevel:
    """Call `build` whenever the fine matrix has changed."""

    def __init__(self, interpolation: Any, soft_modes: Any) -> None:
        """`interpolation` is from the linear to the quadratic unknowns. The modes are linear."""
        self._whole, self._free, self._modes = interpolation, interpolation.copy(), soft_modes
        self._corners = interpolation.copy()  # picks each linear unknown's own quadratic one
        self._corners.chop(0.9)
        self._matrix: Any = None

    def build(self, preconditioner: Any, fine: Any, held: Mask) -> None:
        is_coarse_free, is_free = self._whole.createVecs()
        is_free.array[:] = ~held
        self._corners.multTranspose(is_free, is_coarse_free)
        self._whole.copy(self._free, PETSc.Mat.Structure.SAME_NONZERO_PATTERN)
        self._free.diagonalScale(is_free, is_coarse_free)

        is_first, self._matrix = self._matrix is None, fine.ptap(self._free, result=self._matrix)
        is_coarse_free.array[:] = is_coarse_free.array < 0.5  # identity rows for the held
        self._matrix.setDiagonal(is_coarse_free, PETSc.InsertMode.ADD_VALUES)
        if is_first:
            self._matrix.setNearNullSpace(self._modes)
            preconditioner.setType("mg")
            preconditioner.setMGLevels(2)
            preconditioner.setMGInterpolation(1, self._free)
            preconditioner.getMGSmoother(1).setOperators(fine)
        preconditioner.getMGCoarseSolve().setOperators(self._matrix)
