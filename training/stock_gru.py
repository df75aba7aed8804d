"""Trains a stock GRU on the random paths, and draws why it cannot serve at a Gauss point."""

from functools import partial
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from scipy.spatial.transform import Rotation

import umat_surrogate as us
from umat_surrogate.cells.weights import weights_of
from umat_surrogate.core.figures import panels, save
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.forecasting.network import Network, run_network
from umat_surrogate.learning.optimiser import minimise
from umat_surrogate.learning.training import split_by_packing
from umat_surrogate.mechanics import tensors

ROOT = Path(__file__).parents[1]
STEPS, BATCH, RECORDS = 12_000, 32, 120
STRAIN_SCALE, SMALL_STRAIN = 2e-3, 2e-5
TURN = Rotation.from_rotvec(np.radians(45) * np.ones(3) / np.sqrt(3)).as_matrix()


def targets(stress: np.ndarray) -> np.ndarray:
    p = np.maximum(tensors.pressure(stress), 1)[:, None]
    return np.hstack([np.log(p / 100) / 3, stress @ tensors.DUAL_BASIS.T / p])


def features(strain: np.ndarray, stress: np.ndarray, path: Sequence) -> np.ndarray:
    """Each increment, on two scales, and what is known of the start."""
    steps = np.diff(strain, axis=0)
    volume = np.c_[steps, strain[1:]].reshape(-1, 2, 6)[..., :3].sum(axis=2) * [1e3, 30]
    start = np.r_[targets(stress[:1])[0], (path.void_ratio[0] - 0.6) * 10, np.log(path.uniformity)]
    repeated = np.tile(start, (len(steps), 1))
    return np.hstack([steps / STRAIN_SCALE, np.tanh(steps / SMALL_STRAIN) / 2, volume, repeated])


def train(paths: list[Sequence]) -> dict[str, np.ndarray]:
    x = np.float32([features(s.strain, s.stress, s)[:RECORDS] for s in paths])
    y = np.float32([targets(s.stress)[1 : RECORDS + 1] for s in paths])

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.random.default_rng(step).choice(len(x), BATCH)
        return x[chosen], y[chosen]

    def loss(weights: dict, batch: tuple) -> jnp.ndarray:
        return jnp.abs(run_network("gru", weights, batch[0]) - batch[1]).mean()

    first = weights_of(Network("gru", x.shape[-1], 6))
    return minimise(loss, first, batch_at, STEPS, 6e-3, lambda *_: None, weight_decay=0.05)


def stock(weights: dict, strain: np.ndarray, stress: np.ndarray, path: Sequence) -> np.ndarray:
    y = np.asarray(run_network("gru", weights, features(strain, stress, path)[None])[0])
    return 100 * np.exp(3 * y[:, :1]) * (y[:, 1:] @ tensors.DEVIATOR_BASIS - tensors.IDENTITY)


def ours(sand: us.Material, strain: np.ndarray, stress: np.ndarray, path: Sequence) -> np.ndarray:
    states = [sand.initial_state(stress[:1], path.void_ratio[0], path.uniformity)]
    for step in np.diff(strain, axis=0):
        states.append(sand.update(states[-1], step[None], tangent=False).state)
    return np.vstack([state.stress for state in states[1:]])


def turned(stress: np.ndarray, turn: np.ndarray) -> np.ndarray:
    return tensors.to_voigt(turn @ tensors.to_matrix(stress) @ turn.T)


def ratios(model: partial, path: Sequence, split: int, turn: np.ndarray) -> np.ndarray:
    """s/p at the path's own records and in its own axes, however the model was given it."""
    fine = np.arange(RECORDS * split + 1) / split
    strain = np.column_stack([np.interp(fine, np.arange(len(path)), x) for x in path.strain.T])
    strain = turned(strain * tensors.TENSOR_STRAIN, turn) / tensors.TENSOR_STRAIN
    stress = model(strain, turned(path.stress, turn), path)[split - 1 :: split]
    return targets(turned(stress, turn.T))[:, 1:]


if __name__ == "__main__":
    data = [s for k in (1, 2, 3) for s in read_sequences(ROOT / f"training/data/random-{k}.h5")]
    training, held_out = split_by_packing([s for s in data if len(s) > RECORDS], 0.05)
    models = {
        "A stock GRU": partial(stock, train(training)),
        "sand-gru": partial(ours, us.load("sand-gru")),
    }
    cases = {
        "as recorded": (1, np.eye(3)),
        "steps split in 4": (4, np.eye(3)),
        "steps split in 16": (16, np.eye(3)),
        "axes turned by 45°": (1, TURN),
    }
    truth = np.array([targets(s.stress)[1 : RECORDS + 1, 1:] for s in held_out])
    figure, (axes,) = panels(1, 2, 5.2, 3.8)
    for axis, (name, model) in zip(axes, models.items(), strict=True):
        found = {k: np.array([ratios(model, s, *c) for s in held_out]) for k, c in cases.items()}
        axis.plot(np.sqrt(1.5) * np.linalg.norm(truth[0], axis=1), c="0.6", lw=3, label="DEM")
        for (label, x), line in zip(found.items(), ("-", "--", "-.", ":"), strict=True):
            axis.plot(np.sqrt(1.5) * np.linalg.norm(x[0], axis=1), line, label=label)
            gaps = [
                np.sqrt(3 / 2 * ((x - y) ** 2).sum(-1).mean())
                for y in (truth, found["as recorded"])
            ]
            print(f"{name}, {label}: {gaps[0]:.3f} from the DEM, {gaps[1]:.2g} from itself")
        axis.set(title=name, xlabel="record", ylabel="q/p", ylim=(0, 1.6))
    axes[1].legend()
    print(f"RMS in q/p, over {len(held_out)} held-out paths; {len(training)} were trained on")
    save(figure, ROOT / "docs/images/stock_gru.png")
