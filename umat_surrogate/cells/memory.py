"""The hidden state, and the invariants of it that the gates see. Compression is positive here."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.layers import Features, squash
from umat_surrogate.mechanics.scales import REFERENCE_PRESSURE, Scales

TENSORS, SCALARS = 4, 6
CONDITIONS = 4
STATE_INVARIANTS = TENSORS * (TENSORS + 1) // 2 + 2 + SCALARS + CONDITIONS
DIRECTION_INVARIANTS = TENSORS + 3

Scalar = Float[Array, " batch"]
Deviator = Float[Array, "5 batch"]
Deviators = Float[Array, "tensors 5 batch"]


class Memory(NamedTuple):
    tensors: Deviators  # the stress ratio r = s/p, the contact fabric, and two that are learned
    scalars: Float[Array, "scalars batch"]  # learned, between −1 and 1
    elastic_volume: Scalar  # w, about (p/100 kPa)^(2/3); below zero it is an open gap
    log_volume: Scalar  # ln(1 + e)
    preload: Scalar  # ln(highest p/p), which shearing wears away
    grading: Scalar  # ln(Cu/default Cu), which never changes


def _gap_width(scales: Scales) -> float:
    return scales.equations.gap_width * scales.floor_overlap


def overlap(elastic_volume: Scalar, scales: Scales) -> Scalar:
    """The positive part of w, rounded off. By Hertz, pressure goes as its power 3/2."""
    w, width = elastic_volume, _gap_width(scales)
    # (w + √(w² + width²))/2, in a form that loses no digits in a wide gap.
    rounding = width**2 / 2 / (jnp.abs(w) + jnp.sqrt(w * w + width**2))
    return (w + jnp.abs(w)) / 2 + rounding


def contact_pressure(elastic_volume: Scalar, scales: Scales) -> Scalar:
    """p + the tension at which contacts open, in kPa."""
    y = overlap(elastic_volume, scales)
    return REFERENCE_PRESSURE * y * jnp.sqrt(y)


def elastic_volume_at(pressure: Scalar, scales: Scales) -> Scalar:
    y = ((pressure + scales.tension) / REFERENCE_PRESSURE) ** (2 / 3)
    return y - _gap_width(scales) ** 2 / (4 * y)


def stiffness_level(elastic_volume: Scalar, scales: Scales) -> Scalar:
    """ξ(p)/ξ(100 kPa), where ξ is the strain over which sand is roughly elastic."""
    return overlap(elastic_volume, scales) + scales.floor_overlap


def touching(elastic_volume: Scalar, scales: Scales) -> Scalar:
    """0 in an open gap, where the compliance is fixed so that the gap closes where it opened."""
    return 1 - scales.floor_overlap / stiffness_level(elastic_volume, scales)


def looseness(log_volume: Scalar, grading: Scalar, scales: Scales) -> Scalar:
    """About −1 for the densest packing of a grading, and 1 for the loosest."""
    return (log_volume - scales.middling_log_volume(grading)) / scales.log_volume_spread


def conditions(memory: Memory, scales: Scales) -> Features:
    """Pressure, density, preload and grading. They level off, so nothing extrapolates far."""
    level = jnp.sqrt(jnp.sqrt(stiffness_level(memory.elastic_volume, scales)))
    # The skeleton's own volume: with the elastic squeeze let out, or an open gap closed.
    skeleton = memory.log_volume + scales.compliance * memory.elastic_volume
    equations = scales.equations
    (gain, highest, middle), bound = equations.pressure_input, equations.looseness_bound
    return jnp.stack(
        [
            gain * (jnp.minimum(level, highest) - middle),
            jnp.clip(looseness(skeleton, memory.grading, scales), -bound, bound),
            squash(equations.preload_gain * memory.preload),
            equations.grading_gain * memory.grading,
        ]
    )


def inner(a: Float[Array, "*tensors 5 batch"], b: Deviator) -> Float[Array, "*tensors batch"]:
    return (a * b).sum(axis=-2)


def bounded(ratio: Deviator, scales: Scales) -> Deviator:
    """A projection onto the strength bound, so that applying it twice changes nothing."""
    bound = scales.strength_bound
    return ratio * (bound / jnp.sqrt(jnp.maximum(inner(ratio, ratio), bound**2)))


def square(tensor: Deviator) -> Deviator:
    """dev(A·A), written out in the basis of mechanics/tensors.py."""
    a, b, xy, xz, yz = tensor
    root2, root6 = float(np.sqrt(2)), float(np.sqrt(6))
    return jnp.stack(
        [
            (a * a - b * b - xy * xy + (xz * xz + yz * yz) / 2) / root6,
            (xz * xz - yz * yz) / (2 * root2) - a * b * (2 / root6),
            xz * yz / root2 - a * xy * (2 / root6),
            (xy * yz + b * xz) / root2 + a * xz / root6,
            (xy * xz - b * yz) / root2 + a * yz / root6,
        ]
    )


def state_invariants(
    tensors: Deviators, scalars: Float[Array, "scalars batch"], ambient: Features, scales: Scales
) -> Features:
    pairs = combinations_with_replacement(range(TENSORS), 2)
    products = jnp.stack([inner(tensors[i], tensors[j]) for i, j in pairs])
    lode = inner(tensors[:2], square(tensors[0]))  # tr r³ and tr r²F
    quadratic, cubic = scales.equations.state_gains
    return jnp.concatenate([quadratic * products, cubic * lode, scalars, ambient])


def direction_invariants(tensors: Deviators, direction: Deviator, scales: Scales) -> Features:
    """n:A for each tensor, then tr n³, tr n²r and tr r²n."""
    ratio, direction_squared = tensors[0], square(direction)
    cubic = [
        inner(direction_squared, direction),
        inner(direction_squared, ratio),
        inner(square(ratio), direction),
    ]
    gain, cubic_gain = scales.equations.direction_gains
    return jnp.concatenate([gain * inner(tensors, direction), cubic_gain * jnp.stack(cubic)])


def range_coordinates(memory: Memory, scales: Scales) -> Features:
    """The quantities in which a state is compared with the training data."""
    ratio, fabric = memory.tensors[0], memory.tensors[1]
    size = inner(ratio, ratio)
    per_size = jax.lax.rsqrt(size + 0.05)  # so that a nearly isotropic stress has no direction
    lode = 6**0.5 * inner(square(ratio), ratio) * per_size**3
    return jnp.stack(
        [
            jnp.sqrt(jnp.sqrt(stiffness_level(memory.elastic_volume, scales))),
            looseness(memory.log_volume, memory.grading, scales),
            memory.grading,
            size,
            inner(fabric, fabric),
            lode,  # 1 in triaxial compression, and −1 in extension
            (size * per_size**2) ** 3 - lode**2,  # 0 in both
        ]
    )
