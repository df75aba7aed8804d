"""The test of equilibrium. Every recorded step has passed `is_settled`."""

from umat_surrogate.solvers.problem import Attempt, Problem

# Each of these limits is a multiple of the solver's tolerance.
UNBALANCE = 0.3
LOCAL = 1.0  # under dead loads, where a small excess anywhere can be a collapse
LOCAL_DRIVEN = 10.0  # in a stage that only prescribes a motion
REST = 0.3
DEAD_LOAD_AIM = 0.03
ROUND_OFF = 1e-9  # an unbalance that no correction can improve on, whatever the tolerance


class Convergence:
    def __init__(self, problem: Problem, tolerance: float) -> None:
        self.problem, self.tolerance = problem, tolerance

    def is_near(self, attempt: Attempt) -> bool:
        """Enough for an internal step, whose residual the next one takes over."""
        return attempt.balance.unbalance <= UNBALANCE * self.tolerance

    def is_finished(self, attempt: Attempt, is_recorded: bool) -> bool:
        """What a step aims at. Under dead loads the monitors are displacements, which need more."""
        aim = UNBALANCE if self.problem.is_driven else DEAD_LOAD_AIM
        return attempt.balance.unbalance <= aim * self.tolerance and (
            not is_recorded or self.is_settled(attempt)
        )

    def is_settled(self, attempt: Attempt) -> bool:
        """One ratio for the whole body would let a large load hide a small one's collapse.

        So each cell is also judged against its own stress. Under dead loads the correction must
        have died away too, since a small residual can still move soft ground a long way.
        """
        problem, is_driven = self.problem, self.problem.is_driven
        if not self.is_near(attempt):
            return False
        if not is_driven and attempt.balance.unbalance > ROUND_OFF:
            whole = problem.moved + attempt.balance.increment
            left, moved = problem.unknowns.largest(attempt.correction, whole)
            if left > REST * self.tolerance * moved:
                return False
        limit = LOCAL_DRIVEN if is_driven else LOCAL
        return problem.local_unbalance(attempt.plain) <= limit * self.tolerance
