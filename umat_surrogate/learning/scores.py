"""Blind errors: a material runs each test from its first record alone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from pydantic import TypeAdapter

from umat_surrogate.core.errors import SurrogateError
from umat_surrogate.core.measures import rms
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.learning.replay import completed, replay
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.programmes import Oedometer, Programme, StandardTest
from umat_surrogate.mechanics.tensors import (
    DUAL_BASIS,
    IDENTITY,
    Voigt,
    triaxial_stress,
)

Curve = Float[np.ndarray, " records"]
Curves = Float[np.ndarray, "runs records"]
_PROGRAMME: TypeAdapter[StandardTest] = TypeAdapter(Programme)  # type: ignore[arg-type]


def sequence_errors(sequence: Sequence, history: History) -> tuple[float, float]:
    """RMS |Δs| in % of the peak |s|, and RMS Δεv in points. NaN for what was not measured."""
    measured = sequence.stress @ DUAL_BASIS.T
    miss = np.linalg.norm(history.stress @ DUAL_BASIS.T - measured, axis=1)
    volume_miss = (history.strain - sequence.strain + sequence.strain[0]) @ IDENTITY
    if sequence.about.get("control") in ("drained", "undrained"):
        # As on a logger's records, which are evenly spread in strain, whatever was kept of them.
        spacing = np.gradient(np.r_[0, np.cumsum(np.abs(np.diff(sequence.strain[:, 2])))])
        miss, volume_miss = (x * np.sqrt(spacing / spacing.mean()) for x in (miss, volume_miss))
    return 100 * rms(miss) / np.linalg.norm(measured, axis=1).max(), 100 * rms(volume_miss)


def replay_errors(material: Material, sequences: list[Sequence]) -> dict[str, float]:
    """The means of `sequence_errors`."""
    stress, volume = np.array([sequence_errors(s, replay(material, s)) for s in sequences]).T
    errors = {"sequences": len(sequences), "volume": float(volume.mean())}
    return errors | ({} if np.isnan(stress).all() else {"stress": float(np.nanmean(stress))})


def or_why_not(score: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """A test that the model cannot run is a finding, and no reason to lose the model."""
    try:
        return score(*arguments)
    except SurrogateError as error:
        return {"failure": str(error)}


def errors_by_test(material: Material, sequences: list[Sequence]) -> dict[str, dict[str, Any]]:
    """Of whatever each kind of test leaves to the material."""

    def errors(sequence: Sequence) -> dict[str, Any]:
        stress, volume = sequence_errors(sequence, replay(material, sequence))
        kind = sequence.about.get("control", "path")
        found = {"stress": stress, "volume": np.nan if kind == "undrained" else volume}
        return {"kind": kind} | {key: value for key, value in found.items() if np.isfinite(value)}

    return {sequence.name: or_why_not(errors, sequence) for sequence in sequences}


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
        """The stress that the packings were meant to start from, or the mean of their own K0."""
        if self.runs[0].about.get("consolidation") == "one-dimensional":
            return np.asarray(self.stress[:, 0].mean(axis=0))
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
            programme: StandardTest = _PROGRAMME.validate_python(settings)
            ensembles.append(Ensemble(str(group), str(test), programme, runs))
        else:
            others += runs
    return ensembles, others


@dataclass(frozen=True)
class Score:
    """RMS distances from the mean of the runs."""

    model: float
    scatter: float  # of one run, on average
    allowance: float  # is good enough, however small the scatter

    @property
    def met(self) -> bool:
        return self.model <= max(self.scatter, self.allowance)

    @classmethod
    def of(cls, predicted: Curve, runs: Curves, unit: float, allowance: float) -> "Score":
        mean = runs.mean(axis=0)
        scatter = float(np.mean([rms(run - mean) for run in runs]))
        return cls(rms(predicted - mean) / unit, scatter / unit, allowance)

    @classmethod
    def of_peak(cls, predicted: Curve, runs: Curves, allowance: float = 4.0) -> "Score":
        """In per cent of the mean's peak."""
        return cls.of(predicted, runs, float(np.abs(runs.mean(axis=0)).max() / 100), allowance)


def shear_stress(stress: np.ndarray, programme: StandardTest) -> np.ndarray:
    """τ13 in a shear test, and q = σa − σr in any other, with its sign."""
    if programme.legs(-IDENTITY)[0].strain[4]:
        return stress[..., 4]
    return (stress[..., 0] + stress[..., 1]) / 2 - stress[..., 2]


def secant_modulus(stress: np.ndarray, strain: np.ndarray) -> np.ndarray:
    """τ13/γ13 at each record after the first."""
    return (stress[..., 1:, 4] - stress[..., :1, 4]) / strain[..., 1:, 4]


def is_small_strain(ensemble: Ensemble) -> bool:
    """Whether it is a monotonic shear test whose first records are in the elastic range."""
    shear = ensemble.strain[0, :, 4]
    return bool(len(shear) > 2 and (np.diff(shear) > 1e-7).all() and shear[2] <= 2e-5)


def ensemble_scores(ensemble: Ensemble, history: History) -> dict[str, Score]:
    """Volumetric strain is in points, and all else in per cent of its peak."""
    programme = ensemble.programme

    def score(curve: Callable[[np.ndarray, np.ndarray], np.ndarray], *allowance: float) -> Score:
        runs = curve(ensemble.stress, ensemble.strain)
        return Score.of_peak(curve(history.stress, history.strain), runs, *allowance)

    scores = {"stress": score(lambda stress, _: shear_stress(stress, programme))}
    if getattr(programme, "drained", True):
        scores["volume"] = Score.of(
            history.strain @ IDENTITY, ensemble.strain @ IDENTITY, 0.01, 0.3
        )
    if is_small_strain(ensemble):
        scores["G0"] = score(lambda *x: secant_modulus(*x)[..., 1:2], 10.0)
        scores["G/G0"] = score(lambda *x: (g := secant_modulus(*x))[..., 1:] / g[..., 1:2])
    if isinstance(programme, Oedometer):
        n = programme.records
        scores["K0"] = score(lambda stress, _: stress[..., n, :2].mean(-1) / stress[..., n, 2])
        if len(programme.stresses) >= 3:
            scores["reloading modulus"] = score(
                lambda *x: np.divide(*(v[..., 3 * n, 2] - v[..., 2 * n, 2] for v in x))
            )
    return scores
