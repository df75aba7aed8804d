"""Folds, and the population searches that tune small models on them."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

Genes = Float[np.ndarray, " genes"]  # each from 0 to 1
Members = Int[np.ndarray, " members"]


def folds(count: int, parts: int, seed: int) -> Iterator[tuple[Members, Members]]:
    """Training and held-out members. A member is a whole test or specimen."""
    from sklearn.model_selection import KFold

    return KFold(min(parts, count), shuffle=True, random_state=seed).split(np.arange(count))


class Found(NamedTuple):
    genes: Genes
    history: list[float]  # the lowest cost by the end of each generation


def search(
    cost: Callable[[Genes], float],
    size: int,
    method: Literal["genetic", "swarm"],
    population: int,
    generations: int,
    seed: int,
) -> Found:
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    history: list[float] = []
    result = minimize(
        FunctionalProblem(size, lambda genes: np.fmin(cost(genes), 1e30), xl=0.0, xu=1.0),
        (GA if method == "genetic" else PSO)(pop_size=population),
        ("n_gen", generations),
        seed=seed,
        callback=lambda algorithm: history.append(float(algorithm.opt.get("F").min())),
    )
    return Found(np.atleast_2d(result.X)[0], history)


def between(gene: float, low: float, high: float) -> float:
    """Evenly on a log scale."""
    return float(low * (high / low) ** gene)
