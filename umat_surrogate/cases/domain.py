"""A case's mesh, with its named regions and boundaries."""

from itertools import pairwise
from typing import Any

import numpy as np
from dolfinx import mesh
from jaxtyping import Bool, Float, Int
from mpi4py import MPI

from umat_surrogate.cases import support_checks
from umat_surrogate.cases.memory import check_memory
from umat_surrogate.cases.mesh_settings import AXES, Box, Mesh
from umat_surrogate.cases.partition import partitioner
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.errors import InputError

MAX_GRID_CELLS = 200_000_000
Coordinates = Float[np.ndarray, "dim points"]


def grid_lines(stations: list[tuple[float, float]], refinement: float) -> Float[np.ndarray, " n"]:
    """Lines through each (position, cell size), with sizes in geometric steps between them."""
    lines = [stations[0][0]]
    for (start, first), (end, last) in pairwise(stations):
        mean_size = first if first == last else (last - first) / np.log(last / first)
        count = max(round((end - start) / mean_size * refinement), 1)
        if count > 1_000_000:
            raise InputError(f"mesh: the cells between {start} and {end} are too many to hold.")
        sizes = (last / first) ** ((np.arange(count) + 0.5) / count)
        lines += [*(start + (end - start) * np.cumsum(sizes)[:-1] / sizes.sum()), end]
    return np.array(lines)


def _grid(settings: Mesh, comm: Any) -> Any:
    lines = [grid_lines(s, settings.refinement) for s in (settings.x, settings.y, settings.z) if s]
    counts = [len(along) - 1 for along in lines]
    if np.prod(counts, dtype=float) > MAX_GRID_CELLS:
        raise InputError(f"mesh: a grid of {counts} is over the limit of {MAX_GRID_CELLS:,} cells.")
    create = mesh.create_box if settings.z else mesh.create_rectangle
    cell = mesh.to_type(settings.cell or ("hexahedron" if settings.z else "triangle"))
    per_box = {"triangle": 2, "tetrahedron": 6}.get(cell.name, 1)
    total = per_box * np.prod(counts, dtype=float)
    check_memory(total, cell.name, comm)
    corners = np.array([np.zeros(len(lines)), counts], dtype=float)
    dealer = partitioner(total, comm)
    grid = create(comm, corners, counts, cell, ghost_mode=mesh.GhostMode.none, partitioner=dealer)
    for axis, along in enumerate(lines):
        grid.geometry.x[:, axis] = along[np.rint(grid.geometry.x[:, axis]).astype(int)]
    return grid


