"""A site's supports, loads and props, as vectors over the unknowns."""

import numpy as np

from umat_surrogate.cases.domain import Domain
from umat_surrogate.cases.ground import Ground
from umat_surrogate.cases.nodes import Nodes
from umat_surrogate.cases.schema import AXES, Case, signed_axis
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem.constraints import Constraints
from umat_surrogate.solvers.problem import Vector


def _room(domain: Domain, axis: int) -> float:
    """The mesh's width along an axis. A slender body may bend by more than its own thickness."""
    widths = domain.high - domain.low
    return max(widths[axis], widths.max() / 10)


def constraints(case: Case, site: Site, unknowns: Nodes) -> Constraints:
    """The unknowns that are fixed or tied during the stage, and how far they move in it."""
    stage, domain = site.stage, unknowns.domain
    present = unknowns.in_cells(site.present)
    fixed, motion, mover = (
        np.zeros_like(present),
        unknowns.zeros(),
        np.full(unknowns.count, "", object),
    )
    holds = [
        (f"supports.{name}", name, axis, 0.0)
        for name, axes in case.supports.items()
        for axis in axes
    ]
    holds += [
        (f"displace.{name}", name, axis, stage.displace.get(name, {}).get(axis, 0.0))
        for name, axes in site.held.items()
        for axis in axes
    ]
    for key, name, axis, distance in holds:
        rows = unknowns.on_boundary(name, AXES.index(axis)) & present
        if clashes := unknowns.comm.allreduce(
            list(set(mover[rows & fixed & (motion != distance)]))
        ):
            raise InputError(
                f"In the stage '{stage.name}', {key} and {clashes[0]} give a node two different "
                f"displacements in {axis}."
            )
        if distance and not domain.anywhere(rows):
            raise InputError(f"In the stage '{stage.name}', {key} touches no material.")
        if abs(distance) > (room := _room(domain, AXES.index(axis))):
            raise InputError(
                f"In the stage '{stage.name}', {key} is {distance:g} m in {axis}. That motion is "
                f"larger than the mesh, which allows {room:.4g} m. Lengths are in metres."
            )
        fixed[rows], motion[rows], mover[rows] = True, distance, key

    ties = [
        unknowns.on_boundary(name, AXES.index(axis)) & present
        for name, axes in site.rigid.items()
        for axis in axes
    ]
    try:
        found = Constraints(unknowns, fixed | ~present, motion, ties)
    except InputError as error:
        raise InputError(f"In the stage '{stage.name}', {error}.") from None

    held = (found.fixed & present) | (springs(site, unknowns) > 0)
    if unknowns.is_free_to_move(held, case.hypothesis):
        raise InputError(f"supports: in the stage '{stage.name}' the body is free to move or turn.")
    return found


def prop_unknowns(site: Site, unknowns: Nodes) -> dict[str, Vector]:
    """For each prop, a unit vector along its push."""
    pushes = {}
    for name, prop in site.props.items():
        axis, sign = signed_axis(prop.pushes)
        pushes[name] = sign * unknowns.at_node(f"props.{name}", prop.at, axis)
    if pushes:
        count = np.abs(list(pushes.values())).sum(axis=0)
        if unknowns.domain.anywhere(count > unknowns.in_cells(site.present)):
            raise InputError(
                f"In the stage '{site.stage.name}', each prop needs a node of its own, on "
                "material that is present."
            )
    return pushes


def springs(site: Site, unknowns: Nodes) -> Vector:
    """While a prop is being prestressed its jack sets the force, so it has no stiffness yet."""
    stiffness = unknowns.zeros()
    for name, push in prop_unknowns(site, unknowns).items():
        if not (name in site.stage.props and site.props[name].prestress):
            stiffness += site.props[name].stiffness * np.abs(push)
    return stiffness


def final_load(site: Site, ground: Ground) -> Vector:
    unknowns, load = ground.unknowns, ground.weight(site)
    for name, pressure in site.pressures.items():
        unit = unknowns.unit_pressure(name, site.present)
        if pressure and name in site.stage.pressures and not unknowns.norm(unit):
            raise InputError(
                f"In the stage '{site.stage.name}', the pressure on '{name}' acts on nothing. It "
                "must be on the outside of the mesh, on material that is present."
            )
        load += pressure * unit
    for name, push in prop_unknowns(site, unknowns).items():
        load += site.props[name].prestress * push
    return load
