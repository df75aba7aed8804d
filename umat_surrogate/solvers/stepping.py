"""From one recorded step to the next, in internal steps whose size is steered.

A step is a straight line in strain from the last committed state, so the soil never remembers the
iteration. It is made shorter where the path bends, and where the iteration is slow.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from umat_surrogate.core.errors import NoStressError
from umat_surrogate.solvers.anderson import Anderson, Test
from umat_surrogate.solvers.convergence import Convergence
from umat_surrogate.solvers.newton import newton
from umat_surrogate.solvers.problem import Attempt, Balance, Problem, Vector
from umat_surrogate.solvers.settings import SolverSettings
from umat_surrogate.solvers.settling import settle

BEND = 0.002  # that a step should have
ITERATIONS = 10  # that a step should take
# Unstable soil is slow at any step, so slowness never cuts one below this share of the progress.
SHORTEST_SLOW_STEP = 0.008
SHORTEST_STEP = 1e-3  # as a share of the progress to be recorded
CARRIED_UNBALANCE = 0.03  # the most that one step may leave to the next without settling
LAGGING_UNBALANCE = 0.003  # the same under dead loads, where it may be the start of a collapse
REJECTED_UNBALANCE, REJECTED_BEND = 0.1, 4 * BEND
STIFFNESS_LIFE = 60  # passes; building the elastic stiffness again costs 5 to 20
SOFTENED_ROUNDS = 2  # of settling; after them K is elastic, which is slower but sure
EXACT = 1e-10  # the unbalance that Newton's method aims at


class Reached(NamedTuple):
    method: str
    iterations: int


class TriedStep(NamedTuple):
    balance: Balance
    is_good: bool
    passes: int
    lag: Vector  # what the iteration left undone
    motion: Vector  # between the true equilibria at the step's two ends
    bend: float  # its miss of the prediction, as a share of the displacement to be recorded


class Stepper:
    """Takes a problem through one stage. `advance` returns only in equilibrium.

    Otherwise it raises `CollapseError` for a collapse, or `ConvergenceError` with another cause.
    """

    def __init__(self, problem: Problem, settings: SolverSettings) -> None:
        self.problem, self.settings, self.unknowns = problem, settings, problem.unknowns
        self._anderson, self._tests = Anderson(problem), Convergence(problem, settings.tolerance)
        self._refreshed_at, self._is_softened = problem.passes, False
        self.forget()

    def forget(self) -> None:
        """Start afresh, as after the problem has been put back to an earlier state."""
        self.size = 1.0  # of the next step, in progress
        self.trend: Vector | None = None  # displacement per unit of progress
        self._lag = np.zeros_like(self.problem.displacement)  # from the last commit to equilibrium
        self._anderson.forget()

    def advance(self, goal: float, pause: Callable[[], None] = lambda: None) -> Reached:
        """Reach the progress `goal`. `pause` is called where the state could be saved."""
        problem, first_pass, is_settled = self.problem, self.problem.passes, False
        while problem.now.progress < goal:
            is_settled, has_jumped = self._step(goal)
            if problem.now.progress < goal:
                is_lagging = not problem.is_driven and problem.now.unbalance > LAGGING_UNBALANCE
                if has_jumped or is_lagging:
                    self._settle(self._tests.is_settled, pause)
                elif problem.now.unbalance > CARRIED_UNBALANCE:
                    self._settle(self._tests.is_near, pause)
                pause()
        if not is_settled:
            self._settle(self._tests.is_settled, pause)
        method = "newton" if self.settings.method == "newton" else "anderson"
        return Reached(method, problem.passes - first_pass)

    def _refresh(self, softened: bool) -> None:
        """A softened K is only for a motion that goes on, so otherwise it is replaced at once."""
        problem = self.problem
        if problem.passes - self._refreshed_at >= STIFFNESS_LIFE or self._is_softened > softened:
            problem.refresh(softened)
            self._refreshed_at, self._is_softened = problem.passes, softened

    def _solve(self, guess: Vector, is_good: Test) -> tuple[Attempt, bool]:
        if self.settings.method == "newton":
            guess = newton(self.problem, guess, EXACT, 0.1 * self.settings.tolerance)
        return self._anderson.solve(guess, is_good)

    def _settle(self, is_good: Callable[[Attempt], bool], pause: Callable[[], None]) -> None:
        def solve(guess: Vector, rounds_done: int) -> tuple[Attempt, bool]:
            self._refresh(softened=self._is_softened and rounds_done < SOFTENED_ROUNDS)
            return self._solve(guess, lambda attempt, _: is_good(attempt))

        self._lag = settle(self.problem, solve, self._lag, pause).correction

    def _step(self, goal: float) -> tuple[bool, bool]:
        """Commit one step towards `goal`.

        Returns whether it ended there in equilibrium, and whether the ground jumped, as it does in
        a snap or a collapse, so that even the shortest step missed its prediction.
        """
        problem, rate, start = self.problem, self.settings.rate, self.problem.now.progress
        shortest = SHORTEST_STEP * rate * goal
        while True:
            allowed = min(max(self.size, shortest), rate * problem.longest_step(goal))
            parts = math.ceil((goal - start) / allowed - 1e-6)
            end = goal if parts <= 1 else start + (goal - start) / parts
            step, slowest = end - start, SHORTEST_SLOW_STEP * rate * end
            can_shorten = min(step, allowed) > shortest
            try:
                tried = self._try(end, goal, step / slowest)
            except NoStressError:
                if not can_shorten and self.trend is None:
                    raise
                self.forget()
                self.size = step / 4
                continue
            has_jumped = tried.bend > REJECTED_BEND or tried.balance.unbalance > REJECTED_UNBALANCE
            if can_shorten and has_jumped:
                self.size = step * min(max((BEND / tried.bend) ** 0.6, 0.1), 0.5)
            elif can_shorten and problem.is_driven and not tried.is_good and step > 2 * slowest:
                self.size = max(step / 4, slowest)  # a long step could pass a bifurcation by
            else:
                break
            self._anderson.forget()

        problem.commit(tried.balance)
        self.trend, self._lag = None if has_jumped else tried.motion / step, tried.lag
        for_speed = max(step * (ITERATIONS / tried.passes) ** 0.5, slowest)
        self.size = min(max(min(step * (BEND / tried.bend) ** 0.5, for_speed), step / 2), 2 * step)
        return tried.is_good and end == goal, has_jumped

    def _try(self, end: float, goal: float, length: float) -> TriedStep:
        """`length` is the step over the shortest that slowness could make it."""
        problem, norm, first_pass = self.problem, self.unknowns.norm, self.problem.passes
        self._refresh(softened=self.trend is not None)
        problem.begin_step(end)
        predicted = problem.predicted(self.trend)
        test = partial(self._tests.is_finished, length=length, is_recorded=end == goal)
        attempt, is_good = self._solve(predicted + self._lag, test)
        lag = attempt.correction if is_good else attempt.plain
        motion = attempt.balance.increment + lag - self._lag
        recorded = norm(problem.moved + motion) * goal / end
        bend = norm(motion - predicted) / (recorded * self.settings.rate**2 + 1e-300) + 1e-12
        return TriedStep(attempt.balance, is_good, problem.passes - first_pass, lag, motion, bend)
