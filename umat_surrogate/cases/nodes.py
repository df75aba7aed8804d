"""A case's unknowns, found by the names and places that the case gives."""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from jaxtyping import Bool

from umat_surrogate.cases.domain import Domain
from umat_surrogate.core.errors import InputError
from umat_surrogate.fem import forms, kinematics
from umat_surrogate.fem.elements import displacement_space
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.problem import Mask, Vector


class Nodes(Unknowns):
    """The displacement on a `Domain`."""

    def __init__(self, domain: Domain, hypothesis: str) -> None:
        space, self.quadrature_degree = displacement_space(domain.mesh)
        super().__init__(space)
        self.domain, self._thickness = domain, kinematics.thickness(hypothesis, domain.mesh)
        self._present = fem.Function(fem.functionspace(domain.mesh, ("DG", 0)))
        self._pressure_forms: dict[str, Any] = {}

    def on_boundary(self, name: str, axis: int) -> Mask:
        return self.on_facets(self.domain.boundaries[name], axis)

    def at_node(self, key: str, point: list[float], axis: int) -> Mask:
        distances = np.linalg.norm(self.x - point, axis=1)
        found = np.zeros((len(self.x), self.dim), dtype=bool)
        found[distances <= 100 * self.domain.tolerance, axis] = True
        if self.sums(found.sum())[0] != 1:
            own = [(distances.min(), self.x[distances.argmin()].tolist())] if len(self.x) else []
            nearest = np.round(min(self.comm.allreduce(own))[1], 7).tolist()
            raise InputError(
                f"{key}: there must be just one node at {point}. The nearest is {nearest}."
            )
        return found.ravel()

    def unit_pressure(self, name: str, present: Bool[np.ndarray, " cells"]) -> Vector:
        """The nodal forces of 1 kPa on the part of a boundary whose cells are present."""
        if name not in self._pressure_forms:
            facets = fem.compute_integration_domains(
                fem.IntegralType.exterior_facet, self.mesh.topology, self.domain.boundaries[name]
            )
            ds = ufl.Measure("ds", self.mesh, subdomain_data=[(0, facets)])(0, degree=5)
            push = -ufl.dot(ufl.FacetNormal(self.mesh), ufl.TestFunction(self.space))
            self._pressure_forms[name] = forms.form(
                self.comm, self._present * push * self._thickness * ds
            )
        self._present.x.array[: len(present)] = present
        return self.assemble(self._pressure_forms[name])
