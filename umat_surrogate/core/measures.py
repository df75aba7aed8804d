"""Measures of error."""

import numpy as np


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def r_squared(predicted: np.ndarray, measured: np.ndarray) -> float:
    return 1 - (rms(predicted - measured) / rms(measured - measured.mean())) ** 2


def explained_variance_ratio(predicted: np.ndarray, measured: np.ndarray) -> float:
    """Σ(ŷ − ȳ)²/Σ(y − ȳ)², which some papers call R². It can pass 1, and be 1 for a bad fit."""
    return (rms(predicted - measured.mean()) / rms(measured - measured.mean())) ** 2


def mape(predicted: np.ndarray, measured: np.ndarray) -> float:
    """In per cent. It is unbounded where the measured value crosses zero."""
    return float(100 * np.mean(np.abs((predicted - measured) / measured)))


def regression_scores(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    errors = predicted - measured
    return {
        "R2": r_squared(predicted, measured),
        "MAE": float(np.abs(errors).mean()),
        "RMSE": rms(errors),
        "U95": float(np.hypot(errors.std(), rms(errors))),  # as the permeability paper has it
    }
