"""The search for the load at which the ground collapses."""

import math
from collections.abc import Iterator

from umat_surrogate.core.errors import CollapseError
from umat_surrogate.solvers.stepping import Reached, Stepper

PRECISION = 2e-3  # relative, of the progress at collapse


def _margin(progress: float) -> float:
    return PRECISION * max(progress, 0.01)


def approach(stepper: Stepper, goal: float) -> Iterator[Reached]:
    """Yield at each equilibrium on the way to `goal`, by halving the way to any collapse.

    If it ends short of the goal, the ground has collapsed there. Any other failure is raised.
    """
    problem, too_far, aim = stepper.problem, math.inf, goal
    while (carried := problem.now.progress) < goal:
        state = problem.state()
        try:
            reached = stepper.advance(aim)
        except CollapseError:
            too_far = problem.now.progress
            problem.restore(state, carried)
            stepper.forget()
            if too_far - carried <= 1.01 * _margin(too_far):
                return
        else:
            yield reached
        # A collapse at the end of a long stride counts only if a short one meets it too.
        carried = problem.now.progress
        too_far = too_far if too_far > carried else math.inf
        aim = min(max((carried + too_far) / 2, carried + _margin(carried)), goal)
