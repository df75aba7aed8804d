"""BPNN, ELM and EPR formulas, each searched by a genetic algorithm over folds of whole tests.

The learners give y1 and y2, which have no dimensions:

    incremental   q_new = q + y1·p·Δε    e_new = e + y2·Δε    from p, q, e, ε and Δε
    total         q_new = y1·σ3          e_new = e0 + y2      from σ3, e0 and ε
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.measures import rms
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.network import (
    Inputs,
    Network,
    Outputs,
    Scaling,
    back_propagation,
    extreme_learning,
    least_squares,
)
from umat_surrogate.learning.search import Genes, between, folds, search
from umat_surrogate.studies.formula import (
    INPUTS,
    OUTPUTS,
    Equation,
    Formula,
    Strategy,
    evaluate,
    network_equations,
    scaling_equations,
)

Learner = Literal["bpnn", "elm", "epr"]
Values = Float[np.ndarray, " steps+1"]
Step = Callable[[Inputs], Outputs]  # from a strategy's inputs to q_new and e_new
STEPS, MAX_TESTS = 50, 500
# The most hidden units or terms; the population; and the generations.
SEARCHES = {"bpnn": (10, 8, 3), "elm": (30, 20, 12), "epr": (8, 30, 15)}
POWERS = np.array([-1, 0, 0, 0, 1, 2])  # 0 is the likeliest, which keeps terms short
_CLOSINGS = {
    "incremental": [[{"q": 1}, {"y1": 1, "p": 1, "deps": 1}], [{"e": 1}, {"y2": 1, "deps": 1}]],
    "total": [[{"y1": 1, "s3": 1}], [{"e0": 1}, {"y2": 1}]],
}


@dataclass(frozen=True)
class Curve:
    """A drained test. Compression is positive."""

    name: str
    cell: float
    strain: Values
    q: Values
    e: Values


def strain_steps(strain: float) -> Values:
    """They start short, where the curve bends."""
    share = np.linspace(0, 1, STEPS + 1)
    return strain * share * (0.1 + 0.9 * share)


def curve_of(sequence: Sequence) -> Curve:
    axial, stress = -sequence.strain[:, 2], -sequence.stress
    if (
        sequence.about.get("control") != "drained"
        or (np.diff(axial) < -1e-3).any()
        or axial[-1] <= 0
    ):
        raise InputError(f"{sequence.name} is not a monotonic drained compression test.")
    if not np.isfinite(sequence.void_ratio[0]):
        raise InputError(f"{sequence.name} has no void ratio. Import it with one.")
    strain, axial = strain_steps(axial[-1]), np.maximum.accumulate(axial)
    q, e = (np.interp(strain, axial, x) for x in (stress[:, 2] - stress[:, 0], sequence.void_ratio))
    return Curve(sequence.name, float(stress[:, 0].mean()), strain, q, e)


def _columns(curves: list[Curve]) -> tuple[np.ndarray, ...]:
    """σ3, ε, q and e, each shaped (steps + 1, tests)."""
    strain, q, e = (np.array([getattr(c, key) for c in curves]).T for key in ("strain", "q", "e"))
    return np.broadcast_to([c.cell for c in curves], q.shape), strain, q, e


def _samples(curves: list[Curve], strategy: Strategy) -> tuple[Inputs, Outputs]:
    cell, strain, q, e = _columns(curves)
    x, y = [cell, np.broadcast_to(e[0], e.shape), strain], [q / cell, e - e[0]]
    if strategy == "incremental":
        p, step = (cell + q / 3)[:-1], np.diff(strain, axis=0)
        x, y = (
            [p, q[:-1], e[:-1], strain[:-1], step],
            [np.diff(q, axis=0) / p / step, np.diff(e, axis=0) / step],
        )
    return np.reshape(x, (len(x), -1)).T, np.reshape(y, (2, -1)).T


def run_tests(
    step: Step, strategy: Strategy, curves: list[Curve]
) -> Float[np.ndarray, "2 steps+1 tests"]:
    """q and e, from each curve's cell pressure, first record and strains alone."""
    cell, strain, q, e = _columns(curves)
    with np.errstate(all="ignore"):
        for k in range(1, len(strain)):
            x = [cell[0], e[0], strain[k]]
            if strategy == "incremental":
                x = [
                    cell[0] + q[k - 1] / 3,
                    q[k - 1],
                    e[k - 1],
                    strain[k - 1],
                    strain[k] - strain[k - 1],
                ]
            q[k], e[k] = step(np.transpose(x)).T
    return np.array([q, e])


def measured(curves: list[Curve]) -> Float[np.ndarray, "2 steps+1 tests"]:
    return np.array(_columns(curves)[2:])


