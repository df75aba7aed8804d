"""The unknowns that this rank owns, as plain arrays."""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem, la
from jaxtyping import Bool, Float
from mpi4py import MPI

from umat_surrogate.cases.domain import Domain
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem import forms, kinematics
from umat_surrogate.fem.elements import displacement_space

Vector = Float[np.ndarray, " unknowns"]
Mask = Bool[np.ndarray, " unknowns"]


class NodalValues:
    def __init__(self, domain: Domain, space: Any) -> None:
        self.domain, self.comm, self.space = domain, domain.comm, space
        index_map, self.width = space.dofmap.index_map, space.dofmap.index_map_bs
        self.count = self.width * index_map.size_local
        self.global_count = self.width * index_map.size_global
        self.x = space.tabulate_dof_coordinates()[: index_map.size_local, : domain.dim]
        self.function = fem.Function(space)
        self._sum = fem.Function(space).x
        self._cell_nodes = space.dofmap.list[: domain.cell_count]

    def zeros(self) -> Vector:
        return np.zeros(self.count)

    def as_function(self, values: Vector) -> Any:
        """`self.function`, holding these values and their ghosts."""
        self.function.x.array[: self.count] = values
        self.function.x.scatter_forward()
        return self.function

    def sums(self, *values: Any) -> np.ndarray:
        totals = np.array(values, dtype=float)
        self.comm.Allreduce(MPI.IN_PLACE, totals)
        return totals

    def norm(self, values: Vector) -> float:
        return float(np.sqrt(self.sums(values @ values)[0]))

    def _collected(self) -> Vector:
        self._sum.scatter_reverse(la.InsertMode.add)
        return self._sum.array[: self.count].copy()

    def assemble(self, form: Any) -> Vector:
        self._sum.array[:] = 0
        fem.assemble_vector(self._sum.array, form)
        return self._collected()

    def _of_nodes(self, nodes: np.ndarray) -> Mask:
        self._sum.array[:] = 0
        self._sum.array.reshape(-1, self.width)[nodes] = 1
        return self._collected() > 0

    def in_cells(self, cells: Bool[np.ndarray, " cells"]) -> Mask:
        return self._of_nodes(self._cell_nodes[cells])

    def on_boundary(self, name: str, axis: int) -> Mask:
        nodes = fem.locate_dofs_topological(
            self.space, self.domain.dim - 1, self.domain.boundaries[name]
        )
        return self._of_nodes(nodes) & (np.arange(self.count) % self.width == axis)

    def by_cell(self, values: Vector) -> Float[np.ndarray, "cells nodes dim"]:
        """In an order that does not depend on how the mesh was dealt out."""
        return self.as_function(values).x.array.reshape(-1, self.width)[self._cell_nodes]

    def from_cells(self, values: Float[np.ndarray, "cells nodes dim"]) -> Vector:
        # A node's owner always has a cell at that node.
        self._sum.array.reshape(-1, self.width)[self._cell_nodes] = values
        return self._sum.array[: self.count].copy()


class Unknowns(NodalValues):
    """The displacement."""

    def __init__(self, domain: Domain, hypothesis: str) -> None:
        space, self.quadrature_degree = displacement_space(domain.mesh)
        super().__init__(domain, space)
        self.dim, self._thickness = domain.dim, kinematics.thickness(hypothesis, domain.mesh)
        self._present = fem.Function(fem.functionspace(domain.mesh, ("DG", 0)))
        self._pressure_forms: dict[str, Any] = {}

    def boundary_measure(self, names: list[str]) -> Any:
        """Its parts are numbered as the names are."""
        mesh, kind = self.domain.mesh, fem.IntegralType.exterior_facet
        parts = [
            fem.compute_integration_domains(kind, mesh.topology, self.domain.boundaries[name])
            for name in names
        ]
        return ufl.Measure("ds", mesh, subdomain_data=list(enumerate(parts)))

    def at_node(self, key: str, point: list[float], axis: int) -> Mask:
        distances = np.linalg.norm(self.x - point, axis=1)
        found = np.zeros((len(self.x), self.dim), dtype=bool)
        found[distances <= 100 * self.domain.tolerance, axis] = True
        if self.sums(found.sum())[0] != 1:
            own = [(distances.min(), self.x[distances.argmin()].tolist())] if len(self.x) else []
            nearest = np.round(min(self.comm.allreduce(own))[1], 7).tolist()
            raise InputError(
                f"{key}: there must be just one node at {point}. The nearest is {nearest}."
            )
        return found.ravel()

    def unit_pressure(self, name: str, present: Bool[np.ndarray, " cells"]) -> Vector:
        """The nodal forces of 1 kPa on the part of a boundary whose cells are present."""
        if name not in self._pressure_forms:
            mesh, ds = self.domain.mesh, self.boundary_measure([name])(0, degree=5)
            push = -ufl.dot(ufl.FacetNormal(mesh), ufl.TestFunction(self.space))
            self._pressure_forms[name] = forms.form(
                self.comm, self._present * push * self._thickness * ds
            )
        self._present.x.array[: len(present)] = present
        return self.assemble(self._pressure_forms[name])
