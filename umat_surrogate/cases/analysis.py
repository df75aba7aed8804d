"""A case in memory: checked whole, and then taken from one stage into the next."""

import hashlib
from typing import Any

import numpy as np

from umat_surrogate.cases import loads
from umat_surrogate.cases.domain import Domain
from umat_surrogate.cases.ground import Ground
from umat_surrogate.cases.nodes import Nodes
from umat_surrogate.cases.pores import Pores
from umat_surrogate.cases.schema import Case, check_case
from umat_surrogate.cases.site import Site, plan_sites
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.system import Loading, System
from umat_surrogate.fem.terms.props import Props
from umat_surrogate.fem.terms.soil import Soil, padded
from umat_surrogate.fem.terms.term import CellArrays
from umat_surrogate.fem.terms.water import Water
from umat_surrogate.materials.material import State
from umat_surrogate.solvers.linear import wants_multigrid
from umat_surrogate.solvers.problem import Vector

UNLEVEL = 0.02  # the share of the load that a K0 start may leave out of balance


class Analysis:
    """Turns a case into a `System`, and each of its stages into that system's `Loading`.

    Call `begin_stage` for each stage in turn, or `resume_stage` to take over a saved state.
    """

    def __init__(self, case: Case, comm: Any) -> None:
        self.case, self.domain = case, Domain(case, comm)
        check_case(case, self.domain.regions, self.domain.boundaries)
        self.sites = plan_sites(case, self.domain)
        self.unknowns = unknowns = Nodes(self.domain, case.hypothesis)
        self.points = GaussPoints(unknowns.space, case.hypothesis, unknowns.quadrature_degree)
        self.ground = Ground(case, unknowns, self.points)
        self.soil, self.props = Soil(unknowns, self.points), Props(unknowns)
        self.water = Water(unknowns, self.points) if case.has_water else None
        self.pores = Pores(self.ground, self.soil, self.water.nodes) if self.water else None
        multigrid = wants_multigrid(unknowns.global_count, case.dim, case.solver.linear)
        terms = [term for term in (self.soil, self.props, self.water) if term]
        self.system = System(unknowns, terms, multigrid and not self.water)
        # Whatever a later stage would refuse is refused now.
        for number, site in enumerate(self.sites):
            loads.constraints(case, site, unknowns)
            loads.final_load(site, self.ground)
            if self.pores:
                self.pores.check(site)
            if number:
                self.ground.starting_states(
                    site, self._before(number), np.zeros((self.points.count, 6))
                )

    def _before(self, number: int) -> np.ndarray:
        return self.sites[number - 1].present if number else np.zeros(self.domain.cell_count, bool)

    def _set_up_terms(self, site: Site) -> None:
        self.props.springs = loads.springs(site, self.unknowns)
        if self.water and self.pores:
            self.system.refresh()  # the water's storage needs the skeleton's moduli
            self.water.begin_stage(self.pores.drainage(site))

    def begin_stage(self, number: int) -> None:
        """Stage 0 is the start. The force that a change leaves unbalanced is released gradually."""
        site, system, unknowns = self.sites[number], self.system, self.unknowns
        leftover = system.now.residual if number else unknowns.zeros()
        reactions = system.reactions() if number else unknowns.zeros()
        self.ground.build(site, self._before(number))
        if number == 1 or site.stage.zero_displacements:
            self.zero_displacements()
        system.displacement = system.displacement * unknowns.in_cells(site.present)
        for name, push in loads.prop_unknowns(self.sites[max(number - 1, 0)], unknowns).items():
            if name in site.stage.remove_props:
                self.props.remove(push != 0)
        self._set_up_terms(site)

        constraints = loads.constraints(self.case, site, unknowns)
        fixed, load = constraints.fixed, loads.final_load(site, self.ground)
        forces = system.forces() + constraints.free_part(leftover)
        first_load = forces - fixed * reactions if number else np.where(fixed, load, forces)
        if number == 0 and self.case.start.method == "k0":
            self._check_level(~fixed * (forces / self.case.start.overconsolidation - load), load)
        system.begin(Loading(constraints, first_load, load, forces))

    def resume_stage(self, number: int, progress: float, state: CellArrays) -> None:
        site, points = self.sites[number], self.points
        points.empty(None)
        for index, soil in enumerate(self.case.materials.values()):
            material = self.ground.materials[index]
            cells = np.flatnonzero(site.soils == index)
            variables = padded(state["state"][cells], material.state_size)
            points.place(material, State(variables), cells, soil.length)
        self._set_up_terms(site)
        load = loads.final_load(site, self.ground)
        self.system.loading = Loading(
            loads.constraints(self.case, site, self.unknowns), *[load] * 3
        )
        self.system.restore(state, progress)

    def zero_displacements(self) -> None:
        self.system.displacement, self.points.total_strain[:] = self.unknowns.zeros(), 0

    def _check_level(self, miss: Vector, load: Vector) -> None:
        share = self.unknowns.norm(miss) / (self.unknowns.norm(load) or 1)
        if share > UNLEVEL:
            raise InputError(
                f"start.method: a K0 stress leaves {share:.0%} of the load out of balance. It "
                "needs level ground and layers with supported sides. Use 'gravity' otherwise."
            )

    def identity(self, version: int) -> dict[str, str]:
        """What must not change before resuming. Version 1 knew models by their first format."""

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
        models = [(version == 1 and m.former_identity) or m.identity for m in self.ground.materials]
        laws = {name: {"law"} for name in self.case.materials}
        unimportant = {"mesh": True, "solver": True, "output": True, "materials": laws}
        upward = "" if self.domain.up == self.case.dim - 1 else f" up {self.domain.up}"
        return {
            "case": digest(self.case.model_dump_json(exclude=unimportant)),  # type: ignore[arg-type]
            "mesh": digest(str(self.domain.comm.allreduce(int(mixed.sum())) % 2**64) + upward),
            "model": digest(repr(models)),
        }
