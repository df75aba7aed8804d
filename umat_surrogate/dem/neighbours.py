"""Which grains may touch.

A wide list of neighbours is rebuilt rarely, and holds what the contacts remember. Before each
short block of steps, the few pairs that could touch within it are packed into the kernel's tiles.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.dem.kernel import (
    BRANCH,
    CURVATURE,
    DEEPEST,
    MOMENT,
    PER_RADIUS,
    RADIUS,
    REACH,
    ROW,
    SHEAR_FORCE,
    TILE,
    Roughness,
    TilePairs,
    Tiles,
    asperity_contact,
    jit,
)

Positions = Float[np.ndarray, "grains 3"]
Radii = Float[np.ndarray, " grains"]
Box = Float[np.ndarray, "3 3"]  # its rows are the cell's edges
# The fields of a tile that a contact keeps between blocks. Smooth spheres use the first three.
REMEMBERED = (*range(SHEAR_FORCE, REACH, TILE), *range(MOMENT, DEEPEST, TILE), DEEPEST)


class Neighbours(NamedTuple):
    pairs: Int[np.ndarray, "pairs 2"]
    images: Float[np.ndarray, "pairs 3"]  # the second grain's periodic image, in edges
    history: Float[np.ndarray, "pairs 7"]  # the shear force, the moment and the deepest overlap


class Block(NamedTuple):
    """The pairs that may touch in the next block, and the contacts as it starts."""

    tiles: Tiles
    pairs: TilePairs
    sources: Int[np.ndarray, " near"]  # each packed pair's place among the neighbours
    grain_stiffness: Float[np.ndarray, " grains"]  # Σ contact radius
    cell_stiffness: float  # Σ contact radius × branch length²


@jit
def _search(
    fractions: Positions, radii: Radii, box: Box, bins: Int[np.ndarray, "3"], skin: float
) -> tuple[Int[np.ndarray, "pairs 2"], Float[np.ndarray, "pairs 3"]]:
    home = np.minimum((fractions * bins).astype(np.int64), bins - 1)
    keys = (home[:, 0] * bins[1] + home[:, 1]) * bins[2] + home[:, 2]
    order = np.argsort(keys, kind="mergesort")
    starts = np.searchsorted(keys[order], np.arange(bins.prod() + 1))
    positions = fractions @ box
    pairs, images = [(0, 0)][:0], [(0, 0, 0)][:0]
    for i in range(len(radii)):
        for offset in range(27):
            a, x = divmod(home[i, 0] + offset // 9 - 1, bins[0])
            b, y = divmod(home[i, 1] + offset // 3 % 3 - 1, bins[1])
            c, z = divmod(home[i, 2] + offset % 3 - 1, bins[2])
            key = (x * bins[1] + y) * bins[2] + z
            ox = a * box[0, 0] + b * box[1, 0] + c * box[2, 0] - positions[i, 0]
            oy = a * box[0, 1] + b * box[1, 1] + c * box[2, 1] - positions[i, 1]
            oz = a * box[0, 2] + b * box[1, 2] + c * box[2, 2] - positions[i, 2]
            for slot in range(starts[key + 1] - 1, starts[key] - 1, -1):
                j = order[slot]
                if j <= i:
                    break
                dx, dy, dz = positions[j, 0] + ox, positions[j, 1] + oy, positions[j, 2] + oz
                if dx * dx + dy * dy + dz * dz < (radii[i] + radii[j] + skin) ** 2:
                    pairs.append((i, j))
                    images.append((a, b, c))
    return np.array(pairs).reshape(-1, 2), np.array(images).reshape(-1, 3).astype(np.float64)


def find_neighbours(
    fractions: Positions, radii: Radii, box: Box, skin: float, old: Neighbours | None
) -> Neighbours:
    """The pairs with a gap under `skin`, with their histories from `old`."""
    widths = 1 / np.linalg.norm(np.linalg.inv(box), axis=0)
    bins = (widths / (2 * radii.max() + skin)).astype(int)
    if bins.min() < 2:
        raise ConvergenceError("The cell is under two grains wide. Use more grains or less strain.")
    pairs, images = _search(fractions, radii, box, bins, skin)
    history = np.zeros((len(pairs), len(REMEMBERED)))
    if old is not None:
        loaded = old.history.any(axis=1)
        key = np.array([len(radii), 1])
        _, new_rows, old_rows = np.intersect1d(
            pairs @ key, old.pairs[loaded] @ key, assume_unique=True, return_indices=True
        )
        history[new_rows] = old.history[loaded][old_rows]
    return Neighbours(pairs, images, history)


@jit
def pack_block(
    neighbours: Neighbours,
    fractions: Positions,
    radii: Radii,
    box: Box,
    margin: float,
    rough: Roughness | None = None,
) -> Block:
    pairs, images, history = neighbours
    tiles = np.empty((len(pairs) // TILE + 1, ROW))
    tile_pairs = np.zeros((len(tiles), 2, TILE), np.uint32)
    sources = np.empty(len(pairs), np.int64)
    grain_stiffness, cell_stiffness = np.zeros(len(radii)), 0.0
    positions, shifts = fractions @ box, images @ box
    near = 0
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        bx = positions[j, 0] - positions[i, 0] + shifts[pair, 0]
        by = positions[j, 1] - positions[i, 1] + shifts[pair, 1]
        bz = positions[j, 2] - positions[i, 2] + shifts[pair, 2]
        reach, squared = radii[i] + radii[j], bx * bx + by * by + bz * bz
        if squared >= (reach + margin) ** 2:
            continue
        t, k = near // TILE, near % TILE
        curvature = radii[i] * radii[j] / reach
        for axis, length in enumerate((bx, by, bz)):
            tiles[t, BRANCH + axis * TILE + k] = length
            tiles[t, SHEAR_FORCE + axis * TILE + k] = history[pair, axis]
        tiles[t, REACH + k], tiles[t, CURVATURE + k] = reach, curvature
        tile_pairs[t, 0, k], tile_pairs[t, 1, k], sources[near] = i, j, pair
        near += 1
        overlap = max(reach - np.sqrt(squared), 0.0)
        if rough is None:
            contact_radius = np.sqrt(curvature * overlap)
        else:
            for column in range(3, len(REMEMBERED)):
                tiles[t, REMEMBERED[column] + k] = history[pair, column]
            elastic = max(overlap - rough.yielding * max(history[pair, -1], overlap), 0.0)
            _, contact_radius = asperity_contact(elastic, curvature, rough.asperity_height)
            tiles[t, RADIUS + k] = contact_radius
            tiles[t, PER_RADIUS + k], tiles[t, PER_RADIUS + TILE + k] = 1 / radii[i], 1 / radii[j]
        grain_stiffness[i] += contact_radius
        grain_stiffness[j] += contact_radius
        cell_stiffness += contact_radius * squared
    # The last tile is filled with pairs that have no reach, and so never touch.
    last = near // TILE
    for k in range(near % TILE, TILE):
        tiles[last, k::TILE] = 0.0
        tiles[last, BRANCH + k] = 1.0
    used = last + 1
    return Block(tiles[:used], tile_pairs[:used], sources[:near], grain_stiffness, cell_stiffness)


@jit
def keep_history(block: Block, neighbours: Neighbours, rough: Roughness | None) -> None:
    for near, pair in enumerate(block.sources):
        for column in range(3 if rough is None else len(REMEMBERED)):
            field = REMEMBERED[column] + near % TILE
            neighbours.history[pair, column] = block.tiles[near // TILE, field]


def contact_normals(block: Block, rough: Roughness | None) -> Float[np.ndarray, "contacts 3"]:
    """Of the pairs that carry a force."""
    branches = block.tiles[:, BRANCH : BRANCH + 3 * TILE].reshape(-1, 3, TILE).transpose(0, 2, 1)
    lengths = np.linalg.norm(branches, axis=2)
    touching = lengths < block.tiles[:, REACH : REACH + TILE]
    if rough is not None:
        touching &= block.tiles[:, RADIUS : RADIUS + TILE] > 0
    return branches[touching] / lengths[touching, None]
