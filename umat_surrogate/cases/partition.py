"""Dealing a mesh's cells out to the ranks."""

from typing import Any

import numpy as np
from dolfinx import graph, mesh

FEWEST_PER_RANK = 8  # ParMETIS fails on a rank whose cells have no neighbours
# Soil that flows costs several times more than soil at rest, and lies in one place. In a small mesh
# it pays to share that place out, at the price of longer borders.
LARGEST_INTERLEAVED = 4000
RUNS_PER_RANK = 8


def _in_turns(comm: Any, ranks: int, neighbours: Any, _ghosting: bool) -> Any:
    """Runs of cells, in their own order, to each rank in turn. Some ranks may get none."""
    count = neighbours.num_nodes
    owners = np.arange(count, dtype=np.int32) // max(count // (RUNS_PER_RANK * ranks), 1) % ranks
    return graph.adjacencylist(owners[:, None])._cpp_object


def partitioner(cells: float, comm: Any) -> Any:
    """None, which is DOLFINx's own, unless the mesh is small."""
    if comm.size == 1 or cells >= max(FEWEST_PER_RANK * comm.size, LARGEST_INTERLEAVED):
        return None
    return mesh.create_cell_partitioner(_in_turns, mesh.GhostMode.none, 2)
