"""Newton's method with the consistent tangent, for one step."""

from umat_surrogate.core.errors import NoStressError
from umat_surrogate.solvers.problem import Balance, Problem, Vector

MOST_ITERATIONS = 30
PATIENCE = 5  # iterations that may pass without halving the unbalance
DIVERGED = 30  # times the first unbalance


def _search_line(problem: Problem, start: Balance, direction: Vector) -> Balance | None:
    """The longest of a few steps that lowers the residual, or else the shortest."""
    found = None
    for length in (1, 0.5, 0.25, 0.1):
        try:
            found = problem.trial(start.increment + length * direction)
        except NoStressError:
            found = None
        if found and found.size < start.size:
            break
    return found


def newton(problem: Problem, guess: Vector, goal: float, near_enough: float) -> Vector:
    """The best increment that it finds on the way to an unbalance of `goal`.

    Laws have kinks, on which it can stall near the solution, so under `near_enough` it soon stops.
    """
    best = balance = problem.trial(guess)
    history = [best.unbalance]
    while best.unbalance > goal and len(history) <= MOST_ITERATIONS:
        patience = PATIENCE if best.unbalance > near_enough else 2
        if len(history) > patience and history[-1] > history[-1 - patience] / 2:
            break
        direction = problem.newton_correction(balance)
        found = None if direction is None else _search_line(problem, balance, direction)
        if found is None or found.unbalance > DIVERGED * max(history[0], near_enough):
            break
        balance = found
        if problem.revise():
            best = balance = problem.trial(balance.increment)
        best = min(best, balance, key=lambda candidate: candidate.unbalance)
        history.append(best.unbalance)
    return best.increment
