"""The search for the load at which the ground collapses."""

from collections.abc import Iterator

from umat_surrogate.core.errors import CollapseError
from umat_surrogate.solvers.stepping import Reached, Stepper

PRECISION = 2e-3  # relative, of the progress at collapse


def approach(stepper: Stepper, goal: float) -> Iterator[Reached]:
    """Yield at each equilibrium on the way to `goal`, by halving the way to any collapse.

    If it ends short of the goal, the ground has collapsed there. Any other failure is raised.
    """
    problem, too_far, aim = stepper.problem, None, goal
    while True:
        carried, state = problem.now.progress, problem.state()
        try:
            reached = stepper.advance(aim)
        except CollapseError:
            too_far = problem.now.progress
            problem.restore(state, carried)
            stepper.forget()
        else:
            yield reached
        carried = problem.now.progress
        if too_far is None or too_far - carried <= PRECISION * max(too_far, 0.01):
            return
        aim = (carried + too_far) / 2
