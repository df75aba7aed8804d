"""The part of a user's residual form that depends on the displacement, such as a bed of springs."""

from typing import Any

import ufl

from umat_surrogate.fem import forms
from umat_surrogate.fem.terms.term import CellArrays, Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.problem import Vector


class UserForm(Term):
    """The work W(u) of all but the soil is the load W(0), less this term's forces."""

    def __init__(self, unknowns: Unknowns, work: Any, displacement: Any) -> None:
        self.unknowns, self._function = unknowns, displacement
        self.stiffness_form = -ufl.derivative(work, displacement, ufl.TrialFunction(unknowns.space))
        self._work = forms.form(unknowns.comm, work)
        self._committed = self._load = unknowns.zeros()

    def _work_at(self, displacement: Vector) -> Vector:
        self._function.x.array[: self.unknowns.count] = displacement
        self._function.x.scatter_forward()
        return self.unknowns.assemble(self._work)

    def load(self) -> Vector:
        """Read the form's constants again."""
        self._load = self._work_at(self.unknowns.zeros())
        return self._load

    def forces(self) -> Vector:
        return self._load - self._work_at(self._committed)

    def trial_forces(self, increment: Vector) -> Vector:
        return self._load - self._work_at(self._committed + increment)

    def refresh_stiffness(self, softened: bool) -> None:
        self.has_new_stiffness = True

    def commit(self, increment: Vector) -> None:
        self._committed = self._committed + increment

    def state(self) -> CellArrays:
        return {}

    def restore(self, arrays: CellArrays) -> None:
        self._committed = self.unknowns.from_cells(arrays["displacement"])
