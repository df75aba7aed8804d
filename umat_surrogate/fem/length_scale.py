"""Averaging over a length l, which gives a shear band a thickness of its own (docs/cases.md).

With H the solution of  a − c²∇²a = f  within one material, the average of f is 2·H(H(f)) − H(f).
For c = l/2.75 that is close to Galavi and Schweiger's weight r·exp(−(r/l)²), from "Nonlocal
multilaminate model for strain softening analysis". Like theirs it spreads a peak outwards, which
is what widens a band. It needs no search for neighbours, and cannot reach across a wall or a pit.
"""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import ufl
from dolfinx.fem import petsc
from jaxtyping import Float, Int

from umat_surrogate.core.errors import InputError
from umat_surrogate.fem import forms
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.materials.material import Material
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.solvers.linear import MULTIGRID, LinearSolver, factorisation, wants_multigrid

if TYPE_CHECKING:
    from umat_surrogate.fem.gauss_points import GaussPoints

Values = Float[np.ndarray, " points"]

LOG_VOLUME = 33  # ln(1 + e), among a learned sand's variables
REACH = 1 / 2.75  # c/l
# Averaging fades in as l goes from one spacing of the points to this many.
RESOLVED = 1.4


def check_length(material: Material, length: float | None) -> None:
    if length is not None and not isinstance(material, Surrogate):
        raise InputError(f"a length is for learned sands, and would do nothing to {material.name}.")
    if length is not None and not (isinstance(length, Real) and 0 < length < np.inf):
        raise InputError(f"length must be a positive number of metres, not {length!r}.")


class Averager:
    """For one material's points. Make it and call it on every rank."""

    def __init__(self, points: "GaussPoints", rows: Int[np.ndarray, " own"], length: float) -> None:
        self._points, self._rows = points, rows
        self._nodes = nodes = Unknowns(points.space.sub(0).collapse()[0])
        (inside, is_inside), (reach, reaches), (source, self._source) = (
            points.coefficient(()) for _ in range(3)
        )
        a, b = ufl.TrialFunction(nodes.space), ufl.TestFunction(nodes.space)
        dx = points.dx
        smoothing = (
            (inside * a * b + reach**2 * ufl.dot(ufl.grad(a), ufl.grad(b))) * points.thickness * dx
        )
        smoothing, self._load = forms.form(
            nodes.comm, [smoothing, source * b * points.thickness * dx]
        )
        self._at_points = forms.expression(nodes.comm, nodes.function, points.reference)

        spacing = points.spacings()[rows]
        self._share = np.clip((length / spacing - 1) / (RESOLVED - 1), 0, 1)
        is_inside[rows], reaches[rows] = 1, REACH * np.maximum(length, spacing)
        matrix = petsc.assemble_matrix(smoothing)
        matrix.assemble()
        is_large = wants_multigrid(nodes.global_count, nodes.dim, "auto")
        options = MULTIGRID if is_large else factorisation(nodes.global_count, True, True)
        self._solver = LinearSolver(matrix, "length_", options)
        self._solver.prepare(~nodes.in_cells(is_inside[:: points.per_cell] > 0))

    def _smoothed(self, values: Values) -> Values:
        self._source[self._rows] = values
        self._nodes.as_function(self._solver.solve(self._nodes.assemble(self._load), 1e-6))
        return self._at_points.eval(self._points.mesh, self._points.cells).ravel()[self._rows]

    def __call__(self, values: Values) -> Values:
        once = self._smoothed(values)
        return values + self._share * (2 * self._smoothed(once) - once - values)
