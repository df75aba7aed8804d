"""Gmsh and XDMF meshes, with their named groups."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import basix.ufl
import meshio
import numpy as np
import ufl
from dolfinx import cpp, graph, io, mesh
from jaxtyping import Float, Int

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together

MAX_FILE_BYTES = 4 * 2**30
# meshio's name: the cell, and the degree of its geometry.
_CELLS = {
    "triangle": ("triangle", 1), "triangle6": ("triangle", 2),
    "quad": ("quadrilateral", 1), "quad9": ("quadrilateral", 2),
    "tetra": ("tetrahedron", 1), "tetra10": ("tetrahedron", 2),
    "hexahedron": ("hexahedron", 1), "hexahedron27": ("hexahedron", 2),
}  # fmt: skip
Entities = Int[np.ndarray, " entities"]


class _Contents(NamedTuple):
    kind: str
    nodes: Float[np.ndarray, "nodes dim"]
    cells: Int[np.ndarray, "cells nodes_per_cell"]
    groups: dict[tuple[int, str], Int[np.ndarray, "entities nodes_per_entity"]]  # by dim and name


def _parse(path: Path) -> meshio.Mesh:
    readers = {".msh": meshio.gmsh.read, ".xdmf": meshio.xdmf.read, ".xmf": meshio.xdmf.read}
    if path.suffix.lower() not in readers:
        raise InputError(f"mesh.file: {path} must be a Gmsh .msh file or an .xdmf file.")
    if not path.is_file():
        raise InputError(f"mesh.file: there is no file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"mesh.file: {path} is over the limit of {MAX_FILE_BYTES // 2**30} GB.")
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            return readers[path.suffix.lower()](path)
    except Exception as error:  # meshio lets through whatever a damaged file provokes
        raise InputError(f"mesh.file: {path} cannot be read as a mesh. {error}") from None


def _named_blocks(data: meshio.Mesh) -> dict[tuple[int, str], list[np.ndarray]]:
    """Gmsh's physical groups by their names, and otherwise whole-number cell data by its value."""
    names = {(int(dim), int(tag)): name for name, (tag, dim) in data.field_data.items()}
    integers = [k for k, v in data.cell_data.items() if v[0].dtype.kind in "iu" and ":" not in k]
    key = "gmsh:physical" if "gmsh:physical" in data.cell_data else next(iter(integers), None)
    groups: dict[tuple[int, str], list[np.ndarray]] = {}
    for index, block in enumerate(data.cells):
        tags = data.cell_data[key][index].ravel() if key else np.zeros(0, int)
        members = {names.get((block.dim, tag), str(tag)): tags == tag for tag in np.unique(tags)}
        # Only the sets show a cell that is in several groups.
        for name in data.field_data.keys() & data.cell_sets.keys():
            if len(data.cell_sets[name][index]):
                members[name] = data.cell_sets[name][index].astype(int)
        for name, rows in members.items():
            groups.setdefault((block.dim, name), []).append(block.data[rows])
    return groups


def _contents(path: Path, dim: int) -> _Contents:
    data = _parse(path)
    kinds = {block.type for block in data.cells if block.dim >= dim}
    if not kinds or any(block.dim > dim for block in data.cells):
        raise InputError(f"mesh.file: the hypothesis needs a mesh in {dim} dimensions.")
    if len(kinds) > 1 or not kinds <= _CELLS.keys():
        raise InputError(
            f"mesh.file: {path} has the cells {', '.join(sorted(kinds))}. It must have just one "
            f"of: {', '.join(_CELLS)}."
        )
    if np.ptp(data.points[:, dim:], axis=0).max(initial=0) > 1e-9 * np.ptp(data.points):
        raise InputError("mesh.file: a 2D mesh must lie in the x–y plane, with y upwards.")
    cells = np.concatenate([block.data for block in data.cells if block.dim == dim])
    # Gmsh's format 2 repeats a cell for each group that it is in.
    cells = cells[np.sort(np.unique(np.sort(cells), axis=0, return_index=True)[1])]
    groups = {key: np.concatenate(v) for key, v in _named_blocks(data).items() if key[0] >= dim - 1}
    return _Contents(kinds.pop(), data.points[:, :dim], cells, groups)


def read_mesh(
    path: Path, dim: int, comm: Any
) -> tuple[Any, dict[str, Entities], dict[str, Entities]]:
    """The mesh, its named cells and its named facets. Rank 0 reads, and deals the cells out."""
    with failing_together(comm):
        found = _contents(path, dim) if comm.rank == 0 else None
    empty = found and _Contents(
        found.kind, found.nodes[:0], found.cells[:0], {k: v[:0] for k, v in found.groups.items()}
    )
    empty = comm.bcast(empty)
    kind, nodes, cells, groups = found or empty
    name, degree = _CELLS[kind]
    cell_type = mesh.to_type(name)

    def in_dolfinx_order(entities: np.ndarray, entity_dim: int) -> np.ndarray:
        shape = cpp.mesh.cell_entity_type(cell_type, entity_dim, 0)
        order = cpp.io.perm_vtk(shape, entities.shape[1])
        return np.ascontiguousarray(entities[:, order], dtype=np.int64)

    element = basix.ufl.element("Lagrange", name, degree, shape=(dim,))
    grid = mesh.create_mesh(
        comm, in_dolfinx_order(cells, dim), ufl.Mesh(element), nodes.astype(float)
    )
    grid.topology.create_connectivity(dim - 1, dim)
    named: dict[int, dict[str, Entities]] = {dim: {}, dim - 1: {}}
    for (entity_dim, label), entities in groups.items():
        ones = np.ones(len(entities), dtype=np.int32)
        local, values = io.distribute_entity_data(
            grid, entity_dim, in_dolfinx_order(entities, entity_dim), ones
        )
        adjacency = graph.adjacencylist(local)
        named[entity_dim][label] = mesh.meshtags_from_entities(
            grid, entity_dim, adjacency, values
        ).indices
    return grid, named[dim], named[dim - 1]
