"""The elastic core: a small ball of strain, within which the sand is exactly reversible.

Strain is ε = εc + R·u, with ‖u‖ ≤ 1 in the tensor norm. The strain drags the ball along, and the
cell sees only the motion of its centre εc, so noise smaller than R never reaches it. A change of u
moves the cell's own stress ratio and elastic volume, which leaves its strength as it is. The idea
is that of Fuentes and Triantafyllidis's ISA model.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.layers import Features, factor, gate_per_time, squash
from umat_surrogate.cells.memory import (
    Memory,
    Scalar,
    bounded,
    conditions,
    contact_pressure,
    inner,
    stiffness_level,
    touching,
)
from umat_surrogate.mechanics.scales import Scales
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, IDENTITY

# Strain in an orthonormal basis, compression positive: the five deviators, then εv/√3.
Coordinates = Float[Array, "6 batch"]
CoreWeights = Float[np.ndarray, "2 features"]
ROOT_3 = float(np.sqrt(3))
STRAIN_BASIS = -np.vstack([DEVIATOR_BASIS, IDENTITY / ROOT_3])
FEATURES = 8


class Elasticity(NamedTuple):
    radius: Scalar  # R
    shear: Scalar  # d(p·r)/de, which is 2G
    compliance: Scalar  # dεv/dw


class Core(NamedTuple):
    """All zeros is a ball centred on the present strain."""

    position: Coordinates  # u
    # Kept while the strain moves within the ball, and zero once the ball has been dragged.
    elasticity: Elasticity


def features(memory: Memory, scales: Scales) -> Features:
    """What the moduli depend on: pressure, density, grading and the size of the stress ratio."""
    level, looseness, _, grading = conditions(memory, scales)
    ratio = squash(2 * inner(memory.tensors[0], memory.tensors[0]))
    quadratic = [level * level, level * looseness, looseness * looseness]
    return jnp.stack([jnp.ones_like(level), level, looseness, grading, ratio, *quadratic])


def core_radius(memory: Memory, scales: Scales) -> Scalar:
    """It shrinks with pressure more slowly than the elastic strain, since noise does not at all."""
    return scales.equations.core_radius * jnp.sqrt(stiffness_level(memory.elastic_volume, scales))


def elasticity(memory: Memory, weights: CoreWeights, scales: Scales) -> Elasticity:
    """In closed form, so that a point within its ball needs no network."""
    w, widest = memory.elastic_volume, scales.equations.core_range
    level = stiffness_level(w, scales)
    shear, compliance = jnp.matmul(weights, features(memory, scales))
    return Elasticity(
        radius=core_radius(memory, scales),
        shear=contact_pressure(w, scales) / (scales.elastic_strain * level) * factor(shear, widest),
        compliance=scales.compliance * factor(touching(w, scales) * compliance, widest),
    )


def share_within(position: Coordinates, step: Coordinates) -> Scalar:
    """How much of a straight step, in units of R, is taken before u meets the ball's surface."""
    squared, ahead = inner(step, step), inner(position, step)
    room = jnp.maximum(1 - inner(position, position), 1e-30)
    reach = jnp.sqrt(ahead * ahead + room * squared + 1e-200) - ahead
    return jnp.where(reach < squared, reach / jnp.maximum(squared, 1e-200), 1.0)


def tow(position: Coordinates, direction: Coordinates, length: Scalar) -> Coordinates:
    """Δu, as the strain tows the ball a length of so many R along a unit direction.

    u stays on the surface and follows a tractrix: tan(θ/2) falls as exp(−length), where θ is its
    angle from the direction.
    """
    cosine = inner(position, direction)
    fall = length * gate_per_time(length)  # 1 − exp(−length)
    square_fall = fall * (2 - fall)
    along = (1 - cosine * cosine) * square_fall
    across = fall * fall + cosine * square_fall
    per_size = 1 / jnp.maximum(2 - (1 - cosine) * square_fall, 0.5)
    return per_size * ((along + across * cosine) * direction - across * position)


def strained(memory: Memory, strain: Coordinates, moduli: Elasticity, scales: Scales) -> Memory:
    """The state after an elastic strain. The opposite strain undoes it."""
    compaction = ROOT_3 * strain[5]
    elastic_volume = memory.elastic_volume + compaction / moduli.compliance
    before, after = (contact_pressure(w, scales) for w in (memory.elastic_volume, elastic_volume))
    ratio = memory.tensors[0]
    ratio += ((before - after) * ratio + moduli.shear * strain[:5]) * (1 / after)
    return memory._replace(
        tensors=jnp.concatenate([bounded(ratio, scales)[None], memory.tensors[1:]]),
        elastic_volume=elastic_volume,
        log_volume=memory.log_volume - compaction,
    )
