"""Refusing a mesh that cannot fit in memory, before any time is spent on it."""

import os
import resource
from contextlib import suppress
from pathlib import Path
from typing import Any

from mpi4py import MPI

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together

# Under what an elastic solve takes, so that no case that would fit is refused.
BYTES_PER_CELL = {"triangle": 7e3, "quadrilateral": 11e3, "tetrahedron": 12e3, "hexahedron": 35e3}


def _available(ranks_here: int) -> float:
    """Bytes for one rank: its share of the machine or of the container, or its own limit."""
    shared = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        shared = min(shared, int(Path("/sys/fs/cgroup/memory.max").read_text("ascii")))
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min([shared / ranks_here, *(x for x in limits if x != resource.RLIM_INFINITY)])


def check_memory(cells: float, cell_name: str, comm: Any) -> None:
    """`cells` is the number in the whole mesh. Call it on every rank."""
    here = comm.Split_type(MPI.COMM_TYPE_SHARED)
    needed, available = cells * BYTES_PER_CELL[cell_name], comm.size * _available(here.size)
    here.Free()
    with failing_together(comm):
        if needed > available:
            raise InputError(
                f"mesh: its {cells:,.0f} cells would need at least {needed / 1e9:,.1f} GB of "
                f"memory, and this job has {available / 1e9:,.1f} GB. Use fewer cells, or more "
                "machines."
            )
