"""The two kinds of forecaster, and their file.

A sliding-window network is given the last records and predicts the next. A blind one is given the
index properties and the axial strain alone.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from umat_surrogate.core.files import FileFormat
from umat_surrogate.forecasting.curves import FOLDER, STRAINS, Curves, Indices
from umat_surrogate.forecasting.network import Kind, run_network

FORMAT = FileFormat("forecaster", 1)
WINDOW = 45
INPUTS = 6  # the five indices and the axial strain; the outputs follow them in a row
Rows = Float[np.ndarray, "tests records columns"]


def inputs(indices: Indices) -> Rows:
    each_record = np.repeat(indices[:, None], len(STRAINS), axis=1)
    return np.dstack([each_record, np.broadcast_to(STRAINS, each_record.shape[:2])])


def blind_targets(indices: Indices, curves: Curves) -> Rows:
    """q/σ33, εv and the fabric. In a drained test, p follows from q."""
    return np.dstack([curves[..., 0] / indices[:, 4:], curves[..., 2:]])


@dataclass(frozen=True)
class Forecaster:
    kind: Kind
    window: int  # 0 if it is blind
    bounds: Float[np.ndarray, "2 columns"]  # the lowest and highest in the training tests
    weights: dict[str, np.ndarray]
    losses: Float[np.ndarray, "checks 3"]  # the epoch, and the training and validation MSE

    def scaled(self, rows: Rows) -> Rows:
        low, high = self.bounds[:, : rows.shape[-1]]
        return ((rows - low) / (high - low)).astype(np.float32)

    def _unscaled(self, outputs: Rows) -> Rows:
        low, high = self.bounds[:, INPUTS:]
        return low + (high - low) * outputs

    def run(self, weights: Mapping, rows: Rows) -> jax.Array:
        # Over a whole test, and not just a window, a state with ReLU can grow without bound.
        return run_network(self.kind, weights, rows, relu=self.window > 0)

    @cached_property
    def _network(self) -> partial:
        return partial(jax.jit(self.run), self.weights)

    def blind(self, indices: Indices) -> Curves:
        outputs = self._unscaled(np.asarray(self._network(self.scaled(inputs(indices)))))
        outputs[:, 0] = np.c_[np.zeros((len(indices), 2)), indices[:, 1]]  # the start is known
        cell_pressure = indices[:, 4:]
        q = outputs[..., 0] * cell_pressure
        return np.dstack([q, cell_pressure + q / 3, outputs[..., 1:]])

    def one_step(self, indices: Indices, curves: Curves) -> Curves:
        """The first window as it was measured, and each later record from the true ones before."""
        rows = self.scaled(np.dstack([inputs(indices), curves]))
        windows = sliding_window_view(rows[:, :-1], self.window, axis=1).swapaxes(2, 3)
        following = np.array([self._network(test)[:, -1] for test in windows])
        return np.hstack([curves[:, : self.window], self._unscaled(following)])

    def continued(self, indices: Indices, start: Curves) -> Curves:
        """The measured `start`, of a window or more, and then records from its own predictions."""
        known = start.shape[1]
        padded = np.pad(start, [(0, 0), (0, len(STRAINS) - known), (0, 0)])
        rows = self.scaled(np.dstack([inputs(indices), padded]))
        for record in range(known, len(STRAINS)):
            window = rows[:, record - self.window : record]
            rows[:, record, INPUTS:] = np.asarray(self._network(window))[:, -1]
        return np.hstack([start, self._unscaled(rows[:, known:, INPUTS:])])


def write_forecaster(path: Path, forecaster: Forecaster) -> None:
    with FORMAT.writing(path) as file:
        file.attrs["network"] = json.dumps({"kind": forecaster.kind, "window": forecaster.window})
        file["bounds"], file["losses"] = forecaster.bounds, forecaster.losses
        for name, weight in forecaster.weights.items():
            file[f"weights/{name}"] = weight.astype(np.float32)


def read_forecaster(name: str, folder: Path = FOLDER) -> Forecaster:
    with FORMAT.reading(folder / f"{name}.h5") as file:
        return Forecaster(
            **json.loads(file.attrs["network"]),
            bounds=file["bounds"][:],
            weights={key: weight[:] for key, weight in file["weights"].items()},
            losses=file["losses"][:],
        )