class Domain:
    def __init__(self, case: Case, comm: Any) -> None:
        self.comm, self.dim = comm, case.dim
        self.up = AXES.index(case.mesh.up) if case.mesh.up else case.dim - 1
        if case.dim == 2 and self.up != 1:
            raise InputError("mesh.up: in two dimensions y is upwards. Turn the mesh.")
        groups = None
        if case.mesh.file:
            from umat_surrogate.cases.mesh_files import read_mesh

            self.mesh, groups = read_mesh(case.mesh.file, case.dim, comm)
            support_checks.check_strays(case, groups.strays)
        elif bool(case.mesh.z) != (case.dim == 3):
            raise InputError(f"mesh: the hypothesis '{case.hypothesis}' needs {case.dim} axes.")
        else:
            self.mesh = _grid(case.mesh, comm)
        self.mesh.topology.create_connectivity(self.dim - 1, self.dim)
        self.cell_count = self.mesh.topology.index_map(self.dim).size_local
        self.global_cell_count = self.mesh.topology.index_map(self.dim).size_global
        # As in the file or the grid, and so the same on any number of ranks.
        self.cell_numbers = self.mesh.topology.original_cell_index[: self.cell_count]
        # Each cell's nodes, shaped (cells, nodes, dim).
        self.nodes = self.mesh.geometry.x[
            self.mesh.geometry.dofmaps[0][: self.cell_count], : self.dim
        ]
        self.low, self.high = self.bounds(np.ones(self.cell_count, dtype=bool))
        self.size = float(np.linalg.norm(self.high - self.low))
        self.tolerance = 1e-8 * self.size
        if case.hypothesis == "axisymmetric" and self.low[0] < -self.tolerance:
            raise InputError("mesh: x is the radius in axisymmetry, so it cannot be negative.")

        cells, facets = (groups.regions, groups.boundaries) if groups else ({}, {})
        self.regions: dict[str, Bool[np.ndarray, " cells"]] = {
            "all": np.ones(self.cell_count, dtype=bool),
            **{name: np.isin(np.arange(self.cell_count), found) for name, found in cells.items()},
            **{name: self._cells_in(name, box) for name, box in case.regions.items()},
        }
        sides = [("left", "right"), ("front", "back")][: self.dim - 1]
        sides.insert(self.up, ("bottom", "top"))
        self.boundaries: dict[str, Int[np.ndarray, " facets"]] = {}
        for axis, names in enumerate(sides):
            for name, place in zip(names, (self.low[axis], self.high[axis]), strict=True):
                found = self._facets_in(Box(**{AXES[axis]: place}))
                if self.anywhere(len(found)):
                    self.boundaries[name] = found
        self.boundaries |= facets
        for name, box in case.boundaries.items():
            self.boundaries[name] = self._whole_facets_in(name, box)
        if groups:
            support_checks.check_bodies(case, self, groups.bodies)
            support_checks.check_pressures(case, self)
        if not case.mesh.up:
            support_checks.check_weight(case, self)

    def anywhere(self, found: Any) -> bool:
        return bool(self.comm.allreduce(bool(np.any(found)), op=MPI.LOR))

    def bounds(self, cells: Bool[np.ndarray, " cells"]) -> tuple[np.ndarray, np.ndarray]:
        nodes = self.nodes[cells].reshape(-1, self.dim)
        reach = np.concatenate([-nodes, nodes], axis=1).max(axis=0, initial=-np.inf)
        self.comm.Allreduce(MPI.IN_PLACE, reach, op=MPI.MAX)
        return -reach[: self.dim], reach[self.dim :]

    def _inside(self, box: Box, x: Coordinates, margin: float) -> Bool[np.ndarray, " points"]:
        """With a negative margin, an extent that is one number keeps its tolerance."""
        inside = np.ones(x.shape[1:], dtype=bool)
        for axis, name in enumerate(AXES):
            if (extent := getattr(box, name)) is not None:
                if axis >= self.dim:
                    raise InputError("A box in regions or boundaries has z, but the mesh is 2D.")
                low, high = np.min(extent), np.max(extent)
                slack = margin if high > low else self.tolerance
                inside &= (x[axis] >= low - slack) & (x[axis] <= high + slack)
        return inside

    def _check_fit(
        self, key: str, box: Box, nodes: Float[np.ndarray, "entities nodes dim"]
    ) -> None:
        """A box that cuts through cells would load or dig another size than the user wrote."""
        x = nodes.transpose(2, 0, 1)
        whole = self._inside(box, x, self.tolerance).all(axis=1)
        probes = 0.999 * x + 0.001 * x.mean(axis=2, keepdims=True)
        probes = np.concatenate([probes, x.mean(axis=2, keepdims=True)], axis=2)
        if self.anywhere(self._inside(box, probes, -self.tolerance).any(axis=1) & ~whole):
            raise InputError(f"{key}: the box cuts through cells. Put mesh lines on its sides.")
        if not self.anywhere(whole):
            raise InputError(
                f"{key}: the box holds no part of the mesh that it can name. The mesh spans "
                f"{self.low.round(6).tolist()} to {self.high.round(6).tolist()}."
            )

    def _cells_in(self, name: str, box: Box) -> Bool[np.ndarray, " cells"]:
        self._check_fit(f"regions.{name}", box, self.nodes)
        return self._inside(box, self.nodes.transpose(2, 0, 1), self.tolerance).all(axis=1)

    def _facets_in(self, box: Box) -> Int[np.ndarray, " facets"]:
        return mesh.locate_entities_boundary(
            self.mesh, self.dim - 1, lambda x: self._inside(box, x, self.tolerance)
        )

    def _whole_facets_in(self, name: str, box: Box) -> Int[np.ndarray, " facets"]:
        outer = mesh.exterior_facet_indices(self.mesh.topology)
        nodes = mesh.entities_to_geometry(self.mesh, self.dim - 1, outer)
        self._check_fit(f"boundaries.{name}", box, self.mesh.geometry.x[nodes, : self.dim])
        return self._facets_in(box)
