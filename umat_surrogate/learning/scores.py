"""Blind errors: a material runs each test from its first record alone."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Float
from pydantic import TypeAdapter

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.loading import PRESSURE_CONTROL, Increment
from umat_surrogate.mechanics.programmes import Programme, StandardTest
from umat_surrogate.mechanics.tensors import (
    DEVIATOR_BASIS,
    DUAL_BASIS,
    IDENTITY,
    Voigt,
    pressure,
    triaxial_stress,
)

Curve = Float[np.ndarray, " records"]
Curves = Float[np.ndarray, "runs records"]


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def replay(material: Material, sequence: Sequence) -> History:
    """Follow a sequence's shear strain and pressure. Shear stress and volume are then blind."""
    stress, e = sequence.stress[:1], sequence.void_ratio[0]
    start = material.initial_state(stress, e, uniformity=sequence.uniformity)
    deviators = sequence.strain @ DEVIATOR_BASIS.T @ DUAL_BASIS
    targets = -np.maximum(pressure(sequence.stress[1:]), 0)[:, None] * IDENTITY
    loading = [
        Increment(PRESSURE_CONTROL, after - before, target)
        for (before, after), target in zip(pairwise(deviators), targets, strict=True)
    ]
    return completed(PointDriver(material, start).follow(loading), sequence.name)


def completed(history: History, name: str) -> History:
    if history.failure:
        raise ConvergenceError(f"The model could not finish the test {name}: {history.failure}.")
    return history


def replay_errors(material: Material, sequences: list[Sequence]) -> dict[str, float]:
    """Means over the sequences: RMS |Δs| in % of the peak |s|, and RMS Δεv in points."""
    stress_errors, volume_errors = [], []
    for sequence in sequences:
        history = replay(material, sequence)
        measured = sequence.stress @ DUAL_BASIS.T
        miss = np.linalg.norm(history.stress @ DUAL_BASIS.T - measured, axis=1)
        stress_errors.append(100 * rms(miss) / np.linalg.norm(measured, axis=1).max())
        volume_miss = (history.strain - sequence.strain + sequence.strain[0]) @ IDENTITY
        volume_errors.append(100 * rms(volume_miss))
    return {
        "sequences": len(sequences),
        "stress": float(np.mean(stress_errors)),
        "volume": float(np.mean(volume_errors)),
    }


@dataclass(frozen=True)
class Ensemble:
    """One standard test, run on several packings of one specimen."""

    group: str
    test: str
    programme: StandardTest
    runs: list[Sequence]

    @property
    def strain(self) -> Float[np.ndarray, "runs records 6"]:
        return np.array([run.strain for run in self.runs])

    @property
    def stress(self) -> Float[np.ndarray, "runs records 6"]:
        return np.array([run.stress for run in self.runs])

    @property
    def starting_stress(self) -> Voigt:
        """The stress that the packings were meant to start from."""
        conditions = self.runs[0].about["conditions"]
        axial = 3 * conditions["pressure"] / (1 + 2 * conditions["stress_ratio"])
        return triaxial_stress(axial, conditions["stress_ratio"] * axial)

    @property
    def void_ratio(self) -> float:
        return float(np.mean([run.void_ratio[0] for run in self.runs]))

    def predict(self, material: Material) -> History:
        stress = self.starting_stress
        start = material.initial_state([stress], self.void_ratio, self.runs[0].uniformity)
        history = PointDriver(material, start).run(self.programme.legs(stress))
        return completed(history, f"{self.group}, {self.test}")


def split_ensembles(sequences: list[Sequence]) -> tuple[list[Ensemble], list[Sequence]]:
    """The repeated standard tests among the sequences, and all the others."""
    repeats = defaultdict(list)
    for sequence in sequences:
        about = sequence.about
        repeats[about.get("group"), about.get("test"), repr(about.get("conditions"))].append(
            sequence
        )
    ensembles, others = [], []
    for (group, test, _), runs in repeats.items():
        settings = runs[0].about.get("programme", {})
        # A test that turns at a stress has its records in different places in each run.
        is_standard = settings.get("kind", "random") != "random" and not settings.get(
            "stress_amplitude"
        )
        if is_standard and len(runs) > 1 and len({len(run) for run in runs}) == 1:
            programme: StandardTest = TypeAdapter(Programme).validate_python(settings)
            ensembles.append(Ensemble(str(group), str(test), programme, runs))
        else:
            others += runs
    return ensembles, others


@dataclass(frozen=True)
class Score:
    """RMS distances from the mean of the runs."""

    model: float
    scatter: float  # of one run, on average

    @classmethod
    def of(cls, predicted: Curve, runs: Curves, unit: float) -> "Score":
        mean = runs.mean(axis=0)
        scatter = float(np.mean([rms(run - mean) for run in runs]))
        return cls(rms(predicted - mean) / unit, scatter / unit)

    @classmethod
    def of_peak(cls, predicted: Curve, runs: Curves) -> "Score":
        """In per cent of the mean's peak."""
        return cls.of(predicted, runs, np.abs(runs.mean(axis=0)).max() / 100)


def shear_stress(stress: np.ndarray, programme: StandardTest) -> np.ndarray:
    """τ13 in a shear test, and q = σa − σr in any other, with its sign."""
    if programme.legs(-IDENTITY)[0].strain[4]:
        return stress[..., 4]
    return (stress[..., 0] + stress[..., 1]) / 2 - stress[..., 2]


def ensemble_scores(ensemble: Ensemble, history: History) -> dict[str, Score]:
    """Shear stress in % of its peak, and volumetric strain in points."""
    programme = ensemble.programme
    return {
        "stress": Score.of_peak(
            shear_stress(history.stress, programme), shear_stress(ensemble.stress, programme)
        ),
        "volume": Score.of(history.strain @ IDENTITY, ensemble.strain @ IDENTITY, 0.01),
    }
