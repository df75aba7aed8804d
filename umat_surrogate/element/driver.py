"""One material point under mixed stress and strain control."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.materials.material import Material, State, Step
from umat_surrogate.mechanics.loading import Increment, Leg, increments
from umat_surrogate.mechanics.tensors import Voigt

# Strain is a straight line within a step, and only its ends meet the prescribed stresses. So
# steps are short, however few records are asked for, and shortest just after a turn.
FIRST_STEP = 2e-5
LARGEST_STEP = 5e-4
STEP_GROWTH = 0.3  # as a share of the strain since the turn
TOLERANCE = 1e-11  # on a stress, relative to the largest
MAX_ITERATIONS = 30
MAX_FLOW_STEPS = 10_000
MAX_STRAIN = 1.0  # spent on one record; a prescribed stress that takes more is a failure


@dataclass(frozen=True)
class History:
    strain: Float[np.ndarray, "records 6"]
    state: State  # with a row for each record
    failure: str | None = None  # why the test stopped early, if it did
    record_rows: list[int] | None = None  # where increments end, if every step was kept

    @property
    def stress(self) -> Float[np.ndarray, "records 6"]:
        return self.state.stress

    def records(self) -> "History":
        """Without the steps within increments."""
        rows = slice(None) if self.record_rows is None else self.record_rows
        return History(self.strain[rows], self.state[rows], self.failure)


class PointDriver:
    def __init__(self, material: Material, state: State) -> None:
        self.material, self.state = material, state
        self.strain = np.zeros(6)
        self._last_step, self._last_loading = np.zeros(6), np.zeros(12)
        self._since_turn = 0.0

    def stress(self) -> Voigt:
        return self.state.stress[0]

    def run(self, legs: Iterable[Leg], every_step: bool = False) -> History:
        return self.follow(increments(legs, self.stress), every_step)

    def follow(self, loading: Iterable[Increment], every_step: bool = False) -> History:
        """Record the start and the end of each increment, or else every step within them."""
        rows, ends, failure = [(self.strain, self.state.variables[0])], [0], None
        try:
            for increment in loading:
                steps = [(self.strain, self.state.variables[0]) for _ in self._steps(increment)]
                rows += steps if every_step else steps[-1:]
                ends.append(len(rows) - 1)
        except ConvergenceError as error:
            failure = str(error)
        strain, variables = map(np.array, zip(*rows, strict=True))
        return History(strain, State(variables), failure, ends if every_step else None)

    def _steps(self, increment: Increment) -> Iterator[None]:
        control, first_stress, first_strain = increment.control, self.stress(), self.strain
        change = control @ (increment.stress - first_stress)
        self._notice_turn(increment.strain, change)
        driven = np.abs(increment.strain).max()
        done, share = 0.0, 1.0
        while done < 1:
            allowed = min(FIRST_STEP + STEP_GROWTH * self._since_turn, LARGEST_STEP)
            equal_steps = np.ceil((1 - done) * driven / allowed - 1e-9)
            share = min(share, (1 - done) / max(equal_steps, 1))
            target = first_stress + (done + share) * change
            found = self._solve(increment, share, target, allowed)
            if found is not None and increment.limit:
                before = increment.limit.excess(self.stress())
                after = increment.limit.excess(found[1].stress[0])
                if before < 0 and after > 1e-6 * np.abs(first_stress).max() + 1e-9:
                    share *= min(max(before / (before - after), 0.01) * (1 + 1e-7), 0.999)
                    continue
            if found is None:
                share /= 3
                if share > 1e-5:
                    continue
                self._flow(increment, target, first_strain)
                share = 1e-3
                continue
            self._accept(*found)
            done, share = (1.0 if done + share > 1 - 1e-12 else done + share), 2 * share
            yield
            if increment.limit and increment.limit.excess(self.stress()) >= 0:
                return

    def _notice_turn(self, strain: Voigt, stress_change: Voigt) -> None:
        loading = np.concatenate([strain, np.zeros(6) if strain.any() else stress_change])
        loading /= np.linalg.norm(loading) + 1e-300
        if loading @ self._last_loading < 0.9:
            self._since_turn, self._last_step = 0.0, np.zeros(6)
        self._last_loading = loading

    def _accept(self, strain: Voigt, step: Step) -> None:
        self.strain, self.state, self._last_step = self.strain + strain, step.state, strain
        self._since_turn += np.abs(strain).max()

    def _solve(
        self, increment: Increment, share: float, target: Voigt, allowed: float
    ) -> tuple[Voigt, Step] | None:
        """Newton's method for the free strains. None if it needs a smaller step."""
        control, strain = increment.control, share * increment.strain
        if not control.any():
            return strain, self.material.update(self.state, strain[None], tangent=False)
        # The first guess goes on in the direction of the last step.
        free, driven = control @ self._last_step, np.abs(strain).max()
        last_driven = np.abs(self._last_step - free).max()
        strain = strain + free * driven / max(last_driven, driven / 3, 1e-300)
        tolerance = TOLERANCE * max(np.abs(control @ target).max(), np.abs(self.stress()).max(), 1)
        for _ in range(MAX_ITERATIONS):
            step = self.material.update(self.state, strain[None])
            miss = control @ (target - step.stress[0])
            if np.abs(miss).max() < tolerance:
                return (strain, step) if np.abs(strain).max() < 2.5 * allowed else None
            assert step.tangent is not None
            correction = np.linalg.lstsq(control @ step.tangent[0] @ control, miss, rcond=1e-10)[0]
            strain = strain + correction * min(1, allowed / (np.abs(correction).max() + 1e-300))
        return None

    def _flow(self, increment: Increment, target: Voigt, first_strain: Voigt) -> None:
        """Let the specimen deform, as under a dead load, until it carries the target again.

        That is how it crosses an open gap or a dip in strength, where no nearby solution exists.
        """
        control = increment.control
        for steps in count():
            if np.abs(self.strain - first_strain).max() > MAX_STRAIN or steps > MAX_FLOW_STEPS:
                break
            miss = control @ (target - self.stress())
            stiffness = control @ self.material.elastic_stiffness(self.state)[0] @ control
            strain = np.linalg.lstsq(stiffness, miss, rcond=1e-10)[0]
            strain *= min(FIRST_STEP * (1 + steps / 50), LARGEST_STEP) / (
                np.abs(strain).max() + 1e-300
            )
            self._accept(strain, self.material.update(self.state, strain[None], tangent=False))
            has_passed = (target - self.stress()) @ strain <= 0
            if has_passed and self._solve(increment, 0.0, target, LARGEST_STEP) is not None:
                return
        raise ConvergenceError("the specimen cannot carry the prescribed stress")
