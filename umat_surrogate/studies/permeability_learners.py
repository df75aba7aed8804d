"""The permeability paper's statistics and learners. The inputs are α, β, d_max and n."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from umat_surrogate.core.measures import rms
from umat_surrogate.learning.network import Inputs, Scaling, back_propagation
from umat_surrogate.learning.search import Genes, between, folds, search

Values = Float[np.ndarray, " samples"]
Predictor = Callable[[Inputs], Values]
PARTICLES, GENERATIONS = 5, 13


def grey_relational_grades(x: Inputs, y: Values, resolution: float = 0.5) -> np.ndarray:
    """Deng's grade of each input, with every series divided by its mean."""
    gaps = np.abs(x / x.mean(axis=0) - (y / y.mean())[:, None])
    return ((gaps.min() + resolution * gaps.max()) / (gaps + resolution * gaps.max())).mean(axis=0)


def iqr_outliers(values: Values) -> np.ndarray:
    first, third = np.quantile(values, [0.25, 0.75])
    return np.abs(values - (first + third) / 2) > 2 * (third - first)


def _network(x: Inputs, y: Values, genes: Genes) -> Predictor:
    start = np.random.default_rng(0).normal(
        0, 0.5, (x.shape[1] + 1, round(between(genes[0], 2, 16)))
    )
    network = back_propagation(x, y[:, None], start, between(genes[1], 1e-6, 1e-1), 120)
    return lambda x: network(x)[:, 0]


def _process(x: Inputs, y: Values, genes: Genes) -> Predictor:
    kernel, noise = RBF(between(genes[0], 0.3, 30)), between(genes[1], 1e-9, 1e-1)
    return (
        GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, normalize_y=True)
        .fit(x, y)
        .predict
    )


def _forest(x: Inputs, y: Values, genes: Genes) -> Predictor:
    forest = RandomForestRegressor(
        30,
        min_samples_leaf=round(between(genes[0], 1, 10)),
        max_features=0.25 + 0.75 * genes[1],
        random_state=0,
    )
    return forest.fit(x, y).predict


LEARNERS = {"BPNN": _network, "GPR": _process, "RF": _forest}


def tuned(
    name: str, x: Inputs, k: Values, groups: np.ndarray, seed: int
) -> tuple[Predictor, list[float]]:
    """A learner of ln k, tuned by a swarm on folds of these groups, and the swarm's history."""
    learn, scaling, y = LEARNERS[name], Scaling.of(x), np.log(k)
    x, names = scaling(x), np.unique(groups)
    parts = [[np.isin(groups, names[side]) for side in fold] for fold in folds(len(names), 2, seed)]

    def cost(genes: Genes) -> float:
        return float(np.mean([rms(learn(x[a], y[a], genes)(x[b]) - y[b]) for a, b in parts]))

    found = search(cost, 2, "swarm", PARTICLES, GENERATIONS, seed)
    predictor = learn(x, y, found.genes)
    return (lambda new: np.exp(predictor(scaling(new)))), found.history


def fit_equation_5(x: Inputs, k: Values) -> Predictor:
    """k = A·n³/(1 − n)² + B·d_max^h·α^i·β^j."""

    def equation(constants: np.ndarray, x: Inputs) -> Values:
        (a, b, h, i, j), (alpha, beta, largest, n) = constants, x.T
        return a * n**3 / (1 - n) ** 2 + b * largest**h * alpha**i * beta**j

    start = [0, k.mean() / np.mean(x[:, 2] ** 2), 2, 0, 0]
    constants = least_squares(lambda c: equation(c, x) - k, start, x_scale="jac").x
    return lambda new: equation(constants, new)
