"""Newton's method with the consistent tangent, for one increment."""

import numpy as np

from umat_surrogate.core.errors import SurrogateError
from umat_surrogate.fem.equilibrium import Balance, Equilibrium
from umat_surrogate.fem.unknowns import Vector

MAX_ITERATIONS = 30
PATIENCE = 5  # iterations that may pass without halving the unbalance
DIVERGED = 30  # times the first unbalance
EXACT = 1e-10
# The law has kinks, on which Newton can stall near the solution. This share of the tolerance is
# then close enough. Under a prescribed motion no residual can hide a collapse, so more will do.
NEAR_ENOUGH, NEAR_ENOUGH_ON_LARGE_MESHES = 0.1, 0.9


def _search_line(system: Equilibrium, start: Balance, direction: Vector) -> Balance | None:
    """The longest of a few steps that lowers the residual, or else the shortest."""
    found, size = None, system.unknowns.norm(start.residual)
    for length in (1, 0.5, 0.25, 0.1):
        try:
            found = system.trial(start.increment + length * direction, start.progress)
        except SurrogateError:  # a wild step, which the material refuses
            found = None
        if found and system.unknowns.norm(found.residual) < size:
            break
    return found


def _fitted_to_water(system: Equilibrium, guess: Vector, progress: float) -> Vector:
    """Water is so stiff that a rough guess would cavitate it, so one iteration forbids that."""
    if not (system.water and system.water.is_active):
        return guess
    system.water.frozen, loading = True, system.loading
    try:
        residual = system.trial(guess, progress, tangent=True).residual
    finally:
        system.water.frozen = False
    system.tangent.assemble(loading.fixed, loading.springs, loading.motion)
    direction = system.tangent.solve(residual, 0.05)
    return guess if direction is None else guess + np.where(loading.fixed, 0, direction)


def newton(
    system: Equilibrium, guess: Vector, progress: float, tolerance: float
) -> tuple[bool, int]:
    """Commit the increment to `progress` if it converges. Returns that, and the iterations."""
    loading = system.loading
    is_dear = system.multigrid and system.unknowns.norm(loading.motion) > 0
    near_enough = (NEAR_ENOUGH_ON_LARGE_MESHES if is_dear else NEAR_ENOUGH) * tolerance
    goal = near_enough if system.multigrid else min(EXACT, near_enough)
    try:
        best = balance = system.trial(_fitted_to_water(system, guess, progress), progress)
    except SurrogateError:
        return False, 0
    history = [best.unbalance]
    while best.unbalance > goal and len(history) <= MAX_ITERATIONS:
        patience = PATIENCE if best.unbalance > near_enough else 2
        if len(history) > patience and history[-1] > history[-1 - patience] / 2:
            break
        system.points.update(system.unknowns.as_function(balance.increment), tangent=True)
        system.tangent.assemble(loading.fixed, loading.springs, loading.motion, roughly=True)
        direction = system.tangent.solve(balance.residual, 0.15)
        if direction is None:
            break
        found = _search_line(system, balance, np.where(loading.fixed, 0, direction))
        if found is None or found.unbalance > DIVERGED * max(history[0], tolerance):
            break
        balance = found
        best = min(best, balance, key=lambda candidate: candidate.unbalance)
        history.append(best.unbalance)
    converged = best.unbalance <= near_enough
    if converged:
        system.commit(system.trial(best.increment, progress))
    return converged, len(history) - 1
