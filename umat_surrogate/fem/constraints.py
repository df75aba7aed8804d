"""Supports, prescribed motions, and rigid boundaries whose nodes move as one."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.fem.unknowns import Unknowns
from umat_surrogate.solvers.problem import Mask, Vector


def _joined(ties: Sequence[Mask], unknowns: Unknowns) -> list[Mask]:
    """Ties that share an unknown are one tie."""
    groups: list[Mask] = []
    for tie in ties:
        touching = [unknowns.anywhere(tie & group) for group in groups]
        tie = np.any(
            [tie, *(g for g, touch in zip(groups, touching, strict=True) if touch)], axis=0
        )
        groups = [g for g, touch in zip(groups, touching, strict=True) if not touch]
        groups += [tie] if unknowns.anywhere(tie) else []
    return groups


class Constraints:
    """They are exact: a tie is one unknown, with no penalty.

    fixed    the unknowns whose motion is prescribed
    motion   theirs, per unit of progress
    modes    a unit vector for each free tie, along which its unknowns move together
    held     the unknowns that are fixed or in a tie
    """

    def __init__(
        self, unknowns: Unknowns, fixed: Mask, motion: Vector, ties: Sequence[Mask] = ()
    ) -> None:
        self.unknowns, self.fixed, self.motion = unknowns, fixed.copy(), motion.copy()
        self._supported_ties: list[tuple[Mask, Mask]] = []
        free_ties = []
        for tie in _joined(ties, unknowns):
            motions = set(unknowns.comm.allreduce(np.unique(motion[tie & fixed]).tolist()))
            if len(motions) > 1:
                raise InputError("a rigid boundary is given two different displacements")
            if motions:  # one node that is held holds them all
                self._supported_ties.append((tie & fixed, tie & ~fixed))
                self.fixed[tie], self.motion[tie] = True, motions.pop()
            else:
                free_ties.append(tie / np.sqrt(unknowns.sums(tie.sum())[0]))
        self.modes: Float[np.ndarray, "ties unknowns"] = np.reshape(
            free_ties, (len(free_ties), unknowns.count)
        )
        self.held = self.fixed | self.modes.any(axis=0)

    def free_part(self, values: Vector) -> Vector:
        """Zero where it is fixed, and the mean over each tie."""
        free = np.where(self.held, 0.0, values)
        if len(self.modes):
            free += self.unknowns.sums(self.modes @ values)[0] @ self.modes
        return free

    def reactions(self, excess: Vector) -> Vector:
        """The supports' share of the internal forces that the loads do not balance."""
        reactions = np.where(self.fixed, excess, 0.0)
        for supports, followers in self._supported_ties:
            carried, count = self.unknowns.sums(reactions[followers].sum(), supports.sum())
            reactions[followers] = 0
            reactions[supports] += carried / count
        return reactions
