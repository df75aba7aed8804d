"""The test of equilibrium. Every recorded step has passed `is_settled`."""

from umat_surrogate.solvers.problem import Attempt, Problem

# Each of these is a multiple of the solver's tolerance. A stage that only prescribes a motion is
# "driven". Under dead loads the limits are tighter, since a small excess can be a collapse, and the
# monitors are displacements, which converge more slowly than reactions.
AIM, AIM_DRIVEN = 0.03, 0.15  # the unbalance that a step tries for
LIMIT, LIMIT_DRIVEN = 0.3, 1.0  # and the most that it settles for
LOCAL, LOCAL_DRIVEN = 1.0, 10.0
GAIN = 2.5  # or, if it is more, this times the share of the forces that the step added
REST = 0.3  # the last correction, over the stage's displacement

EASING = 1.4  # a short driven step's aim grows by this factor with each iteration that misses it
LONGEST = 9  # a step longer than this many short ones aims no lower
ROUND_OFF = 1e-9  # an unbalance that no correction can improve on, whatever the tolerance


class Convergence:
    def __init__(self, problem: Problem, tolerance: float) -> None:
        self.problem, self.tolerance = problem, tolerance

    def is_near(self, attempt: Attempt) -> bool:
        limit = LIMIT_DRIVEN if self.problem.is_driven else LIMIT
        return attempt.balance.unbalance <= limit * self.tolerance

    def is_finished(
        self, attempt: Attempt, iterations: int, length: float, is_recorded: bool
    ) -> bool:
        """Whether a step may stop. The next one takes over its residual."""
        aim = AIM
        if self.problem.is_driven:
            # Long steps are few, and what they leave undone can delay a shear band.
            shortness = 1 / min(max(length, 1), LONGEST)
            aim = AIM_DRIVEN * shortness * EASING ** (iterations * shortness)
            # That is no danger while the forces still grow briskly.
            aim = max(aim, min(GAIN * attempt.balance.gain, LIMIT))
        if not attempt.balance.unbalance <= aim * self.tolerance:
            return False
        return self.is_settled(attempt) if is_recorded else self.is_near(attempt)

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
