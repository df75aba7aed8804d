"""Refusing a mesh that would be solved, but as another body than the one that the user drew."""

from typing import Any, NamedTuple

import basix
import numpy as np
from dolfinx import geometry
from jaxtyping import Bool, Float, Int, UInt64
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from umat_surrogate.core.errors import InputError

CHUNK = 20_000  # cells at a time, to keep the work in the processor's cache
FLAT = 1e-6  # a cell's volume, as a share of a box's with the same edges
TOUCHING = 1e-4  # a gap under this share of a facet's width is none
Points = Float[np.ndarray, "points dim"]
_GLUE = "In Gmsh, join the parts with `Coherence;` or `BooleanFragments`."


class Cells(NamedTuple):
    """A whole mesh, on one rank."""

    shape: basix.CellType
    degree: int
    x: Points
    nodes: Int[np.ndarray, "cells nodes_per_cell"]  # in Basix's order, so with the corners first

    @property
    def facet_corners(self) -> Int[np.ndarray, "facets_per_cell corners"]:
        return np.array(basix.topology(self.shape)[-2])

    def keys(
        self, corners: Int[np.ndarray, "*entities corners"]
    ) -> UInt64[np.ndarray, "*entities"]:
        """Equal for entities with the same corners, in any order: a sum of random numbers."""
        numbers = np.random.default_rng(0).integers(2**64, size=len(self.x), dtype=np.uint64)
        return sum(numbers[corners[..., k]] for k in range(corners.shape[-1]))


class Surface(NamedTuple):
    """The facets that have a cell on one side only."""

    corners: Float[np.ndarray, "facets corners dim"]
    normals: Float[np.ndarray, "facets dim"]  # outward, and as long as the facet is large
    cells: Int[np.ndarray, " facets"]


def place(x: Float[np.ndarray, " dim"]) -> str:
    return f"({', '.join(f'{round(value, 9) + 0:.9g}' for value in np.round(x, 6).tolist())})"


def _lagrange(shape: basix.CellType, degree: int) -> Any:
    family, variant = basix.ElementFamily.P, basix.LagrangeVariant.equispaced
    return basix.create_element(family, shape, degree, variant)


def facet_normals(corners: Float[np.ndarray, "*facets corners dim"]) -> np.ndarray:
    """As long as the facet is large. Which way it points follows from the order of the corners."""
    a, b, *others = np.moveaxis(corners, -2, 0)
    if not others:
        return (b - a)[..., ::-1] * [1, -1]
    return (
        np.cross(others[-1] - a, others[0] - b) / 2
        if others[1:]
        else np.cross(b - a, others[0] - a) / 2
    )


def _determinants(j: Float[np.ndarray, "dim dim *rest"]) -> np.ndarray:
    if len(j) == 2:
        return j[0, 0] * j[1, 1] - j[0, 1] * j[1, 0]
    return (j[0] * np.cross(j[1], j[2], axis=0)).sum(axis=0)


def _handedness(cells: Cells) -> Float[np.ndarray, " cells"]:
    """1 or −1 for each cell, whose Jacobian must have that one sign all over it."""
    is_affine = cells.degree == 1 and len(basix.geometry(cells.shape)) == cells.x.shape[1] + 1
    points = _lagrange(cells.shape, 2).points[: 1 if is_affine else None]
    slopes = _lagrange(cells.shape, cells.degree).tabulate(1, points)[1:, ..., 0]
    signs, flat, tangled = [], [], []
    for start in range(0, len(cells.nodes), CHUNK):
        x = cells.x[cells.nodes[start : start + CHUNK]].T
        jacobians = slopes[:, None] @ (x - x[:, :1])  # along ξ, coordinate, point, cell
        volumes, edges = _determinants(jacobians), np.linalg.norm(jacobians, axis=1).mean(axis=1)
        small = FLAT * edges.prod(axis=0) + 1e-14 * edges.max(axis=0) ** len(edges)
        signs.append(np.sign(volumes.sum(axis=0)))
        tangled.append((volumes.min(axis=0) < -small) & (volumes.max(axis=0) > small))
        flat.append(np.abs(volumes).max(axis=0) <= small)
    corners = np.sort(cells.nodes[:, : len(basix.geometry(cells.shape))])
    advice = " In Gmsh, try `Mesh.HighOrderOptimize = 1;` or smaller cells." * (cells.degree > 1)
    _refuse(cells, np.concatenate(tangled), f"is tangled: it folds over itself.{advice}")
    _refuse(cells, np.concatenate(flat), "is flat.")
    _refuse(cells, (np.diff(corners) == 0).any(axis=1), "is flat: two corners are one node.")
    return np.concatenate(signs)


def _refuse(cells: Cells, faulty: Bool[np.ndarray, " cells"], fault: str) -> None:
    if faulty.any():
        centre, others = cells.x[cells.nodes[faulty.argmax()]].mean(axis=0), faulty.sum() - 1
        more = f" There are {others:,} more like it." if others else ""
        raise InputError(f"mesh.file: the cell at {place(centre)} {fault}{more}")


