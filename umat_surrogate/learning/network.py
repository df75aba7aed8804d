"""A network with one tanh layer and a linear output, small enough to write out."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

Inputs = Float[np.ndarray, "samples inputs"]
Outputs = Float[np.ndarray, "samples outputs"]


@dataclass(frozen=True)
class Scaling:
    """Takes each column's range to −1…1."""

    centre: Float[np.ndarray, " columns"]
    half_width: Float[np.ndarray, " columns"]

    @classmethod
    def of(cls, values: Inputs) -> Self:
        low, high = values.min(axis=0), values.max(axis=0)
        varies = high - low > 1e-9 * np.abs(high)
        return cls((high + low) / 2, np.where(varies, (high - low) / 2, np.abs(high) + (high == 0)))

    def __call__(self, values: Inputs) -> Inputs:
        return (values - self.centre) / self.half_width


@dataclass(frozen=True)
class Network:
    """On scaled inputs. The last row of each matrix is its bias."""

    hidden: Float[np.ndarray, "inputs+1 units"]
    output: Float[np.ndarray, "units+1 outputs"]

    def __call__(self, x: Inputs) -> Outputs:
        return np.tanh(x @ self.hidden[:-1] + self.hidden[-1]) @ self.output[:-1] + self.output[-1]


def least_squares(features: Inputs, y: Outputs, ridge: float) -> Float[np.ndarray, "terms outputs"]:
    """The last coefficient is a constant, which the ridge leaves alone."""
    mean = features.mean(axis=0)
    centred = features - mean
    normal = centred.T @ centred / len(y) + ridge * np.eye(len(mean))
    slopes = np.linalg.solve(normal, centred.T @ y / len(y))
    return np.vstack([slopes, y.mean(axis=0) - mean @ slopes])


def extreme_learning(x: Inputs, y: Outputs, hidden: np.ndarray, ridge: float) -> Network:
    """The hidden layer stays as it is given."""
    return Network(hidden, least_squares(np.tanh(x @ hidden[:-1] + hidden[-1]), y, ridge))


def back_propagation(
    x: Inputs, y: Outputs, hidden: np.ndarray, decay: float, iterations: int
) -> Network:
    """From these starting weights for the hidden layer."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    scaling, start = Scaling.of(y), extreme_learning(x, Scaling.of(y)(y), hidden, 1e-2)
    target = scaling(y).squeeze(1) if y.shape[1] == 1 else scaling(y)
    model = MLPRegressor(
        hidden_layer_sizes=hidden.shape[1:], activation="tanh", solver="lbfgs", alpha=decay,
        max_iter=1, tol=1e-9, warm_start=True, random_state=0,
    )  # fmt: skip
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(x, target)  # only so that there are weights to replace
        model.coefs_ = [start.hidden[:-1].copy(), start.output[:-1].copy()]
        model.intercepts_ = [start.hidden[-1].copy(), start.output[-1].copy()]
        model.set_params(max_iter=iterations).fit(x, target)
    first, second = (np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True))
    second *= scaling.half_width
    second[-1] += scaling.centre
    return Network(first, second)
