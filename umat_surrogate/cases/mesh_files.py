"""A user's mesh file as a checked DOLFINx mesh, with its named groups."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import basix.ufl
import numpy as np
import ufl
from dolfinx import cpp, mesh
from jaxtyping import Float, Int

from umat_surrogate.cases.memory import check_memory
from umat_surrogate.cases.mesh_checks import Cells, check_cells, check_surface
from umat_surrogate.cases.mesh_formats import Block, MeshFile, read_mesh_file
from umat_surrogate.cases.partition import partitioner
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together

# meshio's name: the cell, and the degree of its geometry.
_CELLS = {
    "triangle": ("triangle", 1), "triangle6": ("triangle", 2),
    "quad": ("quadrilateral", 1), "quad8": ("quadrilateral", 2), "quad9": ("quadrilateral", 2),
    "tetra": ("tetrahedron", 1), "tetra10": ("tetrahedron", 2), "hexahedron": ("hexahedron", 1),
    "hexahedron20": ("hexahedron", 2), "hexahedron27": ("hexahedron", 2),
}  # fmt: skip
Entities = Int[np.ndarray, " entities"]


class Groups(NamedTuple):
    regions: dict[str, Entities]
    boundaries: dict[str, Entities]
    # A point of each boundary that is not wholly made of the cells' sides.
    strays: dict[str, Float[np.ndarray, " dim"]]
    bodies: Int[np.ndarray, " cells"]  # cells that are joined through their sides share a number


def _with_middle_nodes(cells: Cells) -> Cells:
    """8 or 20 nodes become the 9 or 27 that give the same shape, which DOLFINx needs."""
    topology = basix.topology(cells.shape)
    first_edge, given, x, nodes = len(topology[0]), cells.nodes, [cells.x], [cells.nodes]
    for dim, entities in list(enumerate(topology))[2:]:
        corners = given[:, entities]
        edges = [[k for k, e in enumerate(topology[1]) if set(e) <= set(c)] for c in entities]
        _, first, numbers = np.unique(cells.keys(corners), return_index=True, return_inverse=True)
        middles = given[:, first_edge + np.array(edges)].reshape(numbers.size, -1)[first]
        corners = corners.reshape(numbers.size, -1)[first]
        nodes.append(sum(map(len, x)) + numbers.reshape(len(given), -1))
        # The serendipity functions, at the middle of a face or of a brick.
        x.append(cells.x[middles].sum(axis=1) / 2 ** (dim - 1) - cells.x[corners].sum(axis=1) / 4)
    return cells._replace(x=np.concatenate(x), nodes=np.hstack(nodes))


def _cells(found: MeshFile, path: Path, dim: int) -> Cells:
    kinds = {block.kind for block in found.blocks if block.dim == dim}
    if not kinds or found.dim > dim:
        hint = " Gmsh saves only the cells that are in physical groups." * (
            found.dim <= dim and path.suffix.lower() == ".msh"
        )
        raise InputError(f"mesh.file: the hypothesis needs a mesh in {dim} dimensions.{hint}")
    if len(kinds) > 1 or not kinds <= _CELLS.keys():
        hint = " In Gmsh, `Mesh.SubdivisionAlgorithm = 1;` leaves only quadrilaterals."
        raise InputError(
            f"mesh.file: {path} has the cells {', '.join(sorted(kinds))}. It must have just one "
            f"of: {', '.join(_CELLS)}.{hint * (dim == 2 and len(kinds) > 1)}"
        )
    name, degree = _CELLS[kinds.pop()]
    nodes = np.concatenate([b.elements for b in found.blocks if b.dim == dim], dtype=np.int64)
    for elements in (block.elements for block in found.blocks if block.elements.size):
        if elements.min() < 0 or elements.max() >= len(found.nodes):
            raise InputError(f"mesh.file: the cells of {path} name nodes that it does not have.")
    used = found.nodes[np.flatnonzero(np.bincount(nodes.ravel()))]
    if not np.isfinite(used).all() or used.shape[1] < dim:
        raise InputError(f"mesh.file: a node of {path} lacks a coordinate.")
    if np.ptp(used[:, dim:], axis=0).max(initial=0) > 1e-9 * np.ptp(used, axis=0).max():
        raise InputError("mesh.file: a 2D mesh must lie in the x–y plane, with y upwards.")

    count = basix.ufl.element("Lagrange", name, degree).dim
    reorder = cpp.io.perm_gmsh if found.node_order == "gmsh" else cpp.io.perm_vtk
    nodes = nodes[:, reorder(mesh.to_type(name), count)[: nodes.shape[1]]]
    cells = Cells(basix.CellType[name], degree, found.nodes[:, :dim].astype(float), nodes)
    # Some formats repeat a cell for each group that it is in.
    first = np.unique(cells.keys(nodes[:, : len(basix.geometry(cells.shape))]), return_index=True)[
        1
    ]
    cells = cells._replace(nodes=nodes[np.sort(first)])
    return cells if nodes.shape[1] == count else _with_middle_nodes(cells)


def _members(
    cells: Cells, entities: Int[np.ndarray, "*entities corners"], blocks: list[Block]
) -> tuple[dict[str, Entities], dict[str, np.ndarray]]:
    """Which of `entities` are in each group; and a point of each group with other members."""
    parts = defaultdict(list)
    for block in blocks:
        for name in block.names:
            parts[name].append(block.elements[:, : entities.shape[-1]])
    members: dict[str, Entities] = {}
    strays: dict[str, np.ndarray] = {}
    if not parts:
        return members, strays
    keys = cells.keys(entities).ravel()
    order = np.argsort(keys)
    keys = keys[order]
    for name, elements in parts.items():
        if any(part.shape[1] < entities.shape[-1] for part in elements):
            strays[name] = cells.x[elements[0][0]].mean(axis=0)
            continue
        corners = np.concatenate(elements)
        wanted = cells.keys(corners)
        # An inner facet is there twice: once for each of its cells.
        first, after = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
        if (first == after).any():
            strays[name] = cells.x[corners[(first == after).argmax()]].mean(axis=0)
        else:
            members[name] = np.unique(order[np.r_[first, after - 1]])
    return members, strays


def _on_this_rank(grid: Any, groups: Groups) -> Groups:
    """From the file's numbers of cells, and of their sides, to this rank's."""
    topology, dim = grid.topology, grid.topology.dim
    topology.create_connectivity(dim - 1, dim)
    topology.create_connectivity(dim, dim - 1)
    numbers = topology.original_cell_index
    local = np.full(len(groups.bodies), -1)
    local[numbers] = np.arange(len(numbers))
    sides = len(basix.topology(grid.basix_cell())[-2])
    facets = topology.connectivity(dim, dim - 1).array.reshape(-1, sides)
    boundaries = {}
    for name, members in groups.boundaries.items():
        cell, side = local[members // sides], members % sides
        boundaries[name] = np.unique(facets[cell[cell >= 0], side[cell >= 0]])
    regions = {name: local[cells][local[cells] >= 0] for name, cells in groups.regions.items()}
    return Groups(regions, boundaries, groups.strays, groups.bodies[numbers])


def read_mesh(path: Path, dim: int, comm: Any) -> tuple[Any, Groups]:
    """Rank 0 reads the file and checks its cells, and then deals them out."""
    summary = shared = None
    with failing_together(comm):
        if comm.rank == 0:
            found = read_mesh_file(path, dim)
            cells = _cells(found, path, dim)
            summary = len(cells.nodes), cells.shape.name, cells.degree, cells.nodes.shape[1]
    count, name, degree, nodes_per_cell = comm.bcast(summary)
    check_memory(count, name, comm)
    x, nodes = np.zeros((0, dim)), np.zeros((0, nodes_per_cell), dtype=np.int64)
    with failing_together(comm):
        if comm.rank == 0:
            x, nodes = cells.x, cells.nodes
            surface, bodies = check_cells(cells)
            corners = nodes[:, : len(basix.geometry(cells.shape))]
            regions, _ = _members(cells, corners, [b for b in found.blocks if b.dim == dim])
            sides = [block for block in found.blocks if block.dim == dim - 1]
            boundaries, strays = _members(cells, nodes[:, cells.facet_corners], sides)
            shared = surface, Groups(regions, boundaries, strays, bodies)
    surface, groups = comm.bcast(shared)
    element = ufl.Mesh(basix.ufl.element("Lagrange", name, degree, shape=(dim,)))
    grid = mesh.create_mesh(comm, nodes, element, x, partitioner(count, comm))
    check_surface(grid, surface)
    return grid, _on_this_rank(grid, groups)
