"""Cells to and from plain arrays."""

from collections.abc import Mapping

import numpy as np
from flax import nnx

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.gru import GRU
from umat_surrogate.cells.lstm import LSTM
from umat_surrogate.core.errors import InputError
from umat_surrogate.mechanics.scales import Scales

CELLS: dict[str, type[Cell]] = {"gru": GRU, "lstm": LSTM}


def new_weights(kind: str, scales: Scales, width: int, seed: int) -> dict[str, np.ndarray]:
    flat = nnx.to_flat_state(nnx.state(CELLS[kind](scales, width, nnx.Rngs(seed))))
    return {".".join(map(str, path)): np.asarray(weight[...]) for path, weight in flat}


def build_cell(kind: str, scales: Scales, width: int, weights: Mapping) -> Cell:
    """A cell with these scales and weights, which may be arrays that JAX is tracing."""
    plain = Scales(log_volume=(0.0, 0.0, 0.0))  # Flax compares these, so they cannot be traced
    graph, state = nnx.split(nnx.eval_shape(lambda: CELLS[kind](plain, width, nnx.Rngs(0))))
    filled = {}
    for path, blank in nnx.to_flat_state(state):
        name = ".".join(map(str, path))
        if name not in weights or weights[name].shape != blank.get_value().shape:
            raise InputError(f"The weights '{name}' do not fit a {kind} cell of width {width}.")
        filled[path] = nnx.Param(weights[name])
    cell = nnx.merge(graph, nnx.from_flat_state(filled))
    cell.scales = scales
    return cell
