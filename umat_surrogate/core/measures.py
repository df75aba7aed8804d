"""Measures of error."""

import numpy as np


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def r_squared(predicted: np.ndarray, measured: np.ndarray) -> float:
    return 1 - (rms(predicted - measured) / rms(measured - measured.mean())) ** 2


def regression_scores(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    errors = predicted - measured
    return {
        "R2": r_squared(predicted, measured),
        "MAE": float(np.abs(errors).mean()),
        "RMSE": rms(errors),
        "U95": float(np.hypot(errors.std(), rms(errors))),  # as the permeability paper has it
    }
