"""Displacement elements that do not lock when soil flows at a set rate of dilation."""

from typing import Any

import basix
import basix.ufl
import numpy as np
from dolfinx import fem


def _nodal_serendipity(cell: basix.CellType) -> Any:
    """The 8-node quadrilateral or 20-node brick. Basix's own has edge moments, not nodes."""
    span = basix.create_element(
        basix.ElementFamily.serendipity,
        cell,
        2,
        basix.LagrangeVariant.legendre,
        basix.DPCVariant.legendre,
    )
    corners, topology = basix.geometry(cell), basix.topology(cell)
    nodes = [
        [corners[entity].mean(axis=0)[None][: int(dim < 2)] for entity in entities]
        for dim, entities in enumerate(topology)
    ]
    weights = [[np.ones((len(x), 1, len(x), 1)) for x in entities] for entities in nodes]
    return basix.ufl.custom_element(
        cell, (), span.wcoeffs, nodes, weights, 0,
        basix.MapType.identity, basix.SobolevSpace.H1, False, 1, 2,
    )  # fmt: skip


def displacement_space(mesh: Any) -> tuple[Any, int]:
    """A quadratic space and its quadrature degree: full on simplices, and reduced on the rest."""
    shape = (mesh.geometry.dim,)
    if mesh.ufl_cell().is_simplex:
        return fem.functionspace(mesh, ("Lagrange", 2, shape)), 2
    element = basix.ufl.blocked_element(_nodal_serendipity(mesh.basix_cell()), shape)
    return fem.functionspace(mesh, element), 3