def formula_step(formula: Formula) -> Step:
    def step(x: Inputs) -> Outputs:
        values = evaluate(formula.equations, dict(zip(INPUTS[formula.strategy], x.T, strict=True)))
        return np.column_stack([values[name] for name in OUTPUTS])

    return step


@dataclass(frozen=True)
class Polynomial:
    powers: np.ndarray  # (terms, inputs)
    coefficients: np.ndarray  # (terms + 1, outputs)

    def __call__(self, x: Inputs) -> Outputs:
        return (
            np.prod(x[:, None] ** self.powers, axis=2) @ self.coefficients[:-1]
            + self.coefficients[-1]
        )

    def equations(self) -> list[Equation]:
        terms = [{f"x{k + 1}": n for k, n in enumerate(row) if n} for row in self.powers.tolist()]
        return [
            Equation(name=f"y{k + 1}", terms=list(zip(column, [*terms, {}], strict=True)))
            for k, column in enumerate(self.coefficients.T.tolist())
        ]


def _learn(
    learner: Learner, x: Inputs, y: Outputs, genes: Genes, thorough: bool
) -> tuple[Scaling, Network | Polynomial]:
    """The first gene is the size, the second the regularisation, and the rest weights or powers."""
    scaling, most = Scaling.of(x), SEARCHES[learner][0]
    table = genes[2:].reshape(-1, most)[:, : round(between(genes[0], most / 3, most))]
    if learner == "epr":  # its inputs go from 1 to 2, so that every power exists
        scaling = Scaling(scaling.centre - 3 * scaling.half_width, 2 * scaling.half_width)
        powers = POWERS[(table[:-1].T * (len(POWERS) - 1e-9)).astype(int)]
        terms = np.prod(scaling(x)[:, None] ** powers, axis=2)
        return scaling, Polynomial(powers, least_squares(terms, y, between(genes[1], 1e-9, 1e-3)))
    if learner == "elm":
        return scaling, extreme_learning(
            scaling(x), y, 2 * table - 1, between(genes[1], 1e-9, 1e-3)
        )
    decay = between(genes[1], 1e-5, 1e-1)
    return scaling, back_propagation(scaling(x), y, 2 * table - 1, decay, 2500 if thorough else 200)


def _step(strategy: Strategy, scaling: Scaling, model: Network | Polynomial) -> Step:
    def step(x: Inputs) -> Outputs:
        y = model(scaling(x))
        if strategy == "total":
            return np.column_stack([y[:, 0] * x[:, 0], x[:, 1] + y[:, 1]])
        return x[:, 1:3] + np.column_stack([y[:, 0] * x[:, 0], y[:, 1]]) * x[:, 4:]

    return step


def fit_formula(
    curves: list[Curve], learner: Learner, strategy: Strategy, seed: int
) -> tuple[Formula, Step]:
    """The formula, and the fitted model that it writes out."""
    if not 2 <= len(curves) <= MAX_TESTS:
        raise InputError(f"Fitting takes 2 to {MAX_TESTS} tests, and not {len(curves)}.")
    parts = [[[curves[k] for k in side] for side in fold] for fold in folds(len(curves), 3, seed)]
    spread = np.array([np.ptp(values) for values in measured(curves)])[:, None, None] + 1e-12

    def cost(genes: Genes) -> float:
        misses = []
        for train, held in parts:
            step = _step(strategy, *_learn(learner, *_samples(train, strategy), genes, False))
            misses.append(
                rms(
                    np.nan_to_num(
                        (run_tests(step, strategy, held) - measured(held)) / spread, nan=10
                    ).clip(-10, 10)
                )
            )
        return float(np.mean(misses))

    (most, *effort), names = SEARCHES[learner], INPUTS[strategy]
    genes = search(cost, 2 + (len(names) + 1) * most, "genetic", effort[0], effort[1], seed).genes
    x, y = _samples(curves, strategy)
    scaling, model = _learn(learner, x, y, genes, True)
    body = network_equations(model) if isinstance(model, Network) else model.equations()
    closing = [
        Equation(name=name, terms=[(1.0, powers) for powers in terms])
        for name, terms in zip(OUTPUTS, _CLOSINGS[strategy], strict=True)
    ]
    spans = dict(zip(names, x.T, strict=True)) | dict(
        zip(INPUTS["total"], _samples(curves, "total")[0].T, strict=True)
    )
    formula = Formula(
        learner=learner,
        strategy=strategy,
        equations=scaling_equations(names, scaling) + body + closing,
        valid={name: (values.min(), values.max()) for name, values in spans.items()},
        tests=[curve.name for curve in curves],
    )
    return formula, _step(strategy, scaling, model)
