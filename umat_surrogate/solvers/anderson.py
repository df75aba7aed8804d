"""Iteration on a fixed stiffness K, with Anderson's acceleration. It needs no tangent.

For a trial increment x with the residual r, the plain correction is f = K⁻¹·r. The differences
ΔX, ΔR and ΔF between recent trials show where the ground is softer than K, and give a better one:

    γ minimises (r − γ·ΔR)·K⁻¹·(r − γ·ΔR),    correction = f − γ·(ΔX + ΔF)
"""

from collections.abc import Callable

import numpy as np

from umat_surrogate.core.errors import NoStressError
from umat_surrogate.solvers.problem import Attempt, Balance, Problem, Vector

DEPTH = 10  # differences that are kept
DAMPING = 1e-6  # added to the diagonal of the least-squares problem, as a share of it
LONGEST = 50  # a correction's largest entry, over that of f
MOST_ITERATIONS = 20
DIVERGED = 30  # times the least residual so far

Test = Callable[[Attempt, int], bool]  # of a trial, and its iterations since any instability


class Anderson:
    """It keeps its differences from step to step, for as long as K stays the same."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.unknowns = problem, problem.unknowns
        self._residuals, self._motions = np.empty((2, DEPTH, len(problem.displacement)))
        self._products = np.zeros((DEPTH, DEPTH))  # ΔR·K⁻¹·ΔRᵀ
        self._stored, self._version = 0, -1
        self._steady = 0  # iterations of this solve since it last met an instability
        self._last: tuple[Vector, Vector, Vector] | None = None

    def forget(self) -> None:
        self._stored, self._last = 0, None

    def _assess(self, balance: Balance) -> Attempt:
        """The corrections that would follow a trial, which joins the differences."""
        residual, plain = balance.residual, self.problem.correction(balance.residual)
        if self._version != self.problem.stiffness_version:
            self.forget()
            self._version = self.problem.stiffness_version
        if self._last is not None:
            self._store(
                balance.increment - self._last[0], residual - self._last[1], plain - self._last[2]
            )
        self._last = balance.increment, residual, plain
        return Attempt(balance, plain, self._accelerated(residual, plain))

    def _store(self, motion: Vector, residual: Vector, plain: Vector) -> None:
        row, self._stored = self._stored % DEPTH, self._stored + 1
        used = min(self._stored, DEPTH)
        self._residuals[row], self._motions[row] = residual, motion + plain
        products = self.unknowns.sums(self._residuals[:used] @ plain)[0]
        self._products[row, :used] = self._products[:used, row] = products

    def _accelerated(self, residual: Vector, plain: Vector) -> Vector:
        if not (used := min(self._stored, DEPTH)):
            return plain
        products = self._products[:used, :used]
        damped = products + np.diag(DAMPING * np.abs(products.diagonal()) + 1e-300)
        shares = np.linalg.solve(damped, self.unknowns.sums(self._residuals[:used] @ plain)[0])
        correction = plain - shares @ self._motions[:used]
        if not self.unknowns.sums(correction @ residual)[0] > 0:
            # Against the residual, it would lead to an unstable equilibrium.
            self._stored = self._steady = 0
            return plain
        longest, plain_longest = self.unknowns.largest(correction, plain)
        return correction * min(LONGEST * plain_longest / longest, 1)

    def solve(self, guess: Vector, is_good: Test) -> tuple[Attempt, bool]:
        """The first trial that passes the test, or else the best; and whether it passed.

        It can be committed. If a material cannot even start on the way, that error is raised.
        """
        problem, self._last, self._steady = self.problem, None, 0
        best = latest = self._assess(problem.trial(guess))
        for iteration in range(MOST_ITERATIONS):
            has_passed = is_good(latest, self._steady)
            # A guess can be wild in a stiff term, so it is corrected before anything switches.
            if (has_passed or iteration) and problem.revise():
                best = latest = self._assess(problem.trial(latest.balance.increment))
            elif has_passed:
                return latest, True
            self._steady += 1
            try:
                balance = problem.trial(latest.balance.increment + latest.correction)
            except NoStressError:
                if latest.balance.increment is guess and not self._stored:
                    raise
                balance = None
            if balance and balance.size <= DIVERGED * best.balance.size:
                latest = self._assess(balance)
                best = latest if balance.size < best.balance.size else best
            elif self._stored:  # the differences misled it, so it goes back and does without them
                self.forget()
                best = latest = self._assess(problem.trial(best.balance.increment))
            else:
                break
        if best is not latest or balance is not latest.balance:
            problem.trial(best.balance.increment)
        self.forget()  # they did not lead to equilibrium, and would mislead the next step too
        return best, False
