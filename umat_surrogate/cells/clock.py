"""One step of the hidden state, with the gates held fixed.

Shear and pressure act together within the step, so gates taken at its middle give second order.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import UNITS, Gates
from umat_surrogate.cells.layers import gate_per_time
from umat_surrogate.cells.memory import TENSORS, Deviator, Memory, Scalar, bounded, stiffness_level
from umat_surrogate.mechanics.scales import Scales


class Shear(NamedTuple):
    strain: Deviator  # Δe
    length: Scalar  # |Δe|

    def part(self, share: Scalar) -> "Shear":
        return Shear(share * self.strain, share * self.length)


def _one_way(loading: Array, both_ways: Float[Array, "2 ..."]) -> Array:
    return jnp.where(loading, both_ways[0], both_ways[1])


def elastic_change(gates: Gates, shear: Shear, compaction: Scalar) -> Scalar:
    """Δw for a given Δεv. It inverts the volume equation in `advance`."""
    elastic = compaction - gates.dilatancy * shear.length
    return elastic / _one_way(elastic > 0, gates.pressure.compliance)


def advance(memory: Memory, gates: Gates, shear: Shear, change: Scalar, scales: Scales) -> Memory:
    """The state after a shear Δe and a change Δw of elastic volume."""
    response, candidate = gates.pressure, gates.candidate
    loading = change > 0
    compaction = gates.dilatancy * shear.length + _one_way(loading, response.compliance) * change

    before = stiffness_level(memory.elastic_volume, scales)
    after = stiffness_level(memory.elastic_volume + change, scales)
    # The logarithmic mean, to fourth order: ∫dw/w is Δw over it.
    level = (4 * jnp.sqrt(before * after) + before + after) / 6
    log_pressure = 1.5 * (after - before) / level  # λ = Δln p
    swing = jnp.where(loading, log_pressure, -log_pressure)

    equations = scales.equations
    is_elastic = np.array(equations.elastic_clock)[:, None]
    elastic_clock = is_elastic / (level * scales.elastic_strain)
    per_strain = gates.rates * (elastic_clock + (1 - is_elastic) / scales.rearrangement_strain)
    shear_time = per_strain * shear.length  # α·x
    pressure_time = jnp.concatenate(
        [
            (_one_way(loading, response.ratio_decay) * log_pressure)[None],
            response.tensor_decay * swing,
            jnp.broadcast_to(equations.scalar_pressure_rate * swing, memory.scalars.shape),
            jnp.zeros_like(swing)[None],
        ]
    )
    time = shear_time + pressure_time
    gate = gate_per_time(time)
    keep = 1 - gate * time  # 1 − z

    # h ← (1 − z)·h + z·h̃, where h̃ is the mean of the candidates of shear and of pressure.
    # a·n·x is written as a·Δe/ξ, which has a derivative at Δe = 0.
    along = (gate * per_strain)[:TENSORS] * candidate.along
    tensors = (
        keep[:TENSORS, None] * memory.tensors
        + along[:, None] * shear.strain
        + (gate * shear_time)[:TENSORS, None] * candidate.pull
    )
    rows = slice(TENSORS, UNITS)
    scalars = keep[rows] * memory.scalars + gate[rows] * (
        shear_time[rows] * candidate.scalars
        + pressure_time[rows] * _one_way(loading, response.scalars)
    )
    preload = jnp.maximum(keep[UNITS] * memory.preload - gate[UNITS] * log_pressure, 0.0)

    return Memory(
        tensors=jnp.concatenate([bounded(tensors[0], scales)[None], tensors[1:]]),
        scalars=scalars,
        elastic_volume=memory.elastic_volume + change,
        log_volume=memory.log_volume - compaction,
        preload=preload,
        grading=memory.grading,
    )
