"""Rigid footings under a load: boundaries whose nodes a stiff penalty makes move as one."""

from typing import Any

import numpy as np
import ufl
from dolfinx import fem

from umat_surrogate.cases.schema import AXES, Case
from umat_surrogate.cases.site import Site
from umat_surrogate.fem import forms
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.fem.unknowns import Unknowns, Vector

PENALTY = 1e5  # times the mean modulus and the mesh's size


class Ties:
    def __init__(self, case: Case, unknowns: Unknowns, points: GaussPoints) -> None:
        self.unknowns, self.points, mesh = unknowns, points, points.mesh
        pairs = sorted(
            {(k, a) for stage in case.stages for k, axes in stage.rigid.items() for a in axes}
        )
        self._stiffness = {pair: fem.Constant(mesh, 0.0) for pair in pairs}
        self._names = sorted({name for name, _ in pairs})
        self._measure = unknowns.boundary_measure(self._names)
        work = self.form(unknowns.function, ufl.TestFunction(unknowns.space))
        self._work = forms.form(unknowns.comm, work) if pairs else None

    def form(self, u: Any, v: Any) -> Any:
        normal = ufl.FacetNormal(self.points.mesh)
        in_plane = ufl.Identity(len(normal)) - ufl.outer(normal, normal)
        terms = [
            stiffness
            * ufl.dot(in_plane * ufl.grad(u[AXES.index(axis)]), ufl.grad(v[AXES.index(axis)]))
            * self.points.thickness
            * self._measure(self._names.index(name), degree=3)
            for (name, axis), stiffness in self._stiffness.items()
        ]
        return sum(terms)

    def begin_stage(self, site: Site) -> None:
        if not self._stiffness:
            return
        moduli = [
            z.material.elastic_stiffness(z.committed)[:, 0, 0].sum() for z in self.points.zones
        ]
        total, count = self.unknowns.sums(
            np.sum(moduli), sum(len(z.points) for z in self.points.zones)
        )
        for (name, axis), stiffness in self._stiffness.items():
            is_tied = axis in site.rigid.get(name, ())
            stiffness.value = is_tied * PENALTY * total / count * self.unknowns.domain.size

    def forces(self, increment: Vector) -> Vector | float:
        if self._work is None:
            return 0.0
        self.unknowns.as_function(increment)
        return self.unknowns.assemble(self._work)
