"""The unknowns that this rank owns, as plain arrays."""

from itertools import combinations
from typing import Any

import numpy as np
from dolfinx import fem, la
from jaxtyping import Bool, Float, Int
from mpi4py import MPI

from umat_surrogate.solvers.problem import Mask, Vector

ByCell = Float[np.ndarray, "cells nodes width"]


class Unknowns:
    """The nodal values of one function space, with the reductions over ranks that they need."""

    def __init__(self, space: Any) -> None:
        self.space, self.mesh, self.comm = space, space.mesh, space.mesh.comm
        self.dim = self.mesh.geometry.dim
        index_map, self.width = space.dofmap.index_map, space.dofmap.index_map_bs
        self.count = self.width * index_map.size_local
        self.global_count = self.width * index_map.size_global
        self.x = space.tabulate_dof_coordinates()[: index_map.size_local, : self.dim]
        self.function = fem.Function(space)
        self._sum = fem.Function(space).x
        self._cell_nodes = space.dofmap.list[: self.mesh.topology.index_map(self.dim).size_local]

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

    def largest(self, *values: np.ndarray) -> np.ndarray:
        """The largest magnitude in each array, on any rank."""
        found = np.array([np.abs(array).max(initial=0) for array in values], dtype=float)
        self.comm.Allreduce(MPI.IN_PLACE, found, op=MPI.MAX)
        return found

    def anywhere(self, found: Any) -> bool:
        return bool(self.sums(np.any(found))[0])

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

    def on_facets(self, facets: Int[np.ndarray, " facets"], axis: int) -> Mask:
        nodes = fem.locate_dofs_topological(self.space, self.dim - 1, facets)
        return self._of_nodes(nodes) & (np.arange(self.count) % self.width == axis)

    def by_cell(self, values: Vector) -> ByCell:
        """In an order that does not depend on how the mesh was dealt out."""
        return self.as_function(values).x.array.reshape(-1, self.width)[self._cell_nodes]

    def from_cells(self, values: ByCell) -> Vector:
        # A node's owner always has a cell at that node.
        self._sum.array.reshape(-1, self.width)[self._cell_nodes] = values
        return self._sum.array[: self.count].copy()

    def rigid_motions(self) -> list[Vector]:
        """For a displacement: a shift along each axis, and a turn in each plane."""
        x = self.x - self.sums(self.x.sum(axis=0))[0] * self.width / self.global_count
        x /= self.largest(x)[0]
        motions = [np.broadcast_to(shift, x.shape).ravel() for shift in np.eye(self.dim)]
        for i, j in combinations(range(self.dim), 2):
            turn = np.zeros_like(x)
            turn[:, i], turn[:, j] = -x[:, j], x[:, i]
            motions.append(turn.ravel())
        return motions

    def is_free_to_move(self, held: Mask, hypothesis: str) -> bool:
        """Whether some rigid motion of the whole body moves none of these unknowns."""
        motions = np.array(self.rigid_motions())
        at_held = (motions[1:2] if hypothesis == "axisymmetric" else motions)[:, held]
        return bool(np.linalg.eigvalsh(self.sums(at_held @ at_held.T)[0])[0] < 1e-12)
