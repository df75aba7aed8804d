"""A stock recurrent layer and a linear head."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from umat_surrogate.cells.weights import with_weights

Kind = Literal["gru", "lstm"]
KINDS: tuple[Kind, ...] = ("gru", "lstm")
UNITS = 50


class Network(nnx.Module):
    def __init__(self, kind: Kind, inputs: int, outputs: int, relu: bool = True) -> None:
        rngs, activation = nnx.Rngs(0), jax.nn.relu if relu else jnp.tanh
        layer = nnx.GRUCell if kind == "gru" else nnx.OptimizedLSTMCell
        self.cell = layer(inputs, UNITS, activation_fn=activation, keep_rngs=False, rngs=rngs)
        self.head = nnx.Linear(UNITS, outputs, rngs=rngs)
        self.kind = kind

    def __call__(self, x: Float[Array, "batch time inputs"]) -> Float[Array, "batch time outputs"]:
        blank = jnp.zeros((len(x), UNITS))
        start = blank if self.kind == "gru" else (blank, blank)
        # Running a step again on the way back is cheaper than fetching its values from memory.
        step = jax.checkpoint(lambda carry, now: self.cell(carry, now))
        _, hidden = jax.lax.scan(step, start, x.swapaxes(0, 1))
        return self.head(hidden).swapaxes(0, 1)


def run_network(
    kind: Kind,
    weights: Mapping,
    x: Float[Array | np.ndarray, "batch time inputs"],
    relu: bool = True,
) -> Float[Array, "batch time outputs"]:
    make = partial(Network, kind, x.shape[-1], len(weights["head.bias"]), relu)
    return with_weights(make, weights, f"a {kind} forecaster")(jnp.asarray(x))
