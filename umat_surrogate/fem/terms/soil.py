"""The stresses at the Gauss points, as nodal forces."""

import numpy as np
import ufl
from jaxtyping import Float

from umat_surrogate.core.errors import NoStressError, SurrogateError
from umat_surrogate.fem import forms
from umat_surrogate.fem.flow import Flow
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.terms.term import CellArrays, Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.materials.material import State
from umat_surrogate.mechanics.tensors import deviator_stress, pressure
from umat_surrogate.solvers.problem import Vector

# No point is taken as softer than this share of its material's mean. Sand at a ground surface
# can stiffen many times over within a step.
STIFFNESS_FLOOR = 0.6
# A correction's stress is compared with q, plus this share of p, plus the stress of this
# strain. The last two keep points that carry no shear from deciding the test.
PRESSURE_SHARE, NEGLIGIBLE_STRAIN = 0.1, 3e-6


def padded(
    variables: Float[np.ndarray, "cells per_cell saved"], size: int
) -> Float[np.ndarray, "points size"]:
    """Saved variables, cut or filled with zeros to a material's own number of them."""
    rows = variables.reshape(-1, variables.shape[-1])[:, :size]
    return np.pad(rows, ((0, 0), (0, size - rows.shape[1])))


class Soil(Term):
    """Every material of a `GaussPoints`, concrete included."""

    def __init__(self, unknowns: Unknowns, points: GaussPoints) -> None:
        self.unknowns, self.points = unknowns, points
        u, v = ufl.TrialFunction(unknowns.space), ufl.TestFunction(unknowns.space)
        self.stiffness_form = points.stiffness(u, v)
        self.work = forms.form(unknowns.comm, points.internal_work(v))
        self.oedometric_modulus = np.zeros(points.count)  # elastic; 0 where there is no material
        self._recent = Flow(*np.zeros((2, points.count, len(points.components))))
        self._holds_tangent = False

    def forces(self) -> Vector:
        self.points.drop_trial()
        return self.unknowns.assemble(self.work)

    def trial_forces(self, increment: Vector) -> Vector:
        self._update(increment, tangent=False)
        return self.unknowns.assemble(self.work)

    def _update(self, increment: Vector, tangent: bool) -> None:
        try:
            self.points.update(self.unknowns.as_function(increment), tangent)
        except SurrogateError as error:
            raise NoStressError(str(error).rstrip(".")) from None

    def commit(self, increment: Vector) -> None:
        points, stress = self.points, self.points.stress_values.copy()
        for zone in points.zones:
            stress[zone.rows] -= zone.committed.variables[:, points.components]
        self._recent = self._recent.followed_by(
            points.strain_increment[:, points.components], stress
        )
        points.commit()

    def refresh_stiffness(self, softened: bool) -> None:
        points = self.points
        if not softened:
            self._recent = Flow(*np.zeros((2, *points.stress_values.shape)))
        self.oedometric_modulus[:] = 0
        for zone in points.zones:
            rows, stiffness = zone.rows, zone.material.elastic_stiffness(zone.committed)
            self.oedometric_modulus[rows] = modulus = stiffness[:, 0, 0].copy()
            total, volume = self.unknowns.sums(
                modulus @ points.volumes[rows], points.volumes[rows].sum()
            )
            floor = STIFFNESS_FLOOR * total / max(volume, 1e-300)
            stiffness *= np.maximum(floor / modulus, 1)[:, None, None]
            points.set_tangent(zone, stiffness)
            if softened:
                flow = Flow(self._recent.strain[rows], self._recent.stress[rows])
                points.tangent_values[rows] = flow.soften(
                    points.tangent_values[rows], zone.committed.stress
                )
        self.has_new_stiffness, self._holds_tangent = True, False

    def use_tangent(self, increment: Vector) -> None:
        self._update(increment, tangent=True)
        self._holds_tangent = True

    def drop_tangent(self) -> None:
        if self._holds_tangent:
            self.refresh_stiffness(softened=False)

    def local_unbalance(self, correction: Vector) -> float:
        """Adding the correction's stress would give exact equilibrium. If that stress is small
        everywhere, the load is as near to one that the ground can carry, by the lower-bound
        theorem."""
        points, stress = self.points, np.zeros((self.points.count, 6))
        for zone in points.zones:
            stress[zone.rows] = zone.trial.variables[:, :6]
        strain = points.strain_of(self.unknowns.as_function(correction))
        missing = np.linalg.norm(np.einsum("pij,pj->pi", points.tangent_values, strain), axis=1)
        carried = deviator_stress(stress) + PRESSURE_SHARE * np.abs(pressure(stress))
        carried += NEGLIGIBLE_STRAIN * self.oedometric_modulus + 1e-300
        missing, carried = (x.reshape(-1, points.per_cell).sum(axis=1) for x in (missing, carried))
        return float((missing / carried).max(initial=0))

    def state(self) -> CellArrays:
        """Each point's variables, padded with zeros to the widest material's."""
        points = self.points
        width = max(zone.material.state_size for zone in points.zones)
        variables = np.zeros((points.count, width))
        for zone in points.zones:
            variables[zone.rows, : zone.material.state_size] = zone.committed.variables
        return {
            "state": variables.reshape(-1, points.per_cell, width),
            "strain": points.total_strain.reshape(-1, points.per_cell, 6).copy(),
        }

    def restore(self, arrays: CellArrays) -> None:
        """Into the zones as they are."""
        for zone in self.points.zones:
            zone.committed = State(padded(arrays["state"], zone.material.state_size)[zone.rows])
        self.points.total_strain[:] = arrays["strain"].reshape(-1, 6)
