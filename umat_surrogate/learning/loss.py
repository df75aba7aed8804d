"""The training loss.

The cell is driven by the measured shear strain and pressure, and must predict the stress ratio,
the fabric and the volume. Driving it by volume instead is badly conditioned: an error of 0.05 %
there is about 100 kPa.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import Cell, Gates
from umat_surrogate.cells.clock import Shear, advance
from umat_surrogate.cells.core import elasticity, share_within, tow
from umat_surrogate.cells.memory import (
    Deviator,
    Memory,
    contact_pressure,
    elastic_volume_at,
    stiffness_level,
)
from umat_surrogate.cells.strength import stress_ratio
from umat_surrogate.learning.paths import Paths, Substeps
from umat_surrogate.mechanics.scales import Scales

LIQUID_PRESSURE = 3.0  # kPa; below it the stress ratio and the fabric are noise
PerRecord = Float[Array, "records paths"]
Carry = tuple[Memory, Gates, Deviator]  # the last is the position of the elastic core


def _through_core(
    memory: Memory, position: Deviator, strain: Deviator, core: Any, scales: Scales
) -> tuple[Memory, Deviator, Deviator]:
    """The state and the position after the core's part of a shear, and the part left for the cell.

    The pressure is given, so the core's part of the volume is left to the cell.
    """
    moduli = elasticity(jax.lax.stop_gradient(memory), core, scales)
    step = strain / jax.lax.stop_gradient(moduli.radius)
    length, within = jnp.linalg.norm(step, axis=0), share_within(position, step)
    reached = position + within * step
    moved = reached + tow(reached, step / jnp.maximum(length, 1e-9), (1 - within) * length)
    elastic = jax.lax.stop_gradient(moduli.radius * (moved - position))
    ratio = moduli.shear / contact_pressure(memory.elastic_volume, scales) * elastic
    left = jnp.where(within < 1, strain - elastic, 0.0)
    return memory._replace(tensors=memory.tensors.at[0].add(ratio)), moved, left


def follow(cell: Cell, paths: Paths, core: Any = None) -> Memory:
    """The state at each record, with the record as a new first axis.

    With the weights of an elastic `core`, the cell is driven through it.
    """
    records, scales = paths.records, cell.scales

    def mean_stress(load: Array, ratio: Array) -> Array:
        return load if paths.axis is None else load / (1 + (paths.axis * ratio).sum(axis=0))

    def substep(carry: Carry, step: Substeps) -> tuple[Carry, Memory]:
        memory, gates, position = carry
        strain = jnp.asarray(step.strain)
        if core is not None:
            memory, position, strain = _through_core(memory, position, strain, core, scales)
        shear = Shear(strain, jnp.linalg.norm(strain, axis=0))
        p = mean_stress(jnp.asarray(step.pressure), stress_ratio(memory.tensors[0], scales))
        change = elastic_volume_at(p, scales) - memory.elastic_volume
        lead = jnp.asarray(step.lead)
        middle = advance(memory, gates, shear.part(lead), lead * change, scales)
        gates = cell(middle, strain / jnp.maximum(shear.length, 1e-12))
        memory = advance(memory, gates, shear, change, scales)
        return (memory, gates, position), memory

    first = jax.tree.map(lambda column: jnp.asarray(column[0]), records)
    start = cell.start(
        mean_stress(first.pressure, first.ratio),
        first.ratio,
        first.log_volume,
        jnp.asarray(paths.grading),
    )
    carry = start, cell(start, jnp.zeros_like(first.ratio)), jnp.zeros_like(first.ratio)
    # Recomputing a substep is cheaper than storing its many small intermediate arrays.
    _, states = jax.lax.scan(jax.checkpoint(substep), carry, paths.substeps)

    def at_records(initial: Array, later: Array) -> Array:
        rows = jnp.expand_dims(paths.record_substeps, range(1, initial.ndim))
        return jnp.take_along_axis(jnp.concatenate([initial[None], later]), rows, axis=0)

    return jax.tree.map(at_records, start, states)


def penalty(squared: PerRecord, weight: PerRecord) -> Float[Array, ""]:
    """Pseudo-Huber: quadratic up to an error of 1, and then linear, since avalanches are rare."""
    return (weight * (jnp.sqrt(1 + squared) - 1)).mean()


def _change(values: Array, lag: int) -> Array:
    """The change over the last `lag` records, or since the first."""
    return values - values[jnp.maximum(jnp.arange(len(values)) - lag, 0)]


def loss_terms(
    cell: Cell, paths: Paths, is_data: bool = False, core: Any = None
) -> dict[str, Float[Array, ""]]:
    """`is_data` adds two terms that measurements need, and a rehearsal of a model does not."""
    records, scales = jax.tree.map(jnp.asarray, paths.records), cell.scales
    states = follow(cell, paths, core)
    solid = records.real * (records.pressure > LIQUID_PRESSURE)
    ratio = jax.vmap(lambda r: stress_ratio(r, scales))(states.tensors[:, 0])
    ratio_error = jnp.where(jnp.isnan(records.ratio), 0.0, ratio - jnp.nan_to_num(records.ratio))
    has_fabric = jnp.isfinite(records.fabric[:, 0])
    fabric_error = states.tensors[:, 1] - jnp.nan_to_num(records.fabric)
    volume_error = states.log_volume - records.log_volume

    elastic_strain = scales.elastic_strain * stiffness_level(states.elastic_volume, scales)
    elastic_strain = jax.lax.stop_gradient(elastic_strain)
    shear = jnp.linalg.norm(_change(records.strain, 1), axis=1)
    moved = shear + jnp.abs(_change(records.log_volume, 1))
    travelled = jnp.cumsum(moved, axis=0)
    # Small cycles go far with little noise, and their slow drift in volume must not hide in that.
    swing = sum(jnp.linalg.norm(_change(records.strain, lag), axis=1) for lag in (4, 9))
    noisy = 0.05 + 0.95 * swing / (swing + 4 * elastic_strain)
    noisy_travel = jnp.cumsum(noisy * shear + (0.3 + 0.7 * noisy) * (moved - shear), axis=0)

    def solid_at_both_ends(lag: int) -> PerRecord:
        return solid * (solid - _change(solid, lag))

    terms = {
        "ratio": 2 * penalty((ratio_error**2).sum(1) / 0.06**2, solid),
        "fabric": 0.3 * penalty((fabric_error**2).sum(1) / 0.08**2, solid * has_fabric),
    }
    # Every user's problem begins with the first few records' kind of loading.
    early = 1 + 5 * jnp.exp(-jnp.arange(len(solid)) / 6)[:, None]
    # Errors over a window are judged against the strain in it, so small strains count too.
    for lag in (1, 4):
        clock = _change(travelled, lag) / elastic_strain
        scale = 0.0005 + 0.06 * clock / (1 + clock)
        squared = (_change(ratio_error, lag) ** 2).sum(1) / scale**2
        terms[f"ratio over {lag}"] = 0.6 * penalty(squared, early * solid_at_both_ends(lag))
    # The small-strain stiffness is in a few records, which the terms above would outvote.
    small = solid * (travelled < 0.1 * elastic_strain) * (travelled > 0)
    squared = (ratio_error**2).sum(1) / (0.1 * travelled / elastic_strain + 1e-4) ** 2
    terms["small strain"] = 12 * penalty(squared, small)
    for lag, share in ((1, 0.15), (4, 0.1), (16, 0.06), (64, 0.04), (len(solid), 0.03)):
        scale = share * (
            _change(travelled if lag < 16 else noisy_travel, lag) + 0.1 * elastic_strain
        )
        squared = (_change(volume_error, lag) / scale) ** 2
        terms[f"volume over {lag}"] = 0.6 * penalty(squared, early * solid_at_both_ends(lag))
    if is_data:
        # A slight bias in dilatancy adds up over a long push.
        squared = (volume_error / (0.012 * (noisy_travel + elastic_strain))) ** 2
        terms["volume bias"] = 0.5 * penalty(squared, solid * solid[0])
        # Swelling and reloading have little noise, and little strain for their change of pressure.
        window = _change(travelled, 6) + 0.1 * elastic_strain
        swelling = jnp.abs(_change(jnp.log(records.pressure + LIQUID_PRESSURE), 6))
        stiff = jnp.minimum(3 * swelling * elastic_strain / window, 1) ** 2
        stiff *= jnp.abs(_change(records.log_volume, 6)) > 0.3 * window
        squared = (_change(volume_error, 6) / (0.02 * window)) ** 2
        squared += (_change(ratio_error, 6) ** 2).sum(1) / 0.03**2
        terms["reloading"] = 2 * penalty(squared, stiff * solid_at_both_ends(6))
    return terms
