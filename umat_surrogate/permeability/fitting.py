"""Fitting the permeability model to measured samples."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.measures import rms
from umat_surrogate.learning.network import Scaling, back_propagation, least_squares
from umat_surrogate.learning.search import folds
from umat_surrogate.permeability.formulas import hazen
from umat_surrogate.permeability.model import (
    FINES,
    NO_POROSITY,
    Features,
    PermeabilityModel,
    band_terms,
    features,
    log_kozeny_carman,
)
from umat_surrogate.permeability.sieve_curve import SieveCurve

SAMPLE_LIMITS = (30, 100_000)
SIEVES = 0.063 * 2.0 ** np.arange(11)
NETWORKS, UNITS, DECAY, ITERATIONS = 8, 10, 0.6, 400
COVERAGE = 0.9


class Sample(NamedTuple):
    curve: SieveCurve
    porosity: float | None
    k: float  # m/s at 10 °C


def _views(sample: Sample) -> Features:
    """As it was measured, as ordinary sieves would show it, and with no porosity."""
    sieved = SieveCurve(SIEVES, sample.curve.passing_at(SIEVES))
    pairs = (sample.curve, sample.porosity), (sieved, sample.porosity), (sample.curve, None)
    return np.array([features(*pair) for pair in pairs])


def _fit_mean(x: Features, log_k: np.ndarray, networks: int) -> PermeabilityModel:
    rows, target = x.reshape(-1, x.shape[-1]), (log_k[:, None] - log_kozeny_carman(x)).ravel()
    scaling, rng = Scaling.of(rows), np.random.default_rng(0)
    starts = rng.normal(0, 0.2, (networks, rows.shape[1] + 1, UNITS))
    fitted = [
        back_propagation(scaling(rows), target[:, None], s, DECAY, ITERATIONS) for s in starts
    ]
    clean = rows[:, FINES] <= np.quantile(rows[:, FINES], 0.3)
    return PermeabilityModel(scaling, fitted, float(np.median(target[clean])), np.zeros(4), {})


def _fit(x: Features, log_k: np.ndarray) -> PermeabilityModel:
    """The band is fitted to the errors of folds that were left out."""
    misses = np.zeros(x.shape[:2])
    for train, held in folds(len(x), 4, 1):
        misses[held] = np.abs(
            _fit_mean(x[train], log_k[train], 1).log_k(x[held])[0] - log_k[held, None]
        )
    terms = band_terms(x).reshape(-1, 3)
    band = least_squares(terms, misses.reshape(-1, 1), 1e-6)[:, 0]
    band *= np.quantile(misses.ravel() / np.maximum(terms @ band[:-1] + band[-1], 0.02), COVERAGE)
    return replace(_fit_mean(x, log_k, NETWORKS), band=band)


def fit(samples: list[Sample], credit: str = "") -> PermeabilityModel:
    """Fit all the samples. Its errors are from five other fits, each on the fifth it left out."""
    if not SAMPLE_LIMITS[0] <= len(samples) <= SAMPLE_LIMITS[1]:
        raise InputError(
            f"Fitting takes {SAMPLE_LIMITS[0]} to {SAMPLE_LIMITS[1]:,} sands, not {len(samples)}."
        )
    x, log_k = np.array(list(map(_views, samples))), np.log10([sample.k for sample in samples])
    misses, band = np.zeros((2, *x.shape[:2]))
    for train, held in folds(len(x), 5, 0):
        predicted, band[held], _ = _fit(x[train], log_k[train]).log_k(x[held])
        misses[held] = predicted - log_k[held, None]
    known = x[:, 0, NO_POROSITY] == 0
    groups = {
        "with porosity": (known, 0),
        "with porosity, sieves alone": (known, 1),
        "with no porosity": (np.ones_like(known), 2),
    }
    errors = {
        name: {
            "samples": int(rows.sum()),
            "RMSE": rms(misses[rows, view]),
            "coverage": float(np.mean(np.abs(misses[rows, view]) <= band[rows, view])),
            "Hazen": rms(np.log10(hazen(10 ** x[rows, view, 2])) - log_k[rows]),
            "Kozeny–Carman": rms(log_kozeny_carman(x[rows, view]) - log_k[rows]),
        }
        for name, (rows, view) in groups.items()
        if rows.any()
    }
    return replace(_fit(x, log_k), about={"samples": len(x), "credit": credit, "errors": errors})
