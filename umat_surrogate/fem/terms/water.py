"""Excess pore pressure after Biot, compression positive, with cavitation (docs/water.md).

Over a time step, each node's water is conserved:

    Qᵀ·Δu + S·Δp + outflow − Δvapour = 0,    p ≥ p_cavitation,  vapour ≥ 0,  one of them exactly

That is solved for p at every trial displacement, so the solvers see p as an internal variable.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem import petsc
from jaxtyping import Bool, Float

from umat_surrogate.fem import forms
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.terms.term import CellArrays, Coupling, Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.linear import LinearSolver, factorisation
from umat_surrogate.solvers.problem import Mask, Vector

WATER_WEIGHT = 9.81  # kN/m³
TIME_GROWTH = 0.1  # seepage slows as it spreads, so a step is this share of the time so far
FIRST_TIME_STEP = 1 / 16  # of the first recorded step
LARGEST_GROWTH = 3  # from one time step to the next, for the second-order scheme to be stable
PerCell = Float[np.ndarray, " cells"]


class Drainage(NamedTuple):
    """The water's conditions during one stage."""

    wet: Bool[np.ndarray, " cells"]  # where there can be an excess pressure
    drains: Mask  # the nodes at which it is zero
    lowest: Vector  # the excess pressure at which each node cavitates
    duration: float  # s per unit of progress, and 0 if there is no time to drain
    # Storage n/Kw, the skeleton's oedometric compliance, and k, in the committed state.
    properties: Callable[[], tuple[PerCell, PerCell, PerCell]]


@dataclass(frozen=True)
class Pressures:
    pressure: Vector
    vapour: Vector  # m³ at each node
    flow: Vector  # m³ that left each node during the step
    drained: Vector  # m³ that has left the mesh at each node, ever


def _product(matrix: Any, values: Vector, transpose: bool = False) -> Vector:
    x, y = matrix.createVecs()[:: -1 if transpose else 1]
    x.array[:] = values
    (matrix.multTranspose if transpose else matrix.mult)(x, y)
    return y.array.copy()


def _reassemble(matrix: Any, form: Any) -> None:
    matrix.zeroEntries()
    petsc.assemble_matrix(matrix, form)
    matrix.assemble()


def _lumping(p: Any, q: Any, mesh: Any) -> Any:
    """Lumped less consistent mass. With it, short steps make no oscillation beside a drain."""
    along = [ufl.Jacobian(mesh).T * ufl.grad(field) for field in (p, q)]  # changes along edges
    products, dim = ufl.dot(*along), mesh.geometry.dim
    if not mesh.ufl_cell().is_simplex:
        return products / 6
    for i, j in combinations(range(dim), 2):
        products += (along[0][i] - along[0][j]) * (along[1][i] - along[1][j])
    return products / ((dim + 1) * (dim + 2))


