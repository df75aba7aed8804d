"""Which cells hold water, and how they store and pass it."""

from functools import partial

import numpy as np

from umat_surrogate.cases.ground import CellMask, Ground, specimens
from umat_surrogate.cases.schema import Soil
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.fem.terms.soil import Soil as SoilTerm
from umat_surrogate.fem.terms.water import WATER_WEIGHT, Drainage, PerCell
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.tensors import IDENTITY


def _kozeny_carman(void_ratio: np.ndarray) -> np.ndarray:
    return void_ratio**3 / (1 + void_ratio)


def _starting_void_ratio(soil: Soil, material: Material, x: np.ndarray, up: int) -> np.ndarray:
    given = specimens(soil, x, up)
    if soil.void_ratio is not None:
        return np.broadcast_to(given["void_ratio"], len(x))
    state = material.initial_state(np.tile(-100 * IDENTITY, (len(x), 1)), **given)
    return material.fields(state)["void_ratio"]


def _starting_permeability(soil: Soil, void_ratio: np.ndarray) -> np.ndarray:
    if soil.permeability is None or isinstance(soil.permeability, float):
        return np.full_like(void_ratio, soil.permeability or 0)
    from umat_surrogate import permeability

    if not len(void_ratio):
        return void_ratio
    porosity = void_ratio / (1 + void_ratio)
    samples = np.unique(np.linspace(porosity.min(), porosity.max(), 9))
    found = [permeability.predict(**soil.permeability.model_dump(), porosity=n) for n in samples]
    return np.exp(np.interp(porosity, samples, np.log(found)))


class Pores:
    """Turns a case's soils and stages into the `Drainage` that the water's term needs."""

    def __init__(self, ground: Ground, skeleton: SoilTerm, nodes: Unknowns) -> None:
        self.ground, self.points, self._skeleton, self._nodes = (
            ground,
            ground.points,
            skeleton,
            nodes,
        )
        self._heights = ground.domain.nodes[..., ground.domain.up].mean(axis=1)
        soils = ground.case.materials
        # The last entry is for empty cells.
        self._porous = np.array([*(bool(soil.permeability) for soil in soils.values()), False])
        # k over Kozeny–Carman's function of e, for each material at each point.
        self._factors = np.zeros((len(soils), self.points.count))
        with failing_together(ground.unknowns.comm):
            for index, (name, soil) in enumerate(soils.items()):
                if not soil.permeability:
                    continue
                if soil.void_ratio is None and soil.relative_density is None:
                    raise InputError(f"materials.{name}: with pore water it needs a void_ratio.")
                try:
                    e = _starting_void_ratio(
                        soil, ground.materials[index], self.points.x, ground.domain.up
                    )
                    self._factors[index] = _starting_permeability(soil, e) / _kozeny_carman(e)
                except InputError as error:
                    raise InputError(f"materials.{name}.permeability: {error}") from None

    def check(self, site: Site) -> None:
        stage, anywhere = site.stage, self.ground.domain.anywhere
        if stage.drainage == "drained":
            return
        for index, (name, soil) in enumerate(self.ground.case.materials.items()):
            below = (site.soils == index) & (self._heights < site.water_level)
            if anywhere(below) and soil.permeability is None:
                raise InputError(f"materials.{name}: needs a permeability, which is 0 for a solid.")
        if not anywhere(self.wet(site)):
            raise InputError(
                f"The stage '{stage.name}' is {stage.drainage}, but no soil is under a water_level."
            )

    def wet(self, site: Site) -> CellMask:
        return self._porous[site.soils] & (self._heights < site.water_level)

    def drainage(self, site: Site) -> Drainage:
        stage, nodes = site.stage, self._nodes
        drains = np.zeros(nodes.count, dtype=bool)
        if stage.drainage == "consolidating":
            # Soil above the water level drains, and so does what has been dug out.
            drains |= nodes.in_cells(~self.wet(site) & (self._porous[site.soils] | ~site.present))
            for name in stage.drains:
                drains |= nodes.on_facets(self.ground.domain.boundaries[name], 0)
        depth = np.maximum(site.water_level - nodes.x[:, self.ground.domain.up], 0)
        return Drainage(
            wet=self.wet(site) & (stage.drainage != "drained"),
            drains=drains,
            lowest=self.ground.case.water.cavitation - WATER_WEIGHT * depth,
            duration=stage.duration or 0.0,
            properties=partial(self.properties, site),
        )

    def properties(self, site: Site) -> tuple[PerCell, PerCell, PerCell]:
        """The water's storage, the skeleton's oedometric compliance and k, as they are now."""
        points, modulus = self.points, self._skeleton.oedometric_modulus
        e = np.maximum(np.nan_to_num(points.fields().get("void_ratio", 0 * modulus)), 0.01)
        factor = self._factors[np.repeat(site.soils, points.per_cell), np.arange(points.count)]
        values = np.array(
            [
                e / (1 + e) / self.ground.case.water.bulk_modulus,
                1 / np.where(modulus > 0, modulus, np.inf),
                factor * _kozeny_carman(e),
            ]
        )
        storage, compliance, permeability = values.reshape(3, -1, points.per_cell).mean(axis=2)
        return storage, compliance, permeability
