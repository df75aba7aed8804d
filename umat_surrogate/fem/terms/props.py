"""Props: linear springs between single unknowns and the fixed world."""

from umat_surrogate.fem.terms.term import CellArrays, Term
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.problem import Mask, Vector


class Props(Term):
    """A prop's prestress is a load. This is the force that it gains after it is locked off."""

    def __init__(self, unknowns: Unknowns) -> None:
        self.unknowns, self.springs, self._forces = unknowns, unknowns.zeros(), unknowns.zeros()

    def remove(self, rows: Mask) -> None:
        self._forces = self._forces * ~rows

    def forces(self) -> Vector:
        return self._forces

    def trial_forces(self, increment: Vector) -> Vector:
        return self._forces + self.springs * increment

    def commit(self, increment: Vector) -> None:
        self._forces = self.trial_forces(increment)

    def state(self) -> CellArrays:
        return {"spring_forces": self.unknowns.by_cell(self._forces)}

    def restore(self, arrays: CellArrays) -> None:
        self._forces = self.unknowns.from_cells(arrays["spring_forces"])
