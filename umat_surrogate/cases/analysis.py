"""A case in memory: checked whole, and then taken from one stage into the next."""

import hashlib
from typing import Any

import numpy as np

from umat_surrogate.cases import loads
from umat_surrogate.cases.domain import Domain
from umat_surrogate.cases.ground import Ground
from umat_surrogate.cases.output.checkpoint import CellArrays
from umat_surrogate.cases.output.monitors import make_monitor
from umat_surrogate.cases.schema import Case, check_case
from umat_surrogate.cases.site import Site, plan_sites
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem.equilibrium import Equilibrium, Loading
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.unknowns import Unknowns, Vector
from umat_surrogate.materials.material import State

UNLEVEL = 0.02  # the share of the load that a K0 start may leave out of balance


class Analysis:
    def __init__(self, case: Case, comm: Any) -> None:
        self.case, self.domain = case, Domain(case, comm)
        check_case(case, self.domain.regions, self.domain.boundaries)
        self.sites = plan_sites(case, self.domain)
        self.unknowns = Unknowns(self.domain, case.hypothesis)
        self.points = GaussPoints(
            self.unknowns.space, case.hypothesis, self.unknowns.quadrature_degree
        )
        self.ground = Ground(case, self.unknowns, self.points)
        self.system = Equilibrium(self.ground)
        self.monitors = {k: make_monitor(k, m, self.system) for k, m in case.monitors.items()}
        # Whatever a later stage would refuse is refused now.
        for number, site in enumerate(self.sites):
            loads.constraints(case, site, self.unknowns)
            loads.final_load(site, self.ground)
            if self.system.water:
                self.system.water.pores.check(site)
            if number:
                self.ground.starting_states(
                    site, self._before(number), np.zeros((self.points.count, 6))
                )

    def _before(self, number: int) -> np.ndarray:
        return self.sites[number - 1].present if number else np.zeros(self.domain.cell_count, bool)

    def begin_stage(self, number: int) -> None:
        """Stage 0 is the start. The force that a change leaves unbalanced is released gradually."""
        site, system = self.sites[number], self.system
        leftover = system.now.residual if number else self.unknowns.zeros()
        reactions = system.now.reactions if number else self.unknowns.zeros()
        self.ground.build(site, self._before(number))
        if number == 1 or site.stage.zero_displacements:
            system.displacement[:], self.points.total_strain[:] = 0, 0
        system.displacement *= self.unknowns.in_cells(site.present)
        for name, push in loads.prop_unknowns(
            self.sites[max(number - 1, 0)], self.unknowns
        ).items():
            if name in site.stage.remove_props:
                system.spring_forces[push != 0] = 0

        fixed, _ = loads.constraints(self.case, site, self.unknowns)
        pore_forces = self._begin_water_and_ties(site)
        forces = system.internal_forces() + pore_forces + np.where(fixed, 0, leftover)
        load = loads.final_load(site, self.ground)
        first_load = (
            forces - np.where(fixed, reactions, 0) if number else np.where(fixed, load, forces)
        )
        if number == 0 and self.case.start.method == "k0":
            self._check_level(
                np.where(fixed, 0, forces / self.case.start.overconsolidation - load), load
            )
        system.begin(self._loading(site, first_load, forces, pore_forces), 0.0)

    def _begin_water_and_ties(self, site: Site) -> Vector:
        self.system.ties.begin_stage(site)
        if self.system.water:
            self.system.water.begin_stage(site)
        return self.system.pore_forces(self.unknowns.zeros(), 0.0)

    def _check_level(self, miss: Vector, load: Vector) -> None:
        share = self.unknowns.norm(miss) / (self.unknowns.norm(load) or 1)
        if share > UNLEVEL:
            raise InputError(
                f"start.method: a K0 stress leaves {share:.0%} of the load out of balance. It "
                "needs level ground and layers with supported sides. Use 'gravity' otherwise."
            )

    def _loading(
        self, site: Site, first_load: Vector, first_forces: Vector, pore_forces: Vector
    ) -> Loading:
        fixed, motion = loads.constraints(self.case, site, self.unknowns)
        change = loads.final_load(site, self.ground) - first_load
        return Loading(
            fixed,
            motion,
            first_load,
            change,
            first_forces,
            loads.springs(site, self.unknowns),
            pore_forces if site.stage.duration else None,
        )

    def is_idle(self) -> bool:
        """Whether the stage changes nothing, but for round-off."""
        loading, norm = self.system.loading, self.unknowns.norm
        change = norm(np.where(loading.fixed, 0, loading.load_change))
        is_timed = loading.first_pore_forces is not None
        return not (is_timed or norm(loading.motion)) and change <= 1e-11 * norm(
            loading.first_forces
        )

    def identity(self) -> dict[str, str]:
        def digest(text: str) -> str:
            return hashlib.sha256(text.encode()).hexdigest()

        # A sum of one hash per cell, which does not depend on the ranks.
        numbers = self.domain.cell_numbers
        words = np.ascontiguousarray(self.domain.nodes + 0.0).view(np.uint64)
        odd = (
            2 * np.arange(1, np.prod(words.shape[1:]) + 1, dtype=np.uint64).reshape(words.shape[1:])
            + 1
        )
        mixed = ((words ^ (words >> 29)) * odd).sum(axis=(1, 2)) * (
            2 * numbers.astype(np.uint64) + 1
        )
        for site in self.sites:
            mixed = mixed * 31 + (site.soils + 1).astype(np.uint64)
        laws = {name: {"law"} for name in self.case.materials}
        unimportant = {"mesh": True, "solver": True, "output": True, "materials": laws}
        return {
            "case": digest(self.case.model_dump_json(exclude=unimportant)),  # type: ignore[arg-type]
            "mesh": digest(str(self.domain.comm.allreduce(int(mixed.sum())) % 2**64)),
            "model": digest(repr([material.identity for material in self.ground.materials])),
        }

    def snapshot(self) -> CellArrays:
        system, points = self.system, self.points
        variables = np.zeros((points.count, max(m.state_size for m in self.ground.materials)))
        for zone in points.zones:
            variables[zone.rows, : zone.material.state_size] = zone.committed.variables
        vectors = {
            "displacement": system.displacement,
            "spring_forces": system.spring_forces,
            "first_load": system.loading.first_load,
            "first_forces": system.loading.first_forces,
        }
        if system.loading.first_pore_forces is not None:
            vectors["first_pore_forces"] = system.loading.first_pore_forces
        return (system.water.snapshot() if system.water else {}) | {
            "state": variables.reshape(-1, points.per_cell, variables.shape[1]),
            "strain": points.total_strain.reshape(-1, points.per_cell, 6),
            **{name: self.unknowns.by_cell(values) for name, values in vectors.items()},
        }

    def restore(self, number: int, progress: float, arrays: CellArrays) -> None:
        site, system, vector = self.sites[number], self.system, self.unknowns.from_cells
        for index, material in enumerate(self.ground.materials):
            cells = np.flatnonzero(site.soils == index)
            variables = arrays["state"][cells, :, : material.state_size]
            self.points.place(material, State(variables.reshape(-1, material.state_size)), cells)
        self.points.total_strain[:] = arrays["strain"].reshape(-1, 6)
        system.displacement = vector(arrays["displacement"])
        system.spring_forces = vector(arrays["spring_forces"])
        first_load, first_forces = vector(arrays["first_load"]), vector(arrays["first_forces"])
        if system.water:
            system.water.restore(arrays)
        self._begin_water_and_ties(site)
        pore_forces = vector(arrays.get("first_pore_forces", arrays["first_forces"]))
        system.begin(self._loading(site, first_load, first_forces, pore_forces), progress)
