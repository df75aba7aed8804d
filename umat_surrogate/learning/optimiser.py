"""A seeded training loop that resumes where it was stopped, and then ends in the same weights."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.core.files import FileFormat

FORMAT = FileFormat("training checkpoint", 1)
SAVE_INTERVAL = 20.0  # seconds
REPORT_STEPS = 50
Weights = dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    identity: str  # of the recipe and the data; a checkpoint of any other is not used

    def save(self, step: int, state: Any) -> None:
        with FORMAT.writing(self.path) as file:
            file.attrs.update(identity=self.identity, step=step)
            for index, leaf in enumerate(jax.tree.leaves(state)):
                file[str(index)] = np.asarray(leaf)

    def restore(self, fresh: Any) -> tuple[int, Any]:
        if not self.path.exists():
            return 0, fresh
        leaves, structure = jax.tree.flatten(fresh)
        with FORMAT.reading(self.path) as file:
            if file.attrs["identity"] != self.identity:
                return 0, fresh
            saved = [file[str(index)][()] for index in range(len(leaves))]
            return int(file.attrs["step"]), jax.tree.unflatten(structure, saved)


def minimise(
    loss: Callable[[Weights, Any], Float[Array, ""]],
    weights: Weights,
    batch_at: Callable[[int], Any],
    steps: int,
    learning_rate: float,
    report: Callable[[int, int, str], None],
    weight_decay: float = 0.0,
    checkpoint: Checkpoint | None = None,
    watch: Callable[[int, Weights], None] = lambda *_: None,
) -> Weights:
    """AdamW with clipped gradients. `batch_at(step)` must depend on the step alone."""
    schedule = optax.warmup_cosine_decay_schedule(
        0.0, learning_rate, steps // 50, steps, end_value=learning_rate / 200
    )
    optimiser = optax.chain(
        optax.zero_nans(),
        optax.clip_by_global_norm(1.0),
        optax.adamw(schedule, b2=0.99, weight_decay=weight_decay),
    )

    @jax.jit
    def improve(state: tuple, batch: Any) -> tuple[tuple, Float[Array, ""]]:
        weights, moments = state
        value, gradient = jax.value_and_grad(loss)(weights, batch)
        change, moments = optimiser.update(gradient, moments, weights)
        return (optax.apply_updates(weights, change), moments), value

    fresh = weights, optimiser.init(weights)
    first, state = checkpoint.restore(fresh) if checkpoint else (0, fresh)
    saved_at, values = time.monotonic(), []
    for step in range(first + 1, steps + 1):
        state, value = improve(state, batch_at(step))
        values.append(value)
        watch(step, state[0])
        if step % REPORT_STEPS == 0 or step == steps:
            typical, values = np.median(values), []
            if not np.isfinite(typical):
                raise ConvergenceError(f"Training diverged by step {step}. Lower learning_rate.")
            if checkpoint and (time.monotonic() - saved_at > SAVE_INTERVAL or step == steps):
                checkpoint.save(step, state)
                saved_at = time.monotonic()
            report(step, steps, f"loss {typical:.3f}")
    return {name: np.asarray(weight, dtype=float) for name, weight in state[0].items()}
