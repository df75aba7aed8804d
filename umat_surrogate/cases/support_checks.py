"""Whether a case's supports and pressures make sense on its mesh."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import basix
import numpy as np
from dolfinx import mesh
from jaxtyping import Bool, Float, Int

from umat_surrogate.cases.mesh_checks import facet_normals, place
from umat_surrogate.cases.schema import AXES, Case
from umat_surrogate.core.errors import InputError

if TYPE_CHECKING:
    from umat_surrogate.cases.domain import Domain

_BASE = re.compile(r"(?<![a-z])(base|bottom|bedrock|floor)", re.IGNORECASE)


def _words(value: Any) -> Iterator[str]:
    """Every key and every text in some settings."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _words(item)


def check_strays(case: Case, strays: dict[str, Float[np.ndarray, " dim"]]) -> None:
    """A line that was drawn across the mesh, but not meshed with it, would carry nothing."""
    used = set(_words(case.model_dump(exclude={"materials", "regions", "mesh"})))
    for name in sorted(used & strays.keys() - case.boundaries.keys()):
        raise InputError(
            f"mesh.file: the boundary '{name}' is not on the sides of the cells at "
            f"{place(strays[name])}. In Gmsh, embed it or join it with `BooleanFragments`."
        )


def _cells_beside(domain: "Domain", facets: Int[np.ndarray, " facets"]) -> np.ndarray:
    links = domain.mesh.topology.connectivity(domain.dim - 1, domain.dim)
    return links.array[links.offsets[facets]]


def check_bodies(case: Case, domain: "Domain", bodies: Int[np.ndarray, " cells"]) -> None:
    """Each separate body needs a support of its own."""
    if not domain.anywhere(bodies):
        return
    names = {*case.supports, *case.start.hold, *(n for s in case.stages for n in s.displace)}
    if not names <= domain.boundaries.keys():
        return  # the case's own check names that fault
    held = [bodies[_cells_beside(domain, domain.boundaries[name])] for name in names]
    held = domain.comm.allreduce(np.unique(np.concatenate([bodies[:0], *held])).tolist())
    loose = np.setdiff1d(bodies, held)
    if len(loose := domain.comm.allreduce(loose[:1].tolist())):
        low, high = domain.bounds(bodies == min(loose))
        raise InputError(
            f"mesh.file: the part between {place(low)} and {place(high)} has no support, and "
            "shares no nodes with the rest, or only corners. Is there a gap?"
        )


def check_pressures(case: Case, domain: "Domain") -> None:
    """Inside the mesh a pressure has no side to push from, and would be lost."""
    topology = domain.mesh.topology
    outer = mesh.exterior_facet_indices(topology)
    names = {*case.start.pressures, *(name for stage in case.stages for name in stage.pressures)}
    for name in sorted(names & domain.boundaries.keys()):
        facets = domain.boundaries[name]
        owned = facets[facets < topology.index_map(domain.dim - 1).size_local]
        if domain.anywhere(~np.isin(owned, outer)):
            raise InputError(
                f"pressures.{name}: that boundary runs inside the mesh. A pressure needs a part of "
                "the mesh's outside."
            )


def check_weight(case: Case, domain: "Domain") -> None:
    """Ground is held from below and free on top. If that is so along another axis, ask."""
    soils = case.materials.values()
    if not any(soil.unit_weight or soil.saturated_unit_weight for soil in soils):
        return
    if not case.supports.keys() <= domain.boundaries.keys():
        return  # the case's own check names that fault
    dim, up, facets = domain.dim, domain.up, mesh.exterior_facet_indices(domain.mesh.topology)
    corner_count = len(basix.topology(domain.mesh.basix_cell())[-2][0])
    nodes = mesh.entities_to_geometry(domain.mesh, dim - 1, facets)[:, :corner_count]
    corners = domain.mesh.geometry.x[nodes, :dim]
    normals = facet_normals(corners)
    from_cell = corners.mean(axis=1) - domain.nodes[_cells_beside(domain, facets)].mean(axis=1)
    normals *= np.sign((normals * from_cell).sum(axis=1, keepdims=True))
    fixed, is_base = np.zeros(normals.shape, dtype=bool), np.zeros(len(facets), dtype=bool)
    for name, axes in case.supports.items():
        on = np.isin(facets, domain.boundaries[name])
        fixed[on] |= np.isin(AXES[:dim], axes)
        is_base[on] |= bool(_BASE.search(name))
    holds = [domain.boundaries.get(name, facets[:0]) for name in case.start.hold]
    is_propped = np.isin(facets, np.concatenate([facets[:0], *holds]))

    def share(axis: int, sign: int, which: Bool[np.ndarray, " facets"]) -> float:
        """Of the surface, as seen from that side."""
        seen = np.maximum(sign * normals[:, axis], 0)
        part, whole = domain.comm.allreduce(np.array([seen @ which, seen.sum()]))
        return part / whole

    is_covered = share(up, 1, fixed[:, up]) > 0.5
    is_carried = share(up, -1, fixed[:, up] | is_propped) > 0.01
    is_clamped = share(up, -1, fixed.all(axis=1)) > 0.5
    for axis in set(range(dim)) - {up}:
        held, opposite = (share(axis, sign, fixed[:, axis]) for sign in (-1, 1))
        clamped, named = (share(axis, -1, which) > 0.5 for which in (fixed.all(axis=1), is_base))
        is_like_ground = held > 0.5 > opposite
        fits_better = is_covered or not is_carried or (clamped and not is_clamped)
        # A cantilever along x is held from one side too. Many programs draw y upwards in 3D.
        is_likely = AXES[axis] == "y" or named or (clamped and is_covered)
        if is_like_ground and fits_better and is_likely:
            remedy = f'Set mesh.up = "{AXES[axis]}"' if dim == 3 else "Turn the mesh"
            raise InputError(
                f"supports: they hold the mesh as if {AXES[axis]} were upwards, so the weight, "
                f"which acts along −{AXES[up]}, would act sideways. {remedy}, or if that is meant, "
                f'set mesh.up = "{AXES[up]}".'
            )
