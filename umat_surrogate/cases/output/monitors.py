"""The numbers that a case asks to have in its history."""

from collections.abc import Callable

import numpy as np
from dolfinx import geometry
from jaxtyping import Float
from mpi4py import MPI

from umat_surrogate.cases import schema
from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.domain import Domain
from umat_surrogate.cases.loads import prop_unknowns
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.problem import Vector

Reading = Callable[[Site], float]


def _at_point(
    key: str,
    at: list[float],
    domain: Domain,
    nodes: Unknowns,
    values: Callable[[], Vector],
    axis: int,
    sign: float,
) -> Reading:
    point = np.pad(at, (0, 3 - domain.dim))[None]
    tree = geometry.bb_tree(domain.mesh, domain.dim, padding=domain.tolerance)
    near = geometry.compute_collisions_points(tree, point)
    cells = geometry.compute_colliding_cells(domain.mesh, near, point).links(0)
    cells = cells[cells < domain.cell_count]
    if not domain.anywhere(len(cells)):
        raise InputError(f"{key}.at: the point {at} is outside the mesh.")

    def read(site: Site) -> float:
        function, found = nodes.as_function(values()), cells[site.present[cells]][:1]
        value = function.eval(point, found)[axis] if len(found) else 0.0
        total, count = nodes.sums(value, len(found))
        return sign * total / count if count else np.nan

    return read


def _reaction(key: str, monitor: schema.Reaction, analysis: Analysis) -> Reading:
    unknowns = analysis.unknowns
    axis, sign = schema.signed_axis(monitor.direction)
    rows = unknowns.on_boundary(monitor.boundary, axis)

    def area(present: np.ndarray) -> float:
        """As seen along the axis."""
        return abs(unknowns.sums(unknowns.unit_pressure(monitor.boundary, present)[rows].sum())[0])

    everything = np.ones(unknowns.domain.cell_count, dtype=bool)
    if monitor.kind == "pressure" and area(everything) < unknowns.domain.tolerance:
        raise InputError(f"{key}: the boundary does not face that way. Use the kind 'force'.")

    def read(site: Site) -> float:
        force = sign * unknowns.sums(analysis.system.reactions()[rows].sum())[0]
        return force if monitor.kind == "force" else force / (area(site.present) or np.nan)

    return read


def _prop_force(monitor: schema.PropForce, analysis: Analysis) -> Reading:
    def read(site: Site) -> float:
        if monitor.prop not in site.props:
            return 0.0
        push = prop_unknowns(site, analysis.unknowns)[monitor.prop]
        jacked = analysis.system.now.progress if monitor.prop in site.stage.props else 1.0
        spring = analysis.unknowns.sums(push @ analysis.props.forces())[0]
        return jacked * site.props[monitor.prop].prestress - spring

    return read


def moment_profile(region: str, analysis: Analysis) -> Float[np.ndarray, "2 levels"]:
    """Heights and bending moments in an upright wall, in kNm/m, positive with tension towards +x.

    Each comes from a plane fitted to the vertical stress over a height of about one cell.
    """
    domain, points = analysis.domain, analysis.points
    cells = domain.regions[region]
    low, high = domain.bounds(cells)
    tallest = np.ptp(domain.nodes[cells][..., 1], axis=1).max(initial=0)
    reach = domain.comm.allreduce(tallest, op=MPI.MAX)
    heights = np.linspace(low[1], high[1], int(np.ceil(2 * (high[1] - low[1]) / reach)) + 1)
    rows = points.points_of(np.flatnonzero(cells))
    (x, y), stress = points.x[rows].T, points.fields()["stress"][rows, 1]
    across, up = x - (low[0] + high[0]) / 2, y - heights[:, None]
    terms = np.stack(np.broadcast_arrays(1.0, across, up, across * up), axis=1)
    weighted = terms * (points.volumes[rows] * np.maximum(1 - np.abs(up) / reach, 0))[:, None]
    normal = analysis.unknowns.sums(weighted @ terms.transpose(0, 2, 1))[0]
    right = analysis.unknowns.sums(weighted @ stress)[0]
    slopes = (np.linalg.pinv(normal) @ right[..., None])[:, 1, 0]
    return np.array([heights, slopes * (high[0] - low[0]) ** 3 / 12])


def _largest_moment(key: str, monitor: schema.BendingMoment, analysis: Analysis) -> Reading:
    domain, cells = analysis.domain, analysis.domain.regions[monitor.region]
    low, high = domain.bounds(cells)
    rows = analysis.points.points_of(np.flatnonzero(cells))
    is_ring = analysis.points.hypothesis == "axisymmetric"
    box = np.prod(high - low) * (np.pi * (low[0] + high[0]) if is_ring else 1)
    volume = analysis.unknowns.sums(analysis.points.volumes[rows].sum())[0]
    if not np.isclose(volume, box) or high[1] - low[1] < high[0] - low[0]:
        raise InputError(f"{key}: the region '{monitor.region}' is not an upright rectangle.")
    return lambda site: float(np.abs(moment_profile(monitor.region, analysis)[1]).max())


def make_monitor(name: str, monitor: schema.Monitor, analysis: Analysis) -> Reading:
    key, water = f"monitors.{name}", analysis.water
    match monitor:
        case schema.Displacement():
            axis, sign = schema.signed_axis(monitor.direction)
            return _at_point(
                key,
                monitor.at,
                analysis.domain,
                analysis.unknowns,
                lambda: analysis.system.displacement,
                axis,
                sign,
            )
        case schema.PorePressure():
            assert water
            return _at_point(
                key, monitor.at, analysis.domain, water.nodes, lambda: water.settled.pressure, 0, 1
            )
        case schema.Outflow():
            assert water
            return lambda site: water.nodes.sums(water.settled.drained.sum())[0]
        case schema.Reaction():
            return _reaction(key, monitor, analysis)
        case schema.PropForce():
            return _prop_force(monitor, analysis)
        case schema.BendingMoment():
            return _largest_moment(key, monitor, analysis)
