"""Holding the load until the ground is at rest, which is how a snap is passed.

Each round is solved from the state that the round before it committed. It ends in one of three
ways: in equilibrium, in a collapse, or in a failure of the iteration.
"""

from collections.abc import Callable

from umat_surrogate.core.errors import CollapseError, ConvergenceError, NoStressError
from umat_surrogate.solvers.problem import Attempt, Problem, Vector

MOST_ROUNDS = 400
RUNAWAY = 100  # times the elastic displacement that the residual would cause
WORSE = 2  # a leap that raises the residual by this factor has overshot, and is taken back


class Runaway:
    """Watches for a collapse, as limit analysis defines one.

    The loads do more work than the ground absorbs, and that excess does not halve while the ground
    moves farther than it has in the whole stage, and far more than elasticity could explain.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self._excess, self._origin = problem, 0.0, problem.moved

    def is_sliding(self, attempt: Attempt) -> bool:
        """Whether the round just committed left the excess undiminished. Raises on a collapse."""
        unknowns, moved, balance = self.problem.unknowns, self.problem.moved, attempt.balance
        power, squared = unknowns.sums(
            *(x @ balance.increment for x in (balance.residual, balance.increment))
        )
        excess = power / (squared**0.5 or 1)
        if not excess > self._excess / 2 > 0:
            self._excess, self._origin = excess, moved
            return False
        run = moved - self._origin
        along_run, along_past = unknowns.sums(run @ run, run @ self._origin)
        farthest, elastic = unknowns.largest(run, attempt.plain)
        if along_run > abs(along_past) and farthest > RUNAWAY * elastic:
            raise CollapseError("the ground keeps moving under a steady load, so it has collapsed")
        return True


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
        is_leap = runaway.is_sliding(attempt)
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
