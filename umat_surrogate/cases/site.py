"""What stands where at the end of each stage. It follows from the case alone, with no solving."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from umat_surrogate.cases.domain import Domain
from umat_surrogate.cases.schema import Axis, Case, Prop, Stage
from umat_surrogate.core.errors import InputError

EMPTY = -1


@dataclass(frozen=True)
class Site:
    stage: Stage  # that led to it
    soils: Int[np.ndarray, " cells"]  # each cell's place among the case's materials, or EMPTY
    placed: Bool[np.ndarray, " cells"]  # cells that got their material in this stage
    held: dict[str, tuple[Axis, ...]]  # the axes of each displaced boundary
    pressures: dict[str, float]
    props: dict[str, Prop]
    water_level: float
    weight_factor: float
    rigid: dict[str, list[Axis]]

    @property
    def present(self) -> Bool[np.ndarray, " cells"]:
        return self.soils != EMPTY


def _built(site: Site, stage: Stage, case: Case, domain: Domain) -> Site:
    soils, placed = site.soils.copy(), np.zeros_like(site.placed)
    for region in stage.excavate:
        soils[domain.regions[region]] = EMPTY
    for region, name in stage.place.items():
        soils[domain.regions[region]] = list(case.materials).index(name)
        placed |= domain.regions[region]
    held = {name: axes for name, axes in site.held.items() if name not in stage.release}
    for name, motion in stage.displace.items():
        held[name] = tuple(sorted({*held.get(name, ()), *motion}))
    kept_props = {k: prop for k, prop in site.props.items() if k not in stage.remove_props}
    return Site(
        stage=stage,
        soils=soils,
        placed=placed,
        held=held,
        pressures=site.pressures | stage.pressures,
        props=kept_props | stage.props,
        water_level=site.water_level if stage.water_level is None else stage.water_level,
        weight_factor=site.weight_factor if stage.weight_factor is None else stage.weight_factor,
        rigid=site.rigid | stage.rigid,
    )


def plan_sites(case: Case, domain: Domain) -> list[Site]:
    """The start, as a stage of its own, and then each of the case's stages."""
    start = case.start
    first = Stage(
        name="start",
        steps=1 if start.method == "k0" and start.overconsolidation == 1 else 20,
        place=start.materials,
        displace={name: dict.fromkeys(axes, 0.0) for name, axes in start.hold.items()},
        pressures=start.pressures | ({"top": start.surcharge} if start.surcharge else {}),
        water_level=start.water_level,
    )
    nothing = np.zeros(domain.cell_count, dtype=bool)
    sites = [Site(first, np.full(domain.cell_count, EMPTY), nothing, {}, {}, {}, -np.inf, 1.0, {})]
    for stage in [first, *case.stages]:
        sites.append(_built(sites[-1], stage, case, domain))
        if not domain.anywhere(sites[-1].present):
            raise InputError(f"After the stage '{stage.name}' no material is left.")
    if domain.anywhere(~np.any([site.present for site in sites], axis=0)):
        raise InputError(
            "start.materials: some cells never get a material. `all` names every cell."
        )
    return sites[1:]
