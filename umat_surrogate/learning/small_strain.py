"""The elastic core's shear modulus, measured on the first records of the training data."""

import jax.numpy as jnp
import numpy as np
from scipy.optimize import least_squares

from umat_surrogate.cells.core import FEATURES, CoreWeights, core_radius, elasticity, features
from umat_surrogate.cells.layers import unfactor
from umat_surrogate.cells.memory import SCALARS, TENSORS, Memory, elastic_volume_at
from umat_surrogate.learning.paths import PathSet
from umat_surrogate.mechanics.scales import Scales

FEWEST_TESTS = 5 * FEATURES
SCATTER = 0.05  # of ln G between packings; a larger error counts for less than its square
MARGIN = 0.022  # on the constant weight, which makes G0 about 4 % higher
SHRINKAGE = 0.03  # keeps a weight at zero where the data does not vary its feature


def measured_core(sets: list[PathSet], scales: Scales) -> CoreWeights | None:
    """None if too few tests begin with a shear within the core, across their starting stress.

    The second row, which is the compliance, is left at zero.
    """
    records = [one for paths in sets for one in paths.records]
    grading = np.concatenate([paths.grading for paths in sets])
    pressure, ratio, strain, log_volume = (
        np.stack([getattr(one, column)[:2] for one in records], axis=-1)
        for column in ("pressure", "ratio", "strain", "log_volume")
    )
    start = Memory(
        tensors=jnp.zeros((TENSORS, *ratio[0].shape)).at[0].set(ratio[0]),
        scalars=jnp.zeros((SCALARS, len(records))),
        elastic_volume=elastic_volume_at(jnp.asarray(pressure[0]), scales),
        log_volume=jnp.asarray(log_volume[0]),
        preload=jnp.zeros(len(records)),
        grading=jnp.asarray(grading),
    )
    shear, stress = strain[1] - strain[0], np.diff(pressure[:, None] * ratio, axis=0)[0]
    length = np.linalg.norm(shear, axis=0) + 1e-30
    modulus = (stress * shear).sum(axis=0) / length**2
    is_across = np.abs((ratio[0] * shear).sum(axis=0)) < 0.05 * length
    usable = is_across & (length < np.asarray(core_radius(start, scales))) & (modulus > 0)
    if usable.sum() < FEWEST_TESTS:
        return None
    inputs = np.asarray(features(start, scales), dtype=float)[:, usable]
    plain = np.asarray(elasticity(start, np.zeros((2, FEATURES)), scales).shear, dtype=float)
    wanted = unfactor(modulus[usable] / plain[usable], scales.equations.core_range)

    def misses(weights: np.ndarray) -> np.ndarray:
        # The slope of ln(factor) is near 2, so these are errors of ln G.
        return np.r_[2 * (weights @ inputs - wanted), SHRINKAGE * weights]

    fit = least_squares(misses, np.zeros(FEATURES), loss="soft_l1", f_scale=SCATTER)
    return np.array([fit.x.round(4), np.zeros(FEATURES)])


def finished_core(measured: CoreWeights, fitted: CoreWeights) -> CoreWeights:
    """The measured shear modulus, and the compliance that was fitted to the trained cell.

    The cell stiffens in small cycles, and a core much softer than it would give out work in them.
    """
    return np.array([measured[0] + MARGIN * np.eye(FEATURES)[0], fitted[1]]).round(4)
