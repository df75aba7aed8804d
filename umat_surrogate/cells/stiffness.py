"""How stiff a cell is: moduli for its elastic core, and moduli that bound its response."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import Cell, Gates
from umat_surrogate.cells.clock import Shear, advance
from umat_surrogate.cells.core import CoreWeights, Elasticity, core_radius, features
from umat_surrogate.cells.layers import unfactor
from umat_surrogate.cells.memory import (
    TENSORS,
    Deviator,
    Memory,
    Scalar,
    contact_pressure,
    inner,
    overlap,
    stiffness_level,
    touching,
)
from umat_surrogate.cells.strength import stress_ratio
from umat_surrogate.mechanics.scales import REFERENCE_PRESSURE, Scales

Moduli = Float[Array, "2 batch"]  # K and G
# Directions of shearing at which a state is stiffest, as weights on its own tensors and then on
# triaxial compression: against each tensor, against the ratio and another, and both triaxial ones.
_AGAINST = -np.eye(TENSORS + 1)
PROBES = np.array([*_AGAINST, *-_AGAINST[1:], *(_AGAINST[0] + _AGAINST[1:TENSORS])])
BOUND_MARGIN = 1.1  # for the directions between the probes
# |r| of the fresh specimens that a core is fitted to: isotropic, and up to about K0.
SPHERE_STARTS, SAND_STARTS = (0.0, 0.25, 0.5), (0.0, 0.5, 0.75)
ANISOTROPIC_WEIGHT = 0.15  # a cell knows those starts less well
CYCLE_SIGNS = np.tile(np.repeat([1.0, -1.0], 4), 20)  # in steps of the core's radius
_TRIAXIAL, _SIMPLE_SHEAR = np.eye(5)[0][:, None], np.eye(5)[3][:, None]


def _length(tensor: Deviator) -> Scalar:
    return jnp.sqrt(inner(tensor, tensor) + 1e-30)


def _slope(function: Callable[[Array], Deviator], at: Array, along: Array) -> Deviator:
    return jax.jvp(function, [at], [along])[1]


def _ratio_per_shear(memory: Memory, gates: Gates, direction: Deviator, scales: Scales) -> Deviator:
    """dr/d|e| at constant pressure."""
    zero = jnp.zeros_like(memory.elastic_volume)

    def ratio(length: Array) -> Deviator:
        return advance(memory, gates, Shear(length * direction, length), zero, scales).tensors[0]

    return _slope(ratio, zero, zero + 1)


def bounding_moduli(cell: Cell, memory: Memory, core: Elasticity, probe: Array) -> Moduli:
    """Moduli that neither the core nor the cell exceeds, in shear along one of PROBES with any
    change of volume."""
    scales, ratio = cell.scales, memory.tensors[0]
    units = [tensor / _length(tensor) for tensor in memory.tensors] + [_TRIAXIAL]
    direction = sum(weight * unit for weight, unit in zip(probe, units, strict=True))
    direction = direction / _length(direction)
    gates = cell(memory, direction)

    # In an open gap there is no stiffness, so a solver is given that of contacts that just touch.
    y = jnp.maximum(overlap(memory.elastic_volume, scales), scales.floor_overlap)
    pressure = REFERENCE_PRESSURE * y * jnp.sqrt(y)
    per_overlap = 1.5 * REFERENCE_PRESSURE * jnp.sqrt(y)
    compliance = gates.pressure.compliance
    bulk = per_overlap / jnp.minimum(jnp.minimum(compliance[0], compliance[1]), core.compliance)

    def shear_stress(change: Deviator) -> Deviator:
        return _slope(lambda r: stress_ratio(r, scales), ratio, change)

    per_shear = pressure * shear_stress(_ratio_per_shear(memory, gates, direction, scales))
    elastic = pressure / contact_pressure(memory.elastic_volume, scales) * core.shear
    triaxial = jnp.broadcast_to(_TRIAXIAL, ratio.shape)  # for a state with no direction of its own
    shear = elastic * jnp.maximum(_length(shear_stress(direction)), _length(shear_stress(triaxial)))
    coupling = jnp.zeros_like(bulk)
    for way in range(2):  # loading and unloading
        decay = gates.pressure.ratio_decay[way] * ratio
        per_pressure = stress_ratio(ratio, scales) - shear_stress(decay)
        way_bulk = per_overlap / compliance[way]
        dilating = per_shear - way_bulk * gates.dilatancy * per_pressure
        shear = jnp.maximum(shear, _length(dilating))
        across = way_bulk * jnp.maximum(jnp.abs(gates.dilatancy), _length(per_pressure))
        coupling = jnp.maximum(coupling, across)
    # The response is a 2 × 2 block matrix in volume and shear, and its coupling is shared out.
    share = jnp.sqrt(bulk / shear)
    return BOUND_MARGIN * jnp.stack([bulk + coupling * share, (shear + coupling / share) / 2])


def fit_core(cell: Cell, uniformity: tuple[float, float]) -> CoreWeights:
    """The core is as stiff as a fresh specimen is in simple shear, and in swelling.

    A calibrated cell was never fitted at small strains, and stiffens a great deal in small cycles.
    Its core takes that stiffness, since a softer one would make the stress lag and give out work.
    """
    scales, widest = cell.scales, cell.scales.equations.core_range
    grid = np.meshgrid(
        np.geomspace(5, 1500, 9),
        np.linspace(-1.2, 1.2, 7),
        np.log(np.geomspace(*uniformity, 3) / scales.uniformity),
        SPHERE_STARTS if scales.strength_bound < 1.2 else SAND_STARTS,
    )
    pressure, looseness, grading, ratio = (axis.ravel() for axis in grid)
    log_volume = scales.middling_log_volume(grading) + scales.log_volume_spread * looseness

    @jax.jit
    def measure() -> tuple[Array, Array, Array]:
        memory = cell.start(*map(jnp.asarray, (pressure, ratio * _TRIAXIAL, log_volume, grading)))
        w, forwards = memory.elastic_volume, jnp.asarray(_SIMPLE_SHEAR + 0 * pressure)
        per_ratio = scales.elastic_strain * stiffness_level(w, scales)
        radius = core_radius(memory, scales)

        def step(memory: Memory, sign: Array, radii: float = 1.0) -> tuple[Memory, Array]:
            direction = sign * forwards
            gates = cell(memory, direction)
            shear = inner(_ratio_per_shear(memory, gates, direction, scales), direction)
            stiffness = [shear * per_ratio, scales.compliance / gates.pressure.compliance[1]]
            shearing = Shear(radii * radius * direction, radii * radius)
            return advance(memory, gates, shearing, 0 * w, scales), jnp.stack(stiffness)

        if scales.strengthening is None:  # the secant across the core is the slope halfway
            shear, bulk = step(step(memory, jnp.ones(()), 0.5)[0], jnp.ones(()))[1]
        else:
            # Each half cycle's mean, since the slope just after a turn lasts for almost no strain.
            slopes = jax.lax.scan(step, memory, jnp.asarray(CYCLE_SIGNS))[1]
            shear, bulk = slopes.reshape(-1, 4, 2, len(pressure)).mean(axis=1).max(axis=0)
        return features(memory, scales), jnp.stack([shear, 1 / bulk]), touching(w, scales)

    with jax.enable_x64(True):
        inputs, factors, touch = map(np.asarray, measure())
    outputs = unfactor(factors, widest) / [np.ones_like(touch), touch]
    weight = np.where(ratio == 0, 1.0, ANISOTROPIC_WEIGHT)
    # Rounded, so that a file is migrated to the same model on every machine.
    return (
        np.linalg.lstsq((weight * inputs).T, (weight * outputs).T, rcond=1e-8)[0].T.round(4) + 0.0
    )
