"""A model's own answers on random paths, so that fine-tuning does not wipe out what it knew."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.core import CoreWeights
from umat_surrogate.cells.strength import stress_ratio
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.loss import follow
from umat_surrogate.learning.paths import Paths, PathSet, paths_last
from umat_surrogate.mechanics.loading import growing_marks
from umat_surrogate.mechanics.scales import Scales
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, Voigts

PATHS, RECORDS = 1000, 46
ROUNDS, LOOP_RECORDS = 6, 14  # the hidden state takes several rounds to settle


def _specimen(
    rng: np.random.Generator, scales: Scales, cu: float, strain: Voigts, stress: Voigts
) -> Sequence:
    """Of any density. Only its first record, its shear strain and its pressure mean anything."""
    middling = scales.middling_log_volume(np.log(cu / scales.uniformity))
    void_ratio = np.expm1(middling + scales.log_volume_spread * rng.uniform(-1.3, 1.3))
    zeros = np.zeros(len(strain))
    return Sequence(
        "rehearsal", "rehearsal", strain, stress, zeros + void_ratio, 0 * strain, zeros, cu
    )


def _loading(rng: np.random.Generator, scales: Scales, longest: float, cu: float) -> Sequence:
    """Straight legs that often reverse, while the pressure wanders."""
    strain, log_pressure = [np.zeros(5)], [rng.uniform(np.log(15), np.log(800))]
    direction = rng.normal(size=5)
    while len(strain) < RECORDS:
        direction = -direction if rng.random() < 0.5 else rng.normal(size=5)
        length = np.exp(rng.uniform(np.log(0.2 * scales.elastic_strain), np.log(longest)))
        marks = growing_marks(min(0.2 * scales.elastic_strain / length, 0.25), 0.25, 1.8)
        end = np.clip(log_pressure[-1] + rng.normal(0, 0.5), np.log(5), np.log(2000))
        strain += list(strain[-1] + np.outer(marks, direction) * length / np.linalg.norm(direction))
        log_pressure += list(log_pressure[-1] + marks * (end - log_pressure[-1]))
    stress = -np.exp(log_pressure[:RECORDS])[:, None] * IDENTITY
    return _specimen(rng, scales, cu, np.array(strain[:RECORDS]) @ DUAL_BASIS, stress)


def _loop(rng: np.random.Generator, scales: Scales) -> Sequence:
    """An ellipse in shear strain and pressure, several times round."""
    angles = 2 * np.pi * np.arange(ROUNDS * LOOP_RECORDS + 1) / LOOP_RECORDS
    size = scales.elastic_strain * np.exp(rng.uniform(np.log(0.001), np.log(1)))
    waves = np.c_[np.sin(angles), 1 - np.cos(angles)] @ rng.normal(0, 0.45, (2, 6))
    swing = min(rng.uniform(0, 2) * size / scales.compliance, 1.5)
    pressure = np.exp(rng.uniform(np.log(20), np.log(600)) + swing * waves[:, 5:])
    ratio = rng.uniform(0, 0.25) * rng.normal(size=5) @ DEVIATOR_BASIS
    ratio *= min(1, 0.45 / np.abs(ratio).max())
    stress = -pressure * (IDENTITY + ratio)
    return _specimen(rng, scales, scales.uniformity, size * waves[:, :5] @ DUAL_BASIS, stress)


def loops(scales: Scales, seed: int) -> PathSet:
    rng = np.random.default_rng(seed)
    return PathSet([_loop(rng, scales) for _ in range(PATHS)], scales)


def work_given_out(cell: Cell, paths: Paths) -> Float[Array, " paths"]:
    """On the later rounds of `loops`, as a share of the gross work. Soil must give out none."""
    rows, states = slice(ROUNDS // 2 * LOOP_RECORDS, None), follow(cell, paths)
    pressure = paths.records.pressure[rows]
    shear = pressure[:, None] * jax.vmap(lambda r: stress_ratio(r, cell.scales))(
        states.tensors[rows, 0]
    )
    work = ((shear[1:] + shear[:-1]) * jnp.diff(paths.records.strain[rows], axis=0)).sum(axis=1)
    # In a loop of strain, what the sand would contract by comes out of its pressure instead.
    swelling = jnp.diff(states.log_volume[rows], axis=0)
    work -= (pressure[1:] + pressure[:-1]) * (swelling - jnp.minimum(swelling.mean(axis=0), 0))
    return -work.sum(axis=0) / jnp.abs(work).sum(axis=0)


def rehearsal(
    cell: Cell,
    longest: float,
    uniformity: tuple[float, float],
    seed: int,
    core: CoreWeights | None = None,
) -> PathSet:
    """`longest` is the strain of the longest leg."""
    rng, scales = np.random.default_rng(seed), cell.scales
    loading = [_loading(rng, scales, longest, rng.uniform(*uniformity)) for _ in range(PATHS)]
    paths = PathSet(loading, scales)
    states = jax.jit(lambda paths: follow(cell, paths, core))(paths_last(paths.cut(rng)))
    ratio = np.asarray(jax.vmap(lambda r: stress_ratio(r, scales))(states.tensors[:, 0]))
    fabric, log_volume = np.asarray(states.tensors[:, 1]), np.asarray(states.log_volume)
    paths.records = [
        records._replace(ratio=ratio[..., k], fabric=fabric[..., k], log_volume=log_volume[:, k])
        for k, records in enumerate(paths.records)
    ]
    return paths