class Water(Term):
    """Call `begin_stage` before the system begins that stage.

    Commits at a load that stands still all belong to the time step that reached it.
    """

    def __init__(self, unknowns: Unknowns, points: GaussPoints) -> None:
        self.unknowns, mesh, comm = unknowns, points.mesh, unknowns.comm
        self.nodes = Unknowns(fem.functionspace(mesh, ("Lagrange", 1)))
        p, q = ufl.TrialFunction(self.nodes.space), ufl.TestFunction(self.nodes.space)
        u, v = ufl.TrialFunction(unknowns.space), ufl.TestFunction(unknowns.space)
        self._cells = [fem.Function(fem.functionspace(mesh, ("DG", 0))) for _ in range(4)]
        wet, storage, compliance, conductance = self._cells
        dx, thickness = points.dx, points.thickness

        def swelling(w: Any) -> Any:
            return wet * sum(points.strain(w)[k] for k, c in enumerate(points.components) if c < 3)

        pushing = p * swelling(v) * thickness * dx
        stored = (storage * p * q + (storage + compliance) * _lumping(p, q, mesh)) * thickness * dx
        seeping = conductance * ufl.dot(ufl.grad(p), ufl.grad(q)) * thickness * dx  # over the step
        self._forms = forms.form(comm, [pushing, stored, seeping, stored + seeping])
        self._matrices = [petsc.create_matrix(form) for form in self._forms]
        self._pushing, self._storage, self._seepage, both = self._matrices
        options = factorisation(self.nodes.global_count, symmetric=True, definite=True)
        self._solver = LinearSolver(both, "water_", options)
        blocks = -pushing, -q * swelling(u) * thickness * dx, -(stored + seeping)
        self.coupling = Coupling(blocks, self._held)
        self.settled = Pressures(*(self.nodes.zeros() for _ in range(4)))
        self._last_duration = 0.0

    def begin_stage(self, drainage: Drainage) -> None:
        """Where the soil is not wet the pressure is dropped, and the stage releases its force."""
        self._drainage, old = drainage, self.settled
        dry = ~self.nodes.in_cells(drainage.wet)
        self._open = dry | drainage.drains
        self.settled = replace(old, pressure=old.pressure * ~dry, vapour=old.vapour * ~dry)
        self.begin_step(0.0, 0.0)
        self._first_forces = self.forces()

    def longest_step(self, start: float, goal: float) -> float:
        if not self._drainage.duration:
            return np.inf
        return max(TIME_GROWTH * start, FIRST_TIME_STEP * goal)

    def begin_step(self, start: float, end: float) -> None:
        """Flow is by the second-order backward difference."""
        self._origin, self._moved = self.settled, self.unknowns.zeros()
        self._duration = (end - start) * self._drainage.duration
        growth = self._duration / self._last_duration if self._last_duration and start else 0.0
        growth *= growth <= LARGEST_GROWTH
        self._carried = growth**2 / (1 + 2 * growth) * self.settled.flow
        time = (1 + growth) / (1 + 2 * growth) * self._duration
        storage, compliance, permeability = self._drainage.properties()
        values: tuple[Any, ...] = (1, storage, compliance, time * permeability / WATER_WEIGHT)
        wet = self._drainage.wet
        for function, value in zip(self._cells, values, strict=True):
            function.x.array[: len(wet)] = np.where(wet, value, 0)
        for matrix, form in zip(self._matrices[:3], self._forms[:3], strict=True):
            _reassemble(matrix, form)
        self._cavitate(self.settled.vapour > 0)

    def _cavitate(self, nodes: Mask) -> None:
        self._cavitated = nodes & ~self._open
        _reassemble(self._solver.matrix, self._forms[3])
        self._solver.prepare(self._held())
        self.has_new_stiffness = True

    def _held(self) -> Mask:
        return self._open | self._cavitated

    def _forces_of(self, pressures: Pressures) -> Vector:
        self._trial, self._trial_forces = pressures, -_product(self._pushing, pressures.pressure)
        return self._trial_forces

    def forces(self) -> Vector:
        return self._forces_of(self.settled)

    def trial_forces(self, increment: Vector) -> Vector:
        old, swelling = self._origin, _product(self._pushing, self._moved + increment, True)

        def flow(p: Vector) -> Vector:
            return self._carried + _product(self._seepage, p)

        def vapour(p: Vector) -> Vector:
            return old.vapour + swelling + _product(self._storage, p - old.pressure) + flow(p)

        p = np.where(self._cavitated, self._drainage.lowest, old.pressure * ~self._open)
        p += self._solver.sweep(np.where(self._held(), 0, -vapour(p)))
        gap = vapour(p)
        drained = old.drained - gap * self._open
        return self._forces_of(Pressures(p, gap * self._cavitated, flow(p), drained))

    def revise(self) -> bool:
        trial, lowest = self._trial, self._drainage.lowest
        cavitated = np.where(self._cavitated, trial.vapour > 0, trial.pressure < lowest - 1e-6)
        if changed := self.nodes.anywhere((cavitated & ~self._open) != self._cavitated):
            self._cavitate(cavitated)
        return changed

    def passed_forces(self) -> Vector | float:
        return self._trial_forces - self._first_forces if self._drainage.duration else 0.0

    def commit(self, increment: Vector) -> None:
        self._moved = self._moved + increment
        self.settled, self._last_duration = self._trial, self._duration

    def state(self) -> CellArrays:
        arrays = {f"water {k}": self.nodes.by_cell(v) for k, v in vars(self.settled).items()}
        return arrays | {
            "water step": np.full(len(self._drainage.wet), self._last_duration),
            "first_pore_forces": self.unknowns.by_cell(self._first_forces),
        }

    def restore(self, arrays: CellArrays) -> None:
        self.settled = Pressures(
            *(self.nodes.from_cells(arrays[f"water {k}"]) for k in vars(self.settled))
        )
        self._last_duration = self.nodes.largest(arrays["water step"])[0]
        self._first_forces = self.unknowns.from_cells(arrays["first_pore_forces"])
        self.begin_step(0.0, 0.0)

    def cell_fields(self) -> dict[str, np.ndarray]:
        return {
            "excess_pore_pressure": self.nodes.by_cell(self.settled.pressure).mean(axis=(1, 2)),
            "cavitated": self.nodes.by_cell(1.0 * (self.settled.vapour > 0)).mean(axis=(1, 2)),
        }
