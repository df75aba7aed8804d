"""Flax modules to and from plain arrays."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from flax import nnx

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.gru import GRU
from umat_surrogate.cells.lstm import LSTM
from umat_surrogate.core.errors import InputError
from umat_surrogate.mechanics.scales import Scales

CELLS: dict[str, type[Cell]] = {"gru": GRU, "lstm": LSTM}
M = TypeVar("M", bound=nnx.Module)


def weights_of(module: nnx.Module) -> dict[str, np.ndarray]:
    flat = nnx.to_flat_state(nnx.state(module))
    return {".".join(map(str, path)): np.asarray(weight[...]) for path, weight in flat}


def with_weights(make: Callable[[], M], weights: Mapping, what: str) -> M:
    """The module that `make` gives, but with these weights, which JAX may be tracing."""
    graph, state = nnx.split(nnx.eval_shape(make))
    filled = {}
    for path, blank in nnx.to_flat_state(state):
        name = ".".join(map(str, path))
        if name not in weights or weights[name].shape != blank.get_value().shape:
            raise InputError(f"The weights '{name}' do not fit {what}.")
        filled[path] = nnx.Param(weights[name])
    return nnx.merge(graph, nnx.from_flat_state(filled))


def new_weights(kind: str, scales: Scales, width: int, seed: int) -> dict[str, np.ndarray]:
    return weights_of(CELLS[kind](scales, width, nnx.Rngs(seed)))


def build_cell(kind: str, scales: Scales, width: int, weights: Mapping) -> Cell:
    plain = Scales(log_volume=(0.0, 0.0, 0.0))  # Flax compares these, so they cannot be traced
    what = f"a {kind} cell of width {width}"
    cell = with_weights(lambda: CELLS[kind](plain, width, nnx.Rngs(0)), weights, what)
    cell.scales = scales
    return cell
