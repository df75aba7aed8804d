"""Errors of the forecasters, beside two baselines, over the records after the first window."""

from collections.abc import Mapping

import numpy as np

from umat_surrogate.core.measures import explained_variance_ratio, mape, r_squared
from umat_surrogate.forecasting.curves import OUTPUTS, Curves, Tests
from umat_surrogate.forecasting.forecaster import WINDOW, Forecaster
from umat_surrogate.forecasting.network import KINDS


def predictions(forecasters: Mapping[str, Forecaster], tests: Tests) -> dict[str, Curves]:
    """By mode and predictor."""
    indices, curves = tests.indices, tests.curves
    records = np.arange(curves.shape[1])
    found = {}
    for kind in KINDS:
        found[f"one-step, {kind.upper()}"] = forecasters[kind].one_step(indices, curves)
    found["one-step, repeat the last value"] = curves[:, np.maximum(records - 1, 0)]
    for suffix, label in (("", ""), ("-steadied", "steadied ")):
        for kind in KINDS:
            warm = forecasters[kind + suffix].continued(indices, curves[:, :WINDOW])
            found[f"warm-started, {label}{kind.upper()}"] = warm
    found["warm-started, repeat the last value"] = curves[:, np.minimum(records, WINDOW - 1)]
    for kind in KINDS:
        found[f"blind, {kind.upper()}"] = forecasters[f"{kind}-blind"].blind(indices)
    return found


def scores(predicted: Curves, measured: Curves) -> dict[str, list[float]]:
    """For each output. A pooled R² counts the differences between tests as explained."""
    by_output = [(predicted[:, WINDOW:, k], measured[:, WINDOW:, k]) for k in range(len(OUTPUTS))]
    return {
        "MAPE": [mape(*pair) for pair in by_output],
        "R2": [r_squared(*pair) for pair in by_output],
        "median R2 of one test": [
            float(np.median(list(map(r_squared, *pair)))) for pair in by_output
        ],
        "Eq. 17": [explained_variance_ratio(*pair) for pair in by_output],
    }


def best_possible(measured: Curves, repeated: Curves) -> Curves:
    """Misses by the DEM's own scatter, as the mean of many packings of each specimen would."""
    return measured + (repeated - measured) / np.sqrt(2)
