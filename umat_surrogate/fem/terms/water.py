"""Excess pore pressure after Biot, compression positive, with cavitation (docs/water.md).

Over a time step, each node's water is conserved:

    Qᵀ·Δu + S·Δp + outflow − Δvapour = 0,    p ≥ p_cavitation,  vapour ≥ 0,  one of them exactly

That is solved for p at every trial displacement, so the solvers see p as an internal variable.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem import petsc

from umat_surrogate.cases.ground import WATER_WEIGHT, Ground
from umat_surrogate.cases.pores import Pores
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem import forms
from umat_surrogate.fem.unknowns import NodalValues, Vector
from umat_surrogate.solvers.linear import Stiffness

MOST_SWEEPS = 50  # of the search for the nodes that have cavitated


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


def _lumping(p: Any, q: Any, mesh: Any) -> Any:
    """Lumped less consistent mass. With it, short steps make no oscillation beside a drain."""
    along = [ufl.Jacobian(mesh).T * ufl.grad(field) for field in (p, q)]  # changes along edges
    products, dim = ufl.dot(*along), mesh.geometry.dim
    if not mesh.ufl_cell().is_simplex:
        return products / 6
    for i, j in combinations(range(dim), 2):
        products += (along[0][i] - along[0][j]) * (along[1][i] - along[1][j])
    return products / ((dim + 1) * (dim + 2))


class Water:
    def __init__(self, ground: Ground) -> None:
        self.unknowns, points, self.pores = ground.unknowns, ground.points, Pores(ground)
        mesh, comm, self.settings = points.mesh, ground.unknowns.comm, ground.case.water
        self.nodes = NodalValues(ground.domain, fem.functionspace(mesh, ("Lagrange", 1)))
        p, q = ufl.TrialFunction(self.nodes.space), ufl.TestFunction(self.nodes.space)
        u, v = ufl.TrialFunction(self.unknowns.space), ufl.TestFunction(self.unknowns.space)
        self._cells = [fem.Function(fem.functionspace(mesh, ("DG", 0))) for _ in range(4)]
        wet, storage, compliance, conductance = self._cells
        dx, thickness = points.dx, points.thickness

        def swelling(w: Any) -> Any:
            return wet * sum(points.strain(w)[k] for k, c in enumerate(points.components) if c < 3)

        stored = (storage * p * q + (storage + compliance) * _lumping(p, q, mesh)) * thickness * dx
        seeping = conductance * ufl.dot(ufl.grad(p), ufl.grad(q)) * thickness * dx  # over the step
        self._forms = forms.form(comm, [p * swelling(v) * thickness * dx, stored, seeping])
        self._coupling, self._storage, self._seepage = map(petsc.create_matrix, self._forms)
        self._solver = Stiffness(self.unknowns, forms.form(comm, stored + seeping), False, True)
        self.blocks = [
            -p * swelling(v) * thickness * dx,
            -q * swelling(u) * thickness * dx,
            -(stored + seeping),
        ]
        self.settled = self.trial = Pressures(*(self.nodes.zeros() for _ in range(4)))
        self.frozen = False  # whether the cavitated nodes are held as they were
        self.last_duration = 0.0

    def begin_stage(self, site: Site) -> None:
        """In a drained stage the pressure is dropped, and the stage then releases its force."""
        self.site, self.is_active = site, site.stage.drainage != "drained"
        self._wet = self.pores.wet(site) & self.is_active
        self._dry = ~self.nodes.in_cells(self._wet)
        self._open = self._dry.copy()
        if site.stage.drainage == "consolidating":
            self._open |= self.nodes.in_cells(self.pores.draining(site))
            for name in site.stage.drains:
                self._open |= self.nodes.on_boundary(name, 0)
        depth = np.maximum(site.water_level - self.nodes.x[:, -1], 0)
        self._lowest = self.settings.cavitation - WATER_WEIGHT * depth
        old = self.settled
        kept = (np.where(self._dry, 0, values) for values in (old.pressure, old.vapour))
        self.settled = Pressures(next(kept), next(kept), old.flow, old.drained)
        self.begin_step(0.0, 0.0)

    def begin_step(self, start: float, end: float) -> None:
        """From one progress to another. Flow is by the second-order backward difference."""
        self._span, self._moved = (start, end), self.unknowns.zeros()
        self._duration = (end - start) * (self.site.stage.duration or 0)
        growth = self._duration / self.last_duration if self.last_duration and start else 0.0
        self._carried = growth**2 / (1 + 2 * growth) * self.settled.flow
        time = (1 + growth) / (1 + 2 * growth) * self._duration
        porosity, compliance, permeability = self.pores.properties(self.site)
        values: tuple[Any, ...] = (
            1,
            porosity / self.settings.bulk_modulus,
            compliance,
            time * permeability / WATER_WEIGHT,
        )
        for function, value in zip(self._cells, values, strict=True):
            function.x.array[: len(self._wet)] = np.where(self._wet, value, 0)
        for matrix, form in zip(
            (self._coupling, self._storage, self._seepage), self._forms, strict=True
        ):
            matrix.zeroEntries()
            petsc.assemble_matrix(matrix, form)
            matrix.assemble()
        self.trial = self.settled
        self._hold(self.settled.vapour > 0)

    def _hold(self, cavitated: np.ndarray) -> None:
        self.cavitated = cavitated & ~self._open
        self._solver.assemble(self.fixed(), self.nodes.zeros(), self.nodes.zeros())

    def fixed(self, with_cavitation: bool = True) -> np.ndarray:
        return self._open | (self.cavitated & with_cavitation)

    def forces(self, increment: Vector, progress: float) -> Vector:
        """Solve for the pressure after a trial increment, and return its internal forces."""
        (start, end), old = self._span, self.settled
        if end == start:
            return -_product(self._coupling, old.pressure)
        # Relaxation comes part of the way at a time, so the step's seepage is phased in.
        share = (progress - start) / (end - start)
        swelling = _product(self._coupling, self._moved + increment, transpose=True)

        def flow(p: Vector) -> Vector:
            return share * self._carried + _product(self._seepage, p - (1 - share) * old.pressure)

        def vapour(p: Vector) -> Vector:
            return old.vapour + swelling + _product(self._storage, p - old.pressure) + flow(p)

        for _ in range(MOST_SWEEPS):
            p = np.where(self.cavitated, self._lowest, old.pressure * (1 - share * self._open))
            p += self._solver.sweep(np.where(self.fixed(), 0, -vapour(p)))
            gap = vapour(p)
            cavitated = np.where(self.cavitated, gap > 0, p < self._lowest - 1e-6) & ~self._open
            if self.frozen or not self.nodes.domain.anywhere(cavitated != self.cavitated):
                break
            self._hold(cavitated)
        else:
            raise ConvergenceError("the cavitated zone did not settle")
        self.trial = Pressures(p, gap * self.cavitated, flow(p), old.drained - gap * self._open)
        return -_product(self._coupling, p)

    def commit(self, increment: Vector) -> None:
        self._moved = self._moved + increment

    def end_step(self) -> None:
        self.settled, self.last_duration = self.trial, self._duration

    def snapshot(self) -> dict[str, np.ndarray]:
        arrays = {f"water {k}": self.nodes.by_cell(v) for k, v in vars(self.settled).items()}
        return arrays | {"water step": np.full(self.nodes.domain.cell_count, self.last_duration)}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.settled = Pressures(
            *(self.nodes.from_cells(arrays[f"water {k}"]) for k in vars(self.settled))
        )
        self.last_duration = max(self.nodes.comm.allgather(arrays["water step"].max(initial=0)))

    def cell_fields(self) -> dict[str, np.ndarray]:
        return {
            "excess_pore_pressure": self.nodes.by_cell(self.settled.pressure).mean(axis=(1, 2)),
            "cavitated": self.nodes.by_cell(1.0 * (self.settled.vapour > 0)).mean(axis=(1, 2)),
        }


class CoupledStiffness:
    """Acts as the stiffness with the pore pressure eliminated, by solving for both at once."""

    def __init__(self, water: Water, skeleton: Any, with_cavitation: bool) -> None:
        self._water, self._with_cavitation = water, with_cavitation
        blocks = [[skeleton, water.blocks[0]], water.blocks[1:]]
        self._both = Stiffness(
            water.unknowns, forms.form(water.unknowns.comm, blocks), False, False
        )
        self._count, self._none = water.unknowns.count, water.nodes.zeros()

    def assemble(
        self, fixed: np.ndarray, springs: Vector, motion: Vector, roughly: bool = False
    ) -> Vector:
        self._fixed = np.r_[fixed, self._water.fixed(self._with_cavitation)]
        self._drag = self._both.assemble(
            self._fixed, np.r_[springs, self._none], np.r_[motion, self._none]
        )
        return self._drag[: self._count]

    def solve(self, load: Vector, tolerance: float, moving: bool = False) -> Vector | None:
        """If `moving`, the water is also squeezed by the motion that `assemble` was given."""
        squeeze = np.where(self._fixed, 0, -self._drag * moving)[self._count :]
        found = self._both.solve(np.r_[load, squeeze], tolerance)
        return None if found is None else found[: self._count]

    def sweep(self, load: Vector) -> Vector:
        return self._both.sweep(np.r_[load, self._none])[: self._count]
