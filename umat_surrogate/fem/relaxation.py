"""Damped pseudo-dynamics with the elastic stiffness K as the mass, for where Newton fails.

    v ← β·v + K⁻¹·residual + (1 − β)·h·(the stage's elastic response)

Each pass applies v and commits it, so the soil can run through a snap as a real one would. The
rate h is steered to keep the unbalance, and the share of the power that it takes, small.
"""

from collections.abc import Callable

import numpy as np

from umat_surrogate.cases.schema import Solver
from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.fem.equilibrium import Equilibrium

MOMENTUM = 0.97  # β; nearer to 1 it rings, which shakes the sand and lowers the load
REFRESH_PASSES = 200
UNBALANCE_AIM = 0.7  # of the tolerance
LOST_POWER_AIM = 0.01
LARGEST_OVERLOAD = 0.002
AT_REST = 0.01  # of the tolerance
STEERING = 0.01  # the most that ln h changes in a pass; it must be slower than 1 − β
STALLED_PASSES = 5000  # with no progress to speak of
RUNAWAY = 0.1  # the displacement in one step, as a share of the mesh's size, that is a collapse


class Relaxation:
    def __init__(self, system: Equilibrium, solver: Solver, step: float) -> None:
        self.system, self.solver, self.step = system, solver, step
        self.rate = step / 200  # h, in progress per pass
        self.stop()

    def stop(self) -> None:
        """Come to rest. The next call starts afresh."""
        self._velocity, self._speed = self.system.unknowns.zeros(), 0.0
        self._age, self._powers = REFRESH_PASSES, np.zeros(2)
        self._holding, self._last_power = False, 0.0

    def refresh(self) -> None:
        """Build the mass again before the next pass."""
        self._age = REFRESH_PASSES

    def advance(self, goal: float, between_passes: Callable[[], None]) -> int:
        """Load until the progress is `goal`, and settle there. Returns the number of passes."""
        system, passes = self.system, 0
        origin, marked = system.displacement.copy(), (system.now.progress, 0)
        self._load_driven = not system.unknowns.norm(system.loading.motion)
        while passes == 0 or system.now.progress < goal or not self._settled():
            try:
                self._pass(goal)
            except InputError as error:
                raise ConvergenceError(f"the motion became unstable ({error})") from None
            passes += 1
            if system.now.progress > marked[0] + 0.01 * self.step:
                marked = system.now.progress, passes
            if passes % 50 == 0:
                between_passes()
                moved = np.abs(system.displacement - origin).max(initial=0)
                if system.unknowns.domain.anywhere(moved > RUNAWAY * system.unknowns.domain.size):
                    raise ConvergenceError("the ground keeps moving, so it has collapsed")
                if passes - marked[1] > STALLED_PASSES / self.solver.rate:
                    raise ConvergenceError(
                        f"the unbalance stayed at {system.now.unbalance:.2g}, so the ground has "
                        "probably collapsed"
                    )
        return passes

    def _settled(self) -> bool:
        """A small residual is not enough under dead loads: it can still be driving a collapse.

        The share of the loads' power that goes into the residual is then the overload.
        """
        share = self.system.now.unbalance / self.solver.tolerance
        at_rest = share <= AT_REST or (self._holding and self._lost_power() <= LARGEST_OVERLOAD)
        return share <= 1 and (at_rest or not self._load_driven)

    def _lost_power(self) -> float:
        return abs(self._powers[0]) / (abs(self._powers[1]) + 1e-300)

    def _pass(self, goal: float) -> None:
        system, now = self.system, self.system.now
        if self._age >= REFRESH_PASSES:
            self._response, self._age = system.elastic_response(), 0
        self._age += 1
        room = goal - now.progress
        # While the load is held, soil that coasted on would unload itself. So it is stopped at
        # first, and again whenever it moves against the force on it.
        if room == 0 and (not self._holding or self._last_power < 0):
            self._velocity, self._speed = system.unknowns.zeros(), 0.0
        self._holding = room == 0
        push = (1 - MOMENTUM) * self.rate * (room > 0)
        correction = np.where(system.loading.fixed, 0, system.elastic.sweep(now.residual))
        self._velocity = MOMENTUM * self._velocity + correction + push * self._response
        self._speed = MOMENTUM * self._speed + push

        # The pass that reaches the goal is cut short, to land on it.
        share = room / self._speed if self._speed > room else 1.0
        progress = goal if self._speed > room else now.progress + self._speed
        system.commit(system.trial(share * self._velocity, progress))
        self._steer()

    def _steer(self) -> None:
        now, loading = self.system.now, self.system.loading
        applied = now.forces + now.residual - loading.first_forces
        powers = self.system.unknowns.sums(now.residual @ self._velocity, applied @ self._velocity)
        self._powers = MOMENTUM * self._powers + powers
        self._last_power = powers[0]
        if self._holding and self._load_driven:
            return
        unbalance = now.unbalance / (UNBALANCE_AIM * self.solver.tolerance)
        haste = max(unbalance, self._lost_power() / LOST_POWER_AIM) / self.solver.rate
        self.rate *= np.exp(-STEERING * np.clip(np.log(haste + 1e-300), -1, 1))
        self.rate = float(np.clip(self.rate, 1e-4 * self.step, 0.1 * self.step * self.solver.rate))
