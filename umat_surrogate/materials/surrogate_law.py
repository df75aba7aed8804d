"""A trained cell as a stress update: strain in, stress out, in substeps.

Each substep takes its gates at its own middle, which it predicts from the gates of the substeps
before. That is second order for one evaluation of the network. Substep sizes depend on the state
and on the increment's direction, and the last is the remainder, so the stress is continuous in
the increment.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import Gates
from umat_surrogate.cells.clock import Shear, advance, elastic_change
from umat_surrogate.cells.memory import (
    Deviator,
    Memory,
    Scalar,
    contact_pressure,
    elastic_volume_at,
    inner,
    overlap,
    range_coordinates,
    stiffness_level,
)
from umat_surrogate.cells.strength import (
    deviator_matrix,
    matrix_deviator,
    own_ratio,
    product,
    stress_ratio,
)
from umat_surrogate.cells.weights import build_cell
from umat_surrogate.materials.model_file import Model
from umat_surrogate.mechanics.scales import REFERENCE_PRESSURE
from umat_surrogate.mechanics.tensors import (
    BULK_STIFFNESS,
    DEVIATOR_BASIS,
    DUAL_BASIS,
    IDENTITY,
    SHEAR_STIFFNESS,
)
from umat_surrogate.native.law import Carry, Law, States, Strains, pack, unpack

FIRST_SUBSTEP = 0.012  # on the strain clock; it has no substep before it, so it is first order
HEAD_START = 0.07  # on the strain clock: a substep is GROWTH times this plus the distance so far
GROWTH = 0.7
LARGEST_SUBSTEP = 2e-3  # in strain
LARGEST_ELASTIC_CHANGE = 0.6  # Δw, as a share of w
LARGEST_ELASTIC_BEND = 0.003  # the second difference of w, as a share of w
BEND_ROOM = 0.15  # is added to that w, since an error at low pressure lasts into higher ones
SMALLEST_GROWTH = 0.02  # a substep is at least this share of the distance so far, so they end
RANGE_EDGE = 1.01  # past 1, since common states such as the isotropic one lie on a face
VOLUME_WEIGHT = 0.3
FORESIGHT = 0.8  # how much of the gates' trend is extrapolated; all of it can oscillate

Stresses = Float[Array, "6 batch"]


class Progress(NamedTuple):
    remaining: Scalar  # share of the increment
    share: Scalar  # of the next substep
    spacing: Scalar  # from where the gates were last taken to where they are next
    shear: Shear  # of the whole increment
    compaction: Scalar  # Δεv of the whole increment
    direction: Deviator
    memory: Memory
    middle: Memory  # where the next substep takes its gates
    gates: Gates  # of the last substep
    moduli: Float[Array, "2 batch"]  # elastic K and G, for a zero increment


def _size(shear_squared: Scalar, compaction: Scalar) -> Scalar:
    return jnp.sqrt(shear_squared + VOLUME_WEIGHT * compaction**2 + 1e-60)


class SurrogateLaw(Law):
    start_size = 8  # the stress, the void ratio and the uniformity

    def __init__(self, model: Model) -> None:
        self.cell = build_cell(model.cell, model.scales, model.width, model.weights)
        self.scales, self.range = model.scales, model.range
        one, deviator = jnp.ones(1), jnp.ones((5, 1))
        self._memory = jax.eval_shape(self.cell.start, one, deviator, one, one)
        self._gates = jax.eval_shape(lambda memory: self.cell(memory, deviator), self._memory)
        state = jax.eval_shape(self.start, jnp.ones((self.start_size, 1)))
        self.state_size = state.shape[0]
        self._progress = jax.eval_shape(self._begin, state, jnp.ones((6, 1)))

    def start(self, given: Float[Array, "8 batch"]) -> States:
        stress, void_ratio, uniformity = given[:6], given[6], given[7]
        pressure, ratio = self._pressure_and_ratio(stress)
        grading = jnp.log(uniformity / self.scales.uniformity)
        return pack((stress, self.cell.start(pressure, ratio, jnp.log(1 + void_ratio), grading)))

    def _pressure_and_ratio(self, stress: Stresses) -> tuple[Scalar, Deviator]:
        pressure = -stress[:3].sum(axis=0) / 3
        return pressure, -jnp.matmul(DUAL_BASIS, stress) / (pressure + self.scales.tension)

    def reseat(self, state: States, stress: Stresses) -> States:
        """The same memory under another stress, for a host that has reset its own."""
        memory, (pressure, ratio) = (
            unpack(state[6:], self._memory),
            self._pressure_and_ratio(stress),
        )
        tensors = jnp.concatenate([own_ratio(ratio, self.scales)[None], memory.tensors[1:]])
        elastic_volume = elastic_volume_at(pressure, self.scales)
        return pack((stress, memory._replace(tensors=tensors, elastic_volume=elastic_volume)))

    def rotate(self, state: States, rotation: Float[Array, "9 batch"]) -> States:
        turn, memory = rotation.reshape(3, 3, -1), unpack(state[6:], self._memory)

        def turned(tensor: Deviator) -> Deviator:
            return matrix_deviator(
                product(turn, product(deviator_matrix(tensor), turn.swapaxes(0, 1)))
            )

        stress = jnp.matmul(DEVIATOR_BASIS.T, turned(jnp.matmul(DUAL_BASIS, state[:6])))
        stress += state[:3].sum(axis=0) / 3 * IDENTITY[:, None]
        return pack((stress, memory._replace(tensors=jnp.stack(list(map(turned, memory.tensors))))))

    def _clock_strain(self, memory: Memory) -> Scalar:
        return self.scales.quickest_strain * stiffness_level(memory.elastic_volume, self.scales)

    def begin(self, state: States, strain: Strains) -> Carry:
        return pack(self._begin(state, strain))

    def _begin(self, state: States, strain: Strains) -> Progress:
        memory = unpack(state[6:], self._memory)
        deviator, compaction = -jnp.matmul(DEVIATOR_BASIS, strain), -strain[:3].sum(axis=0)
        squared = inner(deviator, deviator)
        # Round-off in an isotropic increment is not a direction.
        sheared = squared > 1e-24 * compaction**2 + 1e-200
        length = jnp.sqrt(jnp.where(sheared, squared, 1.0))
        first = FIRST_SUBSTEP * self._clock_strain(memory) / _size(squared, compaction)
        ones = jnp.ones_like(length)
        return Progress(
            remaining=ones,
            share=jnp.minimum(first, 1.0),
            spacing=ones,
            shear=Shear(deviator, jnp.where(sheared, length, 0.0)),
            compaction=compaction,
            direction=deviator * jnp.where(sheared, 1 / length, 0.0),
            memory=memory,
            middle=memory,
            gates=jax.tree.map(lambda blank: jnp.ones(blank.shape) * ones, self._gates),
            moduli=jnp.stack([ones, ones]),
        )

    def substep(self, carry: Carry) -> Carry:
        now = unpack(carry, self._progress)
        is_first, remaining = now.remaining == 1, now.remaining - now.share

        def change(gates: Gates) -> Scalar:
            return elastic_change(gates, now.shear, now.compaction)

        def advanced(memory: Memory, gates: Gates, share: Scalar) -> Memory:
            return advance(memory, gates, now.shear.part(share), share * change(gates), self.scales)

        gates = self.cell(now.middle, now.direction)
        memory = advanced(now.memory, gates, now.share)

        per_spacing = jnp.where(is_first, 0.0, 1 / (now.spacing + 1e-30))
        bend = jnp.abs(change(gates) - change(now.gates)) * per_spacing
        share = self._next_share(now, memory, 1 - remaining, change(gates), bend)
        share = jnp.where(share < remaining, share, remaining)
        behind = jnp.where(is_first, now.share, now.share / 2)
        reach = FORESIGHT * jnp.minimum((behind + share / 4) * per_spacing, 1.5)
        foreseen = jax.tree.map(lambda new, old: new + reach * (new - old), gates, now.gates)
        # The first gates are taken at the start, with no direction if there is no strain.
        moduli = jnp.where(is_first, self._moduli(now.memory, gates), now.moduli)
        return pack(
            now._replace(
                remaining=remaining,
                share=share,
                spacing=behind + share / 2,
                memory=memory,
                middle=advanced(memory, foreseen, share / 2),
                gates=gates,
                moduli=jax.lax.stop_gradient(moduli),
            )
        )

    def _next_share(
        self, now: Progress, memory: Memory, done: Scalar, change: Scalar, bend: Scalar
    ) -> Scalar:
        size = _size(now.shear.length**2, now.compaction)
        growing = GROWTH * (HEAD_START * self._clock_strain(memory) / size + done)
        room = jnp.abs(memory.elastic_volume) + self.scales.floor_overlap
        # The inverse squares of four limits on the share, which joins them smoothly.
        squares = (
            1 / growing**2
            + (size / LARGEST_SUBSTEP) ** 2
            + (change / (LARGEST_ELASTIC_CHANGE * room)) ** 2
            + bend
            / (LARGEST_ELASTIC_BEND * (overlap(memory.elastic_volume, self.scales) + BEND_ROOM))
        )
        return jnp.maximum(jax.lax.rsqrt(squares), SMALLEST_GROWTH * done)

    def _moduli(self, memory: Memory, gates: Gates) -> Float[Array, "2 batch"]:
        """K in unloading, and G for shear at right angles to every tensor of the state."""
        y = jnp.maximum(overlap(memory.elastic_volume, self.scales), self.scales.floor_overlap)
        bulk = 1.5 * REFERENCE_PRESSURE * jnp.sqrt(y) / gates.pressure.compliance[1]
        elastic_strain = self.scales.elastic_strain * (y + self.scales.floor_overlap)
        ratio_slope = gates.rates[0] * gates.candidate.along[0] / elastic_strain
        if self.scales.strengthening is not None:
            ratio_slope *= 2 * self.scales.strengthening
        return jnp.stack([bulk, REFERENCE_PRESSURE * y * jnp.sqrt(y) * ratio_slope / 2])

    def finish(self, state: States, strain: Strains, carry: Carry) -> States:
        end = unpack(carry, self._progress)
        contact = contact_pressure(end.memory.elastic_volume, self.scales)
        deviator = jnp.matmul(
            DEVIATOR_BASIS.T, contact * stress_ratio(end.memory.tensors[0], self.scales)
        )
        stress = -deviator - (contact - self.scales.tension) * IDENTITY[:, None]
        # No strain changes nothing, exactly. The term in strain gives that branch its tangent.
        bulk, shear = jax.lax.stop_gradient(end.moduli)
        elastic = state[:6] + bulk * jnp.matmul(BULK_STIFFNESS, strain)
        elastic += shear * jnp.matmul(SHEAR_STIFFNESS, strain)
        unmoved = jnp.concatenate([elastic, state[6:]])
        return jnp.where(jnp.all(strain == 0, axis=0), unmoved, pack((stress, end.memory)))

    def effort(self, state: States, strain: Strains) -> Float[Array, "1 batch"]:
        return 1 / self._begin(state, strain).share[None]

    def observe(self, state: States) -> Float[Array, "9 batch"]:
        """The void ratio, the distances from all the data and from the measured, and the fabric."""
        memory, known = unpack(state[6:], self._memory), self.range

        def distance(faces: np.ndarray, centres: np.ndarray) -> Scalar:
            position = jnp.matmul(faces, range_coordinates(memory, self.scales)) - centres[:, None]
            return jnp.maximum(jnp.abs(position).max(axis=0) - RANGE_EDGE, 0)

        outside = distance(known.faces, known.centres)
        inherited = distance(*known.measured) if known.measured else outside
        fabric = jnp.matmul(DEVIATOR_BASIS.T, self.scales.fabric * memory.tensors[1])
        void_ratio = jnp.exp(memory.log_volume) - 1
        return pack((void_ratio, outside, inherited, fabric + IDENTITY[:, None] / 3))
