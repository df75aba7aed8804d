"""The soils of a case at the Gauss points: their weight, and the stress that they start from."""

from itertools import pairwise
from typing import Any

import numpy as np
import ufl
from jaxtyping import Bool, Float

from umat_surrogate.cases.nodes import Nodes
from umat_surrogate.cases.schema import Case, Rows, Soil
from umat_surrogate.cases.site import Site
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.fem import forms
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.length_scale import check_length
from umat_surrogate.fem.terms.water import WATER_WEIGHT
from umat_surrogate.materials.material import Material, State
from umat_surrogate.solvers.problem import Vector

PerPoint = Float[np.ndarray, " points"]
CellMask = Bool[np.ndarray, " cells"]


def _at_points(
    key: str, given: float | Rows | None, x: Float[np.ndarray, "points dim"], up: int
) -> Any:
    if not isinstance(given, list):
        return given
    if {len(row) for row in given} not in ({2}, {x.shape[1] + 1}):
        raise InputError(f"each row of {key} is a height and a value, or a point and a value.")
    rows = np.array(sorted(given))
    if rows.shape[1] == 2:
        return np.interp(x[:, up], rows[:, 0], rows[:, 1])
    from scipy.spatial import KDTree

    return rows[KDTree(rows[:, :-1]).query(x)[1], -1]


def specimens(soil: Soil, x: Float[np.ndarray, "points dim"], up: int) -> dict[str, Any]:
    """The density and grading at each point, as a material's `initial_state` takes them."""
    keys = ("void_ratio", "uniformity", "relative_density")
    return {key: _at_points(key, getattr(soil, key), x, up) for key in keys}


class Ground:
    def __init__(self, case: Case, unknowns: Nodes, points: GaussPoints) -> None:
        self.case, self.unknowns, self.points, self.domain = case, unknowns, points, unknowns.domain
        with failing_together(unknowns.comm):
            self.materials: list[Material] = [s.law.material() for s in case.materials.values()]
        weight, self._weight = points.coefficient(())
        down = -ufl.TestFunction(unknowns.space)[self.domain.up]
        self._weight_form = forms.form(unknowns.comm, weight * down * points.thickness * points.dx)

    def _unit_weights(self, site: Site) -> PerPoint:
        """Buoyant under the water level, so that all stresses are effective."""
        weights, soils = np.zeros(self.points.count), np.repeat(site.soils, self.points.per_cell)
        wet = self.points.x[:, self.domain.up] < site.water_level
        for index, (name, soil) in enumerate(self.case.materials.items()):
            weights[soils == index] = soil.unit_weight
            if self.domain.anywhere(wet & (soils == index)):
                if soil.saturated_unit_weight is None:
                    raise InputError(
                        f"materials.{name}: under water it needs saturated_unit_weight."
                    )
                weights[wet & (soils == index)] = soil.saturated_unit_weight - WATER_WEIGHT
        return site.weight_factor * weights

    def weight(self, site: Site) -> Vector:
        self._weight[:] = self._unit_weights(site)
        return self.unknowns.assemble(self._weight_form)

    def _overburden(self, site: Site, cells: CellMask) -> PerPoint:
        """The weight above each point of `cells`, taking them as level layers."""
        soils = [cells & (site.soils == index) for index in range(len(self.materials))]
        soils += [cells & self.domain.regions[name] for name in site.stage.place]
        ends = np.array(
            [[bound[self.domain.up] for bound in self.domain.bounds(soil)] for soil in soils]
        )
        levels = np.unique(ends[np.isfinite(ends)])
        if len(levels) and levels[0] < site.water_level < levels[-1]:
            levels = np.union1d(levels, [site.water_level])
        heights, weights = self.points.x[:, self.domain.up], self._unit_weights(site)
        volumes = self.points.volumes * np.repeat(cells, self.points.per_cell)
        stress = np.zeros(self.points.count)
        for bottom, top in pairwise(levels):
            layer = volumes * ((heights >= bottom) & (heights < top))
            weight, volume = self.unknowns.sums(layer @ weights, layer.sum())
            stress += weight / (volume or 1) * (top - np.clip(heights, bottom, top))
        return stress

    def _at_rest(
        self, soil: Soil, material: Material, given: dict[str, Any], vertical: PerPoint
    ) -> Float[np.ndarray, "points 6"]:
        k0: Any = soil.k0
        if k0 is None:
            k0 = material.at_rest_ratio(**given) if vertical.any() else 0.0
        if k0 is None:
            raise InputError("needs k0, to start from its weight.")
        stress = np.zeros((len(vertical), 6))
        stress[:, :3] = -(k0 * vertical)[:, None]
        stress[:, self.domain.up] = -vertical
        return stress

    def starting_states(
        self, site: Site, before: CellMask, stress: Float[np.ndarray, "points 6"]
    ) -> list[tuple[Material, State, np.ndarray, float | None]]:
        """A material, state, cells and length for each soil that the stage places.

        Soil that replaces other soil takes over its `stress`. Fill starts from its own weight.
        """
        start, is_start = self.case.start, not self.domain.anywhere(before)
        fill = site.placed & ~before
        vertical = self._overburden(site, fill)
        if is_start:
            vertical = (vertical + site.pressures.get("top", 0)) * start.overconsolidation
        if is_start and start.method == "gravity":
            vertical = np.zeros_like(vertical)
        states = []
        for index, (name, soil) in enumerate(self.case.materials.items()):
            cells = site.placed & (site.soils == index)
            if not self.domain.anywhere(cells):
                continue
            rows = self.points.points_of(np.flatnonzero(cells))
            is_fill = np.repeat(fill, self.points.per_cell)[rows]
            with failing_together(self.unknowns.comm):
                try:
                    material, given = (
                        self.materials[index],
                        specimens(soil, self.points.x[rows], self.domain.up),
                    )
                    check_length(material, soil.length)
                    own = self._at_rest(soil, material, given, vertical[rows] * is_fill)
                    state = material.initial_state(
                        np.where(is_fill[:, None], own, stress[rows]), **given
                    )
                except InputError as error:
                    raise InputError(f"materials.{name}: {error}") from None
            states.append((self.materials[index], state, np.flatnonzero(cells), soil.length))
        return states

    def build(self, site: Site, before: CellMask) -> None:
        """Dig and place what the stage says. `before` is the cells that were present."""
        self.points.empty(np.flatnonzero(~site.present))
        for placing in self.starting_states(site, before, self.points.fields()["stress"]):
            self.points.place(*placing)