def check_cells(cells: Cells) -> tuple[Surface, Int[np.ndarray, " cells"]]:
    """Each cell, and each pair of neighbours. Also gives the separate body that each cell is in."""
    handedness, local = _handedness(cells), cells.facet_corners
    reference = basix.geometry(cells.shape)
    from_centre = reference[local].mean(axis=1) - reference.mean(axis=0)
    outward = np.sign((facet_normals(reference[local]) * from_centre).sum(axis=1))

    def corners_and_normals(facets: Int[np.ndarray, " facets"]) -> tuple[np.ndarray, np.ndarray]:
        cell, side = np.divmod(facets, len(local))
        corners = cells.x[cells.nodes[cell[:, None], local[side]]]
        return corners, facet_normals(corners) * (handedness[cell] * outward[side])[:, None]

    keys = cells.keys(cells.nodes[:, local]).ravel()
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    pairs = np.array([order[same], order[same + 1]])
    # Two neighbours lie on opposite sides of their facet, and there is no room for a third.
    overlapping = np.zeros(len(cells.nodes), dtype=bool)
    overlapping[order[same[:-1][np.diff(same) == 1]] // len(local)] = True
    for start in range(0, len(same), CHUNK):
        pair = pairs[:, start : start + CHUNK]
        first, second = (corners_and_normals(facets)[1] for facets in pair)
        overlapping[pair[:, (first * second).sum(axis=1) > 0] // len(local)] = True
    _refuse(cells, overlapping, "overlaps its neighbour, so the mesh is tangled there.")

    is_outer = np.ones(len(keys), dtype=bool)
    is_outer[pairs] = False
    outer, count = np.flatnonzero(is_outer), len(cells.nodes)
    links = coo_array((np.ones(len(same), np.int8), pairs // len(local)), shape=(count, count))
    bodies = connected_components(links, directed=False)[1]
    return Surface(*corners_and_normals(outer), outer // len(local)), bodies


def _holds(shape: basix.CellType, corners: Float[np.ndarray, "n corners dim"], x: Points) -> Any:
    """Whether each straight-sided cell holds its point, by Newton's method on its mapping."""
    element, reference = _lagrange(shape, 1), basix.geometry(shape)
    is_simplex = len(reference) == x.shape[1] + 1
    corners, xi = corners - x[:, None], np.tile(reference.mean(axis=0), (len(x), 1))
    for _ in range(1 if is_simplex else 6):
        mapped = np.einsum("dnc,ncx->nxd", element.tabulate(1, xi)[..., 0], corners)
        miss, jacobians = mapped[..., :1], mapped[..., 1:]
        jacobians[np.linalg.det(jacobians) == 0] = np.eye(x.shape[1])
        step = np.linalg.solve(jacobians, miss)[..., 0]
        xi = (xi - step).clip(-0.2, 1.2)
    furthest = xi.sum(axis=1) if is_simplex else xi.max(axis=1)
    has_converged = is_simplex | (np.abs(step).max(axis=1) < 1e-6)
    return (xi.min(axis=1) > -1e-9) & (furthest < 1 + 1e-9) & has_converged


def _covered(grid: Any, tree: Any, x: Points, own: Int[np.ndarray, " points"]) -> np.ndarray:
    """Which points lie in a cell of this rank, other than their `own`."""
    covered, shape = np.zeros(len(x), dtype=bool), grid.basix_cell()
    corners = grid.geometry.dofmaps[0][:, : len(basix.geometry(shape))]
    for start in range(0, len(x), CHUNK):
        padded = np.pad(x[start : start + CHUNK], ((0, 0), (0, 3 - x.shape[1])))
        near = geometry.compute_collisions_points(tree, padded)
        points = start + np.repeat(np.arange(len(padded)), np.diff(near.offsets))
        others = grid.topology.original_cell_index[near.array] != own[points]
        points, cells = points[others], near.array[others]
        if len(points):
            inside = _holds(shape, grid.geometry.x[corners[cells], : x.shape[1]], x[points])
            covered[points[inside]] = True
    return covered


def check_surface(grid: Any, surface: Surface) -> None:
    """Just outside the surface there must be no cell. Call it on every rank."""
    comm, (corners, normals, cells) = grid.comm, surface
    centres, count = corners.mean(axis=1, keepdims=True), corners.shape[1] + 1
    probes = np.concatenate([centres, 0.9 * corners + 0.1 * centres], axis=1)
    if corners.shape[1] == 4:  # a warped face is not on the lines from its centre to its corners
        weights = np.array([[0.95, 0.05], [0.05, 0.95]])
        probes[:, 1:] = np.kron(weights, weights) @ corners
    areas = np.linalg.norm(normals, axis=1, keepdims=True)
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)[:, None]
    widths = areas / longest ** (normals.shape[1] - 2)
    steps = (TOUCHING * widths * normals / areas)[:, None]
    has_cells = grid.topology.index_map(grid.topology.dim).size_local > 0
    tree = geometry.bb_tree(grid, grid.topology.dim, padding=0.0) if has_cells else None

    def covered(facets: Int[np.ndarray, " facets"], side: int) -> Int[np.ndarray, " covered"]:
        x = (probes + side * steps)[facets].reshape(-1, normals.shape[1])
        found = np.flatnonzero(
            _covered(grid, tree, x, np.repeat(cells[facets], count)) if tree else []
        )
        return facets[np.unique(np.concatenate(comm.allgather(found)) // count)]

    if not len(faulty := covered(np.arange(len(cells)), 1)):
        return
    inside = covered(faulty, -1)
    points = corners[inside if len(inside) else faulty].reshape(-1, normals.shape[1])
    where = f"between {place(points.min(axis=0))} and {place(points.max(axis=0))}"
    where += f", as at {place(centres[(inside if len(inside) else faulty)[0], 0])}"
    fault = "overlap, and share no nodes," if len(inside) else "touch but share no nodes"
    raise InputError(f"mesh.file: parts of the mesh {fault} {where}. {_GLUE}")
