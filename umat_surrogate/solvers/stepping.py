"""From one recorded step to the next, in internal steps whose size is steered."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from umat_surrogate.core.errors import CollapseError, ConvergenceError, NoStressError
from umat_surrogate.solvers.anderson import Anderson
from umat_surrogate.solvers.newton import newton
from umat_surrogate.solvers.problem import Attempt, Problem, Vector
from umat_surrogate.solvers.settings import SolverSettings

AIM = 0.3
LOCAL = 1.0
LOCAL_DRIVEN = 10.0
LOCAL_STEP = 1e9
REST = 0.3
BEND = 0.003
ITERATIONS = 10
SMALLEST = 1e-3
REFRESH = 60
LEFT = 1.0
VERBOSE = False
RELATIVE = 1e9


class Reached(NamedTuple):
    method: str
    iterations: int


class Stepper:
    def __init__(self, problem: Problem, settings: SolverSettings, is_driven: bool) -> None:
        self.problem, self.settings, self.unknowns = problem, settings, problem.unknowns
        self.is_driven = is_driven
        self.size = np.inf
        self.trend: Vector | None = None
        self._left = np.zeros_like(problem.displacement)
        self._anderson = Anderson(problem)
        self._refreshed = problem.passes

    def _is_near(self, attempt: Attempt) -> bool:
        tol = self.settings.tolerance
        return attempt.balance.unbalance <= AIM * tol and (LOCAL_STEP > 1e8 or self.problem.local_unbalance(attempt.plain) <= LOCAL_STEP * tol)

    def _is_settled(self, attempt: Attempt) -> bool:
        problem, tol = self.problem, self.settings.tolerance
        if not attempt.balance.unbalance <= AIM * tol:
            return False
        if not self.is_driven:
            left, moved = self.unknowns.largest(attempt.correction, problem.moved + attempt.balance.increment)
            if left > REST * tol * moved:
                return False
        return problem.local_unbalance(attempt.plain) <= (LOCAL_DRIVEN if self.is_driven else LOCAL) * tol

    def _solve(self, guess, test):
        problem = self.problem
        if problem.passes - self._refreshed >= REFRESH:
            problem.refresh()
            self._refreshed = problem.passes
        if self.settings.method == "newton":
            guess = newton(problem, guess, 1e-10, 0.1 * self.settings.tolerance)
        return self._anderson.solve(guess, test)

    def advance(self, goal: float, between: Callable[[], None] = lambda: None) -> Reached:
        problem, first, settled = self.problem, self.problem.passes, False
        while (start := problem.now.progress) < goal:
            smallest = SMALLEST * goal * self.settings.rate
            size = min(max(min(self.size, RELATIVE * max(start, 0.01)), smallest), problem.longest_step(goal) * self.settings.rate)
            parts = max(np.ceil((goal - start) / size - 1e-6), 1)
            end = goal if parts == 1 else start + (goal - start) / parts
            step, before = end - start, problem.passes
            problem.begin_step(end)
            predicted = problem.predicted(self.trend)
            can_cut = min(step, size) > smallest * 1.01
            try:
                attempt, good = self._solve(predicted + LEFT * self._left, self._is_settled if end == goal else self._is_near)
            except NoStressError:
                if not can_cut:
                    raise
                self.size = step / 4
                continue
            left = attempt.correction if good else attempt.plain
            exact = attempt.balance.increment + left - self._left
            miss, scale = self.unknowns.norm(exact - predicted), self.unknowns.norm(problem.moved + exact)
            bend = miss / (scale * goal / end + 1e-300) / (BEND * self.settings.rate**2)
            iterations = problem.passes - before
            if VERBOSE:
                print(f"{end:.5f} h={step:.2e} it={iterations} unb={attempt.balance.unbalance:.1e} loc={problem.local_unbalance(attempt.plain):.1e} bend={bend:.2f} {good}")
            if can_cut and (bend > 4 or attempt.balance.unbalance > 3 * self.settings.tolerance):
                self.size = step * np.clip((bend + 1e-9) ** -0.6, 0.1, 0.5)
                self._anderson.forget()
                continue
            problem.commit(attempt.balance)
            self.trend, self._left = exact / step, left
            growth = (bend + 1e-9) ** -0.5
            if end < goal or not self._is_near(attempt):
                growth = min(growth, (ITERATIONS / iterations) ** 0.5)
            growth = np.clip(growth, 0.5, 2)
            self.size = max(step * growth, size * (growth >= 1)) if size < np.inf else step * growth
            settled = good and end == goal
            if attempt.balance.unbalance > self.settings.tolerance:
                self._settle(self._is_near, between)
            between()
        if not settled:
            self._settle(self._is_settled, between)
        return Reached("anderson", problem.passes - first)

    def _settle(self, test, between) -> None:
        problem = self.problem
        origin, before, guess = problem.displacement, problem.moved, self._left
        problem.begin_step(problem.now.progress)
        for _ in range(200):
            last = problem.now.size
            b = problem.passes
            attempt, good = self._solve(guess, test)
            problem.commit(attempt.balance)
            self._left = attempt.correction if good else attempt.plain
            run = problem.displacement - origin
            far, plain, whole = self.unknowns.largest(run, attempt.plain, before)
            driving = self.unknowns.sums(attempt.balance.residual @ attempt.balance.increment)[0] > 0
            if VERBOSE:
                print(f"   settle it={problem.passes - b} unb={attempt.balance.unbalance:.1e} loc={problem.local_unbalance(attempt.plain):.1e} far={far:.2e} plain={plain:.1e} whole={whole:.1e} {driving} {good}")
            if good:
                return
            if driving and far > whole and far > 1000 * plain:
                raise CollapseError("the ground keeps moving, so it has collapsed")
            guess = attempt.balance.increment * (2 if driving and attempt.balance.size > 0.7 * last else 0) + attempt.plain
        raise ConvergenceError(f"the iteration stalled at an unbalance of {problem.now.unbalance:.2g}")

    def forget(self) -> None:
        self.trend, self.size, self._left = None, np.inf, 0 * self._left
        self._anderson.forget()
