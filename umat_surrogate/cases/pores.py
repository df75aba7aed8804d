"""Which cells hold water, and how they store and pass it."""

import numpy as np
from jaxtyping import Float

from umat_surrogate.cases.ground import CellMask, Ground, starting_void_ratio
from umat_surrogate.cases.schema import Soil
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together

PerCell = Float[np.ndarray, " cells"]


def _kozeny_carman(void_ratio: np.ndarray) -> np.ndarray:
    return void_ratio**3 / (1 + void_ratio)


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
    def __init__(self, ground: Ground) -> None:
        self.ground, self.points = ground, ground.points
        self._heights = ground.domain.nodes[..., -1].mean(axis=1)
        soils = ground.case.materials
        # The last entry is for empty cells.
        self._porous = np.array([*(bool(soil.permeability) for soil in soils.values()), False])
        # k over Kozeny–Carman's function of e, for each material at each point.
        self._factors = np.zeros((len(soils), self.points.count))
        with failing_together(ground.unknowns.comm):
            for index, (name, soil) in enumerate(soils.items()):
                if not soil.permeability:
                    continue
                if soil.void_ratio is None:
                    raise InputError(f"materials.{name}: with pore water it needs a void_ratio.")
                e = np.broadcast_to(starting_void_ratio(soil, self.points.x), self.points.count)
                try:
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

    def draining(self, site: Site) -> CellMask:
        """Soil above the water level, and what has been dug out."""
        return ~self.wet(site) & (self._porous[site.soils] | ~site.present)

    def properties(self, site: Site) -> tuple[PerCell, PerCell, PerCell]:
        """The porosity, the skeleton's oedometric compliance and k, as they are now."""
        points, compliance = self.points, np.zeros(self.points.count)
        e = np.maximum(np.nan_to_num(points.fields().get("void_ratio", compliance)), 0.01)
        for zone in points.zones:
            compliance[zone.rows] = 1 / zone.material.elastic_stiffness(zone.committed)[:, 0, 0]
        factor = self._factors[np.repeat(site.soils, points.per_cell), np.arange(points.count)]
        values = np.array([e / (1 + e), compliance, factor * _kozeny_carman(e)])
        porosity, compliance, permeability = values.reshape(3, -1, points.per_cell).mean(axis=2)
        return porosity, compliance, permeability
