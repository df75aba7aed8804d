"""Dealing a mesh's cells out to the ranks."""

from typing import Any

import numpy as np
from dolfinx import graph, mesh

FEWEST_PER_RANK = 8  # ParMETIS fails on a rank whose cells have no neighbours


def _in_blocks(comm: Any, ranks: int, neighbours: Any, _ghosting: bool) -> Any:
    """Each rank's cells, in their own order, in equal runs. Some ranks may get none."""
    count = neighbours.num_nodes
    owners = np.arange(count, dtype=np.int32) * ranks // max(count, 1)
    return graph.adjacencylist(owners[:, None])._cpp_object


def partitioner(cells: float, comm: Any) -> Any:
    """None, which is DOLFINx's own, unless the mesh is too small for that."""
    if comm.size == 1 or cells >= FEWEST_PER_RANK * comm.size:
        return None
    return mesh.create_cell_partitioner(_in_blocks, mesh.GhostMode.none, 2)
