"""Training the forecasters, on the training tests alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.weights import weights_of
from umat_surrogate.forecasting.curves import Tests, read_tests
from umat_surrogate.forecasting.forecaster import (
    INPUTS,
    WINDOW,
    Forecaster,
    Rows,
    blind_targets,
    inputs,
    read_forecaster,
    write_forecaster,
)
from umat_surrogate.forecasting.network import KINDS, Kind, Network
from umat_surrogate.learning.optimiser import Checkpoint, Weights, minimise

Batch = tuple[Rows, Rows]  # inputs, and the targets of their last records
COMPARED_WINDOWS, COMPARISON_EPOCHS = (35, 45, 55), 25
CHECKED_WINDOWS = 3000  # a sample is enough for the learning curves
# On a blind network's scaled indices, since it could otherwise recognise each packing by them.
BLIND_JITTER = (0.02, 0.05, 0.05, 0.05, 0.0, 0.0)
DRIFT = 0.015  # of the scaled outputs


class Plan(NamedTuple):
    kind: Kind
    window: int
    epochs: int
    batch: int = 301
    learning_rate: float = 1e-3
    steadies: str | None = None  # a forecaster to train further, on drifting windows


PLANS = {
    **{f"{kind}-blind": Plan(kind, 0, 800, 28, 1e-2) for kind in KINDS},
    **{str(kind): Plan(kind, WINDOW, 250) for kind in KINDS},
    **{f"{kind}-steadied": Plan(kind, WINDOW, 25, 301, 2e-3, steadies=kind) for kind in KINDS},
    **{f"{k}-window-{w}": Plan(k, w, COMPARISON_EPOCHS) for k in KINDS for w in COMPARED_WINDOWS},
}


def _rows(tests: Tests, window: int) -> Rows:
    outputs = tests.curves if window else blind_targets(tests.indices, tests.curves)
    return np.dstack([inputs(tests.indices), outputs])


def _sample_count(rows: Rows, window: int) -> int:
    return len(rows) * (rows.shape[1] - window if window else 1)


def _samples(rows: Rows, window: int, chosen: np.ndarray) -> Batch:
    if not window:
        return rows[chosen, :, :INPUTS], rows[chosen, :, INPUTS:]
    test, first = np.divmod(chosen, rows.shape[1] - window)
    cut = rows[test[:, None], first[:, None] + np.arange(window + 1)]
    return cut[:, :-1], cut[:, -1:, INPUTS:]


def _blended(batch: Batch, rng: np.random.Generator) -> Batch:
    """Random mixtures of pairs of tests.

    The tests have only two densities. Strength and dilatancy are about linear in between, but a
    network that is not shown so puts a step there.
    """
    share = rng.random((len(batch[0]), 1, 1), np.float32)
    x, y = (share * part + (1 - share) * np.roll(part, 1, axis=0) for part in batch)
    return x + rng.normal(0, BLIND_JITTER, (len(x), 1, INPUTS)).astype(x.dtype), y


def _drifting(batch: Batch, rng: np.random.Generator) -> Batch:
    """Windows whose outputs wander from the truth, as a network's own predictions do.

    A network that has only seen true records never learns to come back.
    """
    x, y = batch
    offset = DRIFT * rng.standard_normal((len(x), 1, y.shape[-1]), np.float32)
    steps = DRIFT / 4 * rng.standard_normal((*x.shape[:2], y.shape[-1]), np.float32)
    return np.dstack([x[..., :INPUTS], x[..., INPUTS:] + offset + steps.cumsum(axis=1)]), y


def fit(
    plan: Plan,
    training: Tests,
    validation: Tests,
    report: Callable[[int, int, str], None],
    checkpoint: Checkpoint | None = None,
    first: Weights | None = None,
) -> Forecaster:
    kind, window = plan.kind, plan.window
    raw = _rows(training, window)
    bounds = np.array([raw.min(axis=(0, 1)), raw.max(axis=(0, 1))])
    blank = Forecaster(kind, window, bounds, {}, np.zeros((0, 3)))
    rows = blank.scaled(raw)
    count = _sample_count(rows, window)
    per_epoch = max(count // plan.batch, 1)

    @lru_cache(1)
    def shuffled(epoch: int) -> np.ndarray:
        return np.random.default_rng(epoch).permutation(count)

    def batch_at(step: int) -> Batch:
        epoch, place = divmod(step - 1, per_epoch)
        batch = _samples(rows, window, shuffled(epoch)[place * plan.batch :][: plan.batch])
        rng = np.random.default_rng(step)
        if plan.steadies:
            return _drifting(batch, rng)
        return batch if window else _blended(batch, rng)

    @jax.jit
    def loss(weights: Weights, batch: Batch) -> Float[Array, ""]:
        x, y = batch
        return ((blank.run(weights, x)[:, -y.shape[1] :] - y) ** 2).mean()

    def sample(part: Rows) -> Batch:
        order = np.random.default_rng(0).permutation(_sample_count(part, window))
        return _samples(part, window, order[:CHECKED_WINDOWS])

    checks = [sample(rows), sample(blank.scaled(_rows(validation, window)))]
    losses: list[list[float]] = []

    def watch(step: int, weights: Weights) -> None:
        if step % (per_epoch * max(plan.epochs // 50, 1)) == 0:
            losses.append([step / per_epoch, *(float(loss(weights, batch)) for batch in checks)])

    first = first or weights_of(Network(kind, *(part.shape[-1] for part in checks[0])))
    weights = minimise(
        loss, first, batch_at, plan.epochs * per_epoch, plan.learning_rate, report,
        checkpoint=checkpoint, watch=watch,
    )  # fmt: skip
    return replace(blank, weights=weights, losses=np.reshape(losses, (-1, 3)))


def fit_all(folder: Path, report: Callable[[int, int, str], None]) -> None:
    """Train the forecasters that are not yet in `folder`. A stopped run resumes."""
    training, validation, _ = read_tests("tests").split()
    for name, plan in PLANS.items():
        if not (path := folder / f"{name}.h5").exists():
            checkpoint = Checkpoint(path.with_suffix(".checkpoint.h5"), repr(plan))

            def named(done: int, total: int, _: str, name: str = name) -> None:
                report(done, total, name)

            first = read_forecaster(plan.steadies, folder).weights if plan.steadies else None
            write_forecaster(path, fit(plan, training, validation, named, checkpoint, first))
            checkpoint.path.unlink()
