"""Getting through a stage: Newton while it converges, and relaxation while it does not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from umat_surrogate.cases.schema import Solver
from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem.equilibrium import Equilibrium
from umat_surrogate.fem.relaxation import Relaxation
from umat_surrogate.fem.unknowns import Vector
from umat_surrogate.solvers.newton import newton

LONGEST_WAIT = 16  # steps of relaxation between two tries of Newton
TIME_GROWTH = 0.1
FIRST_TIME_STEP = 1 / 16  # of the first recorded step
CUTS = {"auto": 2, "newton": 8}  # halvings of a step before Newton gives up


@dataclass
class Pace:
    """What the next step learns from the last, besides `Stepper.trend`."""

    wait: int = 0
    next_wait: int = 1
    rate: float = 0.0  # of relaxation; 0 until it has run


class Stepper:
    def __init__(self, system: Equilibrium, solver: Solver, steps: int) -> None:
        self.system, self.solver, self.pace = system, solver, Pace()
        self.relaxation = Relaxation(system, solver, 1 / steps)
        self.trend: Vector | None = None  # displacement per unit of progress

    def advance(self, goal: float, between_passes: Callable[[], None]) -> tuple[str, int]:
        """Reach equilibrium at the progress `goal`. Returns the method and its iterations."""
        water, total = self.system.water, 0
        if not water:
            return self._step(goal, between_passes)
        method = "newton"
        while (start := self.system.now.progress) < goal:
            # Seepage slows as it spreads, so time steps grow with the time since the stage began.
            longest = (
                max(TIME_GROWTH * start, FIRST_TIME_STEP * goal) if water.site.stage.duration else 1
            )
            parts = np.ceil((goal - start) / longest - 1e-9)
            # A pause would save the water in the middle of its step.
            used, iterations = self._step(
                goal if parts <= 1 else start + (goal - start) / parts, lambda: None
            )
            method, total = used if used != "newton" else method, total + iterations
        return method, total

    def _step(self, goal: float, between_passes: Callable[[], None]) -> tuple[str, int]:
        system, pace, method = self.system, self.pace, self.solver.method
        iterations = 0
        if method != "relaxation" and pace.wait == 0:
            iterations = self.by_newton(goal, CUTS[method] if self._is_worth_cutting() else 0)
            if system.now.progress == goal:
                pace.next_wait = 1
                return "newton", iterations
            if method == "newton":
                raise ConvergenceError("Newton's method did not converge")
            self.relaxation.refresh()
            pace.wait, pace.next_wait = pace.next_wait, min(2 * pace.next_wait, LONGEST_WAIT)
        pace.wait = max(pace.wait - 1, 0)
        start, origin = system.now.progress, system.displacement.copy()
        self.relaxation.rate = pace.rate or self.relaxation.rate
        if system.water:
            system.water.begin_step(start, goal)
            self.relaxation.refresh()
        iterations += self.relaxation.advance(goal, between_passes)
        if system.water:
            system.water.end_step()
        pace.rate = self.relaxation.rate
        if goal > start:
            self.trend = (system.displacement - origin) / (goal - start)
        return "relaxation", iterations

    def _is_worth_cutting(self) -> bool:
        """Under a prescribed motion, relaxation costs less than Newton does in smaller steps."""
        system = self.system
        if self.solver.method == "newton" or system.now.progress == 0:
            return True
        relaxes_quickly = not (system.water or system.multigrid)
        is_driven = system.unknowns.norm(system.loading.motion) > 0
        return self.pace.next_wait == 1 and not (relaxes_quickly and is_driven)

    def by_newton(self, goal: float, cuts: int) -> int:
        """Go as far towards `goal` as Newton can. Returns its iterations."""
        system, loading = self.system, self.system.loading
        size, total = goal - system.now.progress, 0
        while cuts >= 0 and system.now.progress < goal:
            start = system.now.progress
            end = goal if start + 1.001 * size >= goal else start + size
            if system.water:
                system.water.begin_step(start, end)
            if self.trend is None:
                self.trend = system.elastic_response()
            guess = (end - start) * np.where(loading.fixed, loading.motion, self.trend)
            converged, iterations = newton(system, guess, end, self.solver.tolerance)
            total += iterations
            if converged:
                if system.water:
                    system.water.end_step()
                self.trend = system.now.increment / (end - start)
                self.relaxation.stop()
            else:
                size, cuts = size / 2, cuts - 1
        return total
