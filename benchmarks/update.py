"""Microseconds per point of the stress update, on one core, beside any UMAT that you name.

./run python benchmarks/update.py [--peer LIBRARY --properties ... --state-variables N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import best_time, processor

import umat_surrogate as us
from umat_surrogate.materials.foreign import Umat
from umat_surrogate.mechanics.tensors import DUAL_BASIS, IDENTITY
from umat_surrogate.workflows.export import export

POINTS, SIZES = 4000, (1e-5, 1e-4, 1e-3)


def times(material, start, tangent=True):
    """After a little compression, in random deviatoric directions, with |Δe| at 1.3 × the size."""
    state = material.initial_state(np.tile(-100 * IDENTITY, (POINTS, 1)), *start)
    for _ in range(5):
        state = material.update(state, np.tile([1e-4, 1e-4, -2e-4, 0, 0, 0], (POINTS, 1))).state
    directions = np.random.default_rng(0).normal(size=(POINTS, 5))
    strains = 1.3 * directions / np.linalg.norm(directions, axis=1, keepdims=True) @ DUAL_BASIS
    return [
        1e6 / POINTS * best_time(lambda x=size * strains: material.update(state, x, tangent))
        for size in SIZES
    ]


def rows(options):
    for name in ("sand-gru", "sand-lstm"):
        sand = us.load(name)
        for label, tangent in (
            ("3D tangent", True),
            ("plane tangent", (0, 1, 3)),
            ("stress", False),
        ):
            yield f"{name}, batched, {label}", times(sand, [0.58], tangent)
    yield "sand-gru, JAX, 3D tangent", times(us.load("sand-gru", backend="jax"), [0.58])
    with tempfile.TemporaryDirectory() as folder:
        export(us.load("sand-gru").model, "sand-gru", "kPa", "abaqus", False, Path(folder))
        ours = Umat(
            library=Path(folder) / "sand.so", units="kPa", properties=[0.58], state_variables=39
        )
        yield "sand-gru, one UMAT call", times(ours.material(), [])
    if options.peer:
        peer = Umat(
            library=options.peer,
            units="kPa",
            properties=options.properties,
            state_variables=options.state_variables,
        )
        yield f"{options.peer.name}, one UMAT call", times(peer.material(), [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--properties", type=float, nargs="+")
    parser.add_argument("--state-variables", type=int)
    print(f"{processor():40}" + "".join(f"{size:>8g}" for size in SIZES))
    for label, found in rows(parser.parse_args()):
        print(f"{label:40}" + "".join(f"{time:8.2f}" for time in found), flush=True)
