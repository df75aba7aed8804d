"""Curves that take a series of cyclic tests, each on a fresh specimen."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.settings import Settings
from umat_surrogate.element.cycles import LIQUID_RATIO, LIQUID_STRAIN, CyclicRecord
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.materials.material import Material, State
from umat_surrogate.mechanics.loading import Leg
from umat_surrogate.mechanics.programmes import Apparatus, Cyclic

ELASTIC_AMPLITUDE = 1e-7  # at which G0 is read
Columns = dict[str, np.ndarray]


class ModulusReduction(Settings):
    """G/G0 and damping against strain, read in the last of a few cycles of each amplitude."""

    kind: Literal["modulus-reduction"] = "modulus-reduction"
    apparatus: Apparatus = "simple-shear"
    drained: bool = True
    amplitudes: list[Annotated[float, Field(gt=0, le=0.5)]] = Field(
        [1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2], min_length=1, max_length=1000
    )
    cycles: int = Field(3, ge=1, le=1000)

    def run(self, material: Material, start: State) -> Columns:
        def last_cycle(amplitude: float) -> dict[str, float]:
            test = Cyclic(
                apparatus=self.apparatus,
                drained=self.drained,
                amplitude=amplitude,
                cycles=self.cycles,
            )
            history = PointDriver(material, start).run(test.legs(start.stress[0]), every_step=True)
            if history.failure:
                raise ConvergenceError(f"The cycles of {amplitude:g} stopped: {history.failure}.")
            return {key: rows[-1] for key, rows in CyclicRecord.of(history, test).table().items()}

        rows = [last_cycle(amplitude) for amplitude in sorted(self.amplitudes)]
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0] if key != "cycle"}
        elastic = last_cycle(ELASTIC_AMPLITUDE)["shear_modulus"]
        return columns | {"modulus_ratio": columns["shear_modulus"] / elastic}


class LiquefactionResistance(Settings):
    """Cycles to liquefaction against the cyclic stress ratio, which is τ/σ′v in simple shear and
    q/(2·σ′r) in a triaxial test."""

    kind: Literal["liquefaction"] = "liquefaction"
    apparatus: Apparatus = "simple-shear"
    cyclic_stress_ratios: list[Annotated[float, Field(gt=0, le=2)]] = Field(
        [0.05, 0.065, 0.08, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4], min_length=1, max_length=1000
    )
    cycles: int = Field(200, ge=1, le=10_000)  # at most

    def run(self, material: Material, start: State) -> Columns:
        """The cycles are NaN where the specimen did not liquefy."""
        ratios = sorted(self.cyclic_stress_ratios)
        cycles = [self._cycles(material, start, ratio) or np.nan for ratio in ratios]
        return {"cyclic_stress_ratio": np.array(ratios), "cycles_to_liquefaction": np.array(cycles)}

    def _cycles(self, material: Material, start: State, ratio: float) -> int | None:
        stress, is_triaxial = start.stress[0], self.apparatus == "triaxial"
        held = 0 if is_triaxial else 2
        if stress[held] >= 0:
            raise InputError("A liquefaction test needs a pressure above zero.")
        test = Cyclic(
            apparatus=self.apparatus,
            drained=False,
            stress_amplitude=-ratio * stress[held] * (2 if is_triaxial else 1),
            amplitude=LIQUID_STRAIN,
            cycles=self.cycles,
        )
        driver = PointDriver(material, start)

        def until_liquid() -> Iterator[Leg]:
            for leg in test.legs(stress):
                before = driver.strain
                yield leg
                has_run_away = np.abs(driver.strain - before).max() >= LIQUID_STRAIN
                if has_run_away or driver.stress()[held] / stress[held] <= 1 - LIQUID_RATIO:
                    return

        history = driver.run(until_liquid(), every_step=True)
        return CyclicRecord.of(history, test).cycles_to_liquefaction()


Series = ModulusReduction | LiquefactionResistance
