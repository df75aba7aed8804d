"""Holding the load until the ground is at rest, which is how a snap is passed.

Each round is solved from the state that the round before it committed. It ends in one of three
ways: in equilibrium, in a collapse, or in a failure of the iteration.
"""

from collections.abc import Callable

from umat_surrogate.core.errors import CollapseError, ConvergenceError, NoStressError
from umat_surrogate.solvers.problem import Attempt, Balance, Problem, Vector

MOST_ROUNDS = 400
RUNAWAY = 100  # times the elastic motion of the residual, and the elastic strain of the stress
WORSE = 2  # a leap that raises the residual by this factor has overshot, and is taken back


class Runaway:
    """Watches ground that moves while its load stands still.

    The excess is the force by which the loads outdo the ground, along the way that it moves.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self._past, self._excess = problem, problem.moved, 0.0
        self._elastic = problem.unknowns.largest(problem.correction(problem.now.residual))[0]

    def is_sliding(self, balance: Balance) -> bool:
        """Whether the round just committed left the excess undiminished. Raises on a collapse."""
        step = balance.increment
        work, squared = self.problem.unknowns.sums(balance.residual @ step, step @ step)
        excess = work / (squared**0.5 or 1)
        if excess > 0 and self._has_run_away():
            raise CollapseError("the ground keeps moving under a steady load, so it has collapsed")
        if excess > self._excess / 2 > 0:
            return True
        self._excess = excess
        return False

    def _has_run_away(self) -> bool:
        """Farther than in the whole stage before, and far beyond anything elastic."""
        unknowns, run = self.problem.unknowns, self.problem.moved - self._past
        along_run, along_past = unknowns.sums(run @ run, run @ self._past)
        return bool(
            along_run > abs(along_past)
            and unknowns.largest(run)[0] > RUNAWAY * self._elastic
            and self.problem.local_unbalance(run) > RUNAWAY
        )


def settle(
    problem: Problem,
    solve: Callable[[Vector, int], tuple[Attempt, bool]],
    guess: Vector,
    between_rounds: Callable[[], None],
) -> Attempt:
    """Commit rounds of `solve` until one passes its test, and return that one."""
    problem.begin_step(problem.now.progress)
    runaway, is_leap = Runaway(problem), True
    for rounds_done in range(MOST_ROUNDS):
        try:
            attempt, is_good = solve(guess, rounds_done)
        except NoStressError:
            if not problem.unknowns.norm(guess):
                raise
            guess = 0 * guess
            continue
        if is_leap and attempt.balance.size > WORSE * problem.now.size:
            guess, is_leap = problem.correction(problem.now.residual), False
            continue
        problem.commit(attempt.balance)
        is_leap = runaway.is_sliding(attempt.balance)
        # A dead load that is just too large leaves a small residual, but one that never lessens.
        if is_good and (problem.is_driven or not is_leap):
            return attempt
        # Ground that slides is sent twice as far each time, to find its end or its collapse soon.
        guess = attempt.plain + 2 * is_leap * attempt.balance.increment
        between_rounds()
    raise ConvergenceError(
        f"the iteration stalled at an unbalance of {problem.now.unbalance:.2g}, with no sign of a "
        "collapse"
    )
