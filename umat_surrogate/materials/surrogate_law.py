"""A trained cell as a stress update: strain in, stress out.

The elastic core takes its part of an increment first, and the cell takes the rest in substeps.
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
from umat_surrogate.cells.core import (
    ROOT_3,
    STRAIN_BASIS,
    Coordinates,
    Core,
    Elasticity,
    core_radius,
    elasticity,
    share_within,
    strained,
    tow,
)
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
from umat_surrogate.cells.stiffness import PROBES, Moduli, bounding_moduli
from umat_surrogate.cells.strength import (
    deviator_matrix,
    matrix_deviator,
    own_ratio,
    product,
    stress_ratio,
)
from umat_surrogate.cells.weights import build_cell
from umat_surrogate.materials.model_file import Model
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
LARGEST_ELASTIC_BEND = 0.002  # the second difference of w, as a share of w
BEND_ROOM = 0.15  # is added to that w, since an error at low pressure lasts into higher ones
LARGEST_TURN = 1.0  # of the core's position within a substep, in radians
SMALLEST_GROWTH = 0.02  # a substep is at least this share of the distance so far, so they end
RANGE_EDGE = 1.01  # past 1, since common states such as the isotropic one lie on a face
VOLUME_WEIGHT = 0.3
FORESIGHT = 0.8  # how much of the gates' trend is extrapolated; all of it can oscillate

Stresses = Float[Array, "6 batch"]


class Towing(NamedTuple):
    """The part of an increment that drags the core."""

    direction: Coordinates
    length: Scalar
    elasticity: Elasticity


class Progress(NamedTuple):
    remaining: Scalar  # share of the towing
    moduli: Moduli  # the tangent of a zero increment, and 0 for any other
    share: Scalar  # of the next substep
    spacing: Scalar  # from where the gates were last taken to where they are next
    towing: Towing
    position: Coordinates  # the core's, before the next substep
    turn: Coordinates  # its change in the next substep
    memory: Memory  # with half of the elastic strain of that turn
    middle: Memory  # where the next substep takes its gates
    gates: Gates  # of the last substep


class Point(NamedTuple):
    """The state of a Gauss point."""

    stress: Stresses
    memory: Memory
    core: Core


def _size(strain: Coordinates) -> Scalar:
    return jnp.sqrt(inner(strain[:5], strain[:5]) + 3 * VOLUME_WEIGHT * strain[5] ** 2 + 1e-60)


def _parts(strain: Coordinates) -> tuple[Shear, Scalar, Deviator]:
    """Δe, Δεv and the direction of shearing."""
    deviator, compaction = strain[:5], ROOT_3 * strain[5]
    squared = inner(deviator, deviator)
    # Round-off in an isotropic increment is not a direction.
    sheared = squared > 1e-24 * compaction**2 + 1e-200
    length = jnp.sqrt(jnp.where(sheared, squared, 1.0))
    direction = deviator * jnp.where(sheared, 1 / length, 0.0)
    return Shear(deviator, jnp.where(sheared, length, 0.0)), compaction, direction


def _turn(towing: Towing, position: Coordinates, share: Scalar) -> Coordinates:
    return tow(position, towing.direction, share * towing.length / towing.elasticity.radius)


def _centre(towing: Towing, turn: Coordinates, share: Scalar) -> Coordinates:
    """The strain that the cell sees in a substep."""
    return share * towing.length * towing.direction - towing.elasticity.radius * turn


def _turning(towing: Towing, position: Coordinates) -> Scalar:
    """The inverse square of the share in which the core turns by LARGEST_TURN."""
    sine_squared = jnp.maximum(1 - inner(position, towing.direction) ** 2, 0.0)
    return sine_squared * (towing.length / (LARGEST_TURN * towing.elasticity.radius)) ** 2


def _centred(stress: Stresses) -> Core:
    zeros = jnp.zeros_like(stress)
    return Core(zeros, Elasticity(*zeros[:3]))


class SurrogateLaw(Law):
    start_size = 8  # the stress, the void ratio and the uniformity
    probes = PROBES

    def __init__(self, model: Model) -> None:
        self.cell = build_cell(model.cell, model.scales, model.width, model.weights)
        self.scales, self.range, self.core_weights = model.scales, model.range, model.core
        self._point = jax.eval_shape(self._start, jnp.ones((self.start_size, 1)))
        self._gates = jax.eval_shape(
            lambda point: self.cell(point.memory, jnp.ones((5, 1))), self._point
        )
        state = jax.eval_shape(pack, self._point)
        self.state_size = state.shape[0]
        self._progress = jax.eval_shape(self._begin, state, jnp.ones((6, 1)))

    def start(self, given: Float[Array, "8 batch"]) -> States:
        return pack(self._start(given))

    def _start(self, given: Float[Array, "8 batch"]) -> Point:
        stress, void_ratio, uniformity = given[:6], given[6], given[7]
        pressure, ratio = self._pressure_and_ratio(stress)
        grading = jnp.log(uniformity / self.scales.uniformity)
        memory = self.cell.start(pressure, ratio, jnp.log(1 + void_ratio), grading)
        return Point(stress, memory, _centred(stress))

    def _pressure_and_ratio(self, stress: Stresses) -> tuple[Scalar, Deviator]:
        pressure = -stress[:3].sum(axis=0) / 3
        return pressure, -jnp.matmul(DUAL_BASIS, stress) / (pressure + self.scales.tension)

    def reseat(self, state: States, stress: Stresses) -> States:
        """The same memory under another stress, for a host that has reset its own."""
        memory = unpack(state, self._point).memory
        pressure, ratio = self._pressure_and_ratio(stress)
        tensors = jnp.concatenate([own_ratio(ratio, self.scales)[None], memory.tensors[1:]])
        elastic_volume = elastic_volume_at(pressure, self.scales)
        memory = memory._replace(tensors=tensors, elastic_volume=elastic_volume)
        return pack(Point(stress, memory, _centred(stress)))

    def rotate(self, state: States, rotation: Float[Array, "9 batch"]) -> States:
        turn, (_, memory, core) = rotation.reshape(3, 3, -1), unpack(state, self._point)

        def turned(tensor: Deviator) -> Deviator:
            return matrix_deviator(
                product(turn, product(deviator_matrix(tensor), turn.swapaxes(0, 1)))
            )

        stress = jnp.matmul(DEVIATOR_BASIS.T, turned(jnp.matmul(DUAL_BASIS, state[:6])))
        stress += state[:3].sum(axis=0) / 3 * IDENTITY[:, None]
        memory = memory._replace(tensors=jnp.stack(list(map(turned, memory.tensors))))
        position = jnp.concatenate([turned(core.position[:5]), core.position[5:]])
        return pack(Point(stress, memory, core._replace(position=position)))

    def _clock_strain(self, memory: Memory) -> Scalar:
        return self.scales.quickest_strain * stiffness_level(memory.elastic_volume, self.scales)

    def begin(self, state: States, strain: Strains) -> Carry:
        return pack(self._begin(state, strain))

    def _elasticity(self, point: Point) -> Elasticity:
        kept = point.core.elasticity
        fresh = elasticity(point.memory, self.core_weights, self.scales)
        return jax.tree.map(lambda old, new: jnp.where(kept.radius > 0, old, new), kept, fresh)

    def _begin(self, state: States, strain: Strains) -> Progress:
        point, coordinates = unpack(state, self._point), jnp.matmul(STRAIN_BASIS, strain)
        moduli = self._elasticity(point)
        step = coordinates * (1 / moduli.radius)
        within = share_within(point.core.position, step)
        position = point.core.position + within * step
        length = jnp.sqrt(inner(coordinates, coordinates) + 1e-200)
        towing = Towing(coordinates * (1 / length), (1 - within) * length, moduli)

        size = _size(towing.length * towing.direction) / self._clock_strain(point.memory)
        remaining = jnp.where(within < 1, 1.0, 0.0)
        first = jax.lax.rsqrt((size / FIRST_SUBSTEP) ** 2 + _turning(towing, position))
        share = jnp.minimum(first, remaining)
        turn = _turn(towing, position, share)
        elastic = within * coordinates + moduli.radius / 2 * turn
        memory = strained(point.memory, elastic, moduli, self.scales)
        ones, is_still = jnp.ones_like(length), jnp.where(jnp.all(strain == 0, axis=0), 1e-30, 0.0)
        return Progress(
            remaining=remaining,
            moduli=jnp.stack([is_still, is_still]),
            share=share,
            spacing=ones,
            towing=towing,
            position=position,
            turn=turn,
            memory=memory,
            middle=memory,
            gates=jax.tree.map(lambda blank: jnp.ones(blank.shape) * ones, self._gates),
        )

    def _advanced(self, memory: Memory, gates: Gates, centre: Coordinates) -> Memory:
        shear, compaction, _ = _parts(centre)
        return advance(memory, gates, shear, elastic_change(gates, shear, compaction), self.scales)

    def substep(self, carry: Carry) -> Carry:
        now = unpack(carry, self._progress)
        is_first, remaining, towing = now.remaining == 1, now.remaining - now.share, now.towing
        centre = _centre(towing, now.turn, now.share)
        gates = self.cell(now.middle, _parts(centre)[2])
        memory, position = self._advanced(now.memory, gates, centre), now.position + now.turn

        per_spacing = jnp.where(is_first, 0.0, 1 / (now.spacing + 1e-30))
        share = self._next_share(now, memory, gates, position, per_spacing)
        share = jnp.where(share < remaining, share, remaining)
        turn = _turn(towing, position, share)
        elastic = towing.elasticity.radius / 2 * (now.turn + turn)
        memory = strained(memory, elastic, towing.elasticity, self.scales)

        behind = jnp.where(is_first, now.share, now.share / 2)
        reach = FORESIGHT * jnp.minimum((behind + share / 4) * per_spacing, 1.5)
        foreseen = jax.tree.map(lambda new, old: new + reach * (new - old), gates, now.gates)
        return pack(
            now._replace(
                remaining=remaining,
                share=share,
                spacing=behind + share / 2,
                position=position,
                turn=turn,
                memory=memory,
                middle=self._advanced(memory, foreseen, _centre(towing, turn, share) / 2),
                gates=gates,
            )
        )

    def _next_share(
        self,
        now: Progress,
        memory: Memory,
        gates: Gates,
        position: Coordinates,
        per_spacing: Scalar,
    ) -> Scalar:
        whole, done = now.towing.length * now.towing.direction, 1 - now.remaining + now.share
        size, (shear, compaction, _) = _size(whole), _parts(whole)
        change = elastic_change(gates, shear, compaction)
        bend = jnp.abs(change - elastic_change(now.gates, shear, compaction)) * per_spacing
        growing = GROWTH * (HEAD_START * self._clock_strain(memory) / size + done)
        room = jnp.abs(memory.elastic_volume) + self.scales.floor_overlap
        # The inverse squares of five limits on the share, which joins them smoothly.
        squares = (
            1 / growing**2
            + (size / LARGEST_SUBSTEP) ** 2
            + (change / (LARGEST_ELASTIC_CHANGE * room)) ** 2
            + bend
            / (LARGEST_ELASTIC_BEND * (overlap(memory.elastic_volume, self.scales) + BEND_ROOM))
            + _turning(now.towing, position)
        )
        return jnp.maximum(jax.lax.rsqrt(squares), SMALLEST_GROWTH * done)

    def probe(self, state: States, probe: Float[Array, "probe batch"]) -> Moduli:
        point = unpack(state, self._point)
        return bounding_moduli(self.cell, point.memory, self._elasticity(point), probe)

    def finish(self, state: States, strain: Strains, carry: Carry) -> States:
        end = unpack(carry, self._progress)
        contact = contact_pressure(end.memory.elastic_volume, self.scales)
        deviator = jnp.matmul(
            DEVIATOR_BASIS.T, contact * stress_ratio(end.memory.tensors[0], self.scales)
        )
        stress = -deviator - (contact - self.scales.tension) * IDENTITY[:, None]
        towing = end.towing
        kept = jax.tree.map(lambda x: jnp.where(towing.length > 0, 0.0, x), towing.elasticity)
        after = Point(stress, end.memory, Core(end.position, kept))
        # No strain changes nothing, exactly. The term in strain gives that branch its tangent.
        bulk, shear = jax.lax.stop_gradient(end.moduli)
        elastic = state[:6] + bulk * jnp.matmul(BULK_STIFFNESS, strain)
        elastic += shear * jnp.matmul(SHEAR_STIFFNESS, strain)
        unmoved = jnp.concatenate([elastic, state[6:]])
        return jnp.where(jnp.all(strain == 0, axis=0), unmoved, pack(after))

    def effort(self, state: States, strain: Strains) -> Float[Array, "1 batch"]:
        point, coordinates = unpack(state, self._point), jnp.matmul(STRAIN_BASIS, strain)
        reached = point.core.position + coordinates / core_radius(point.memory, self.scales)
        substeps = _size(coordinates) / (FIRST_SUBSTEP * self._clock_strain(point.memory))
        return jnp.where(inner(reached, reached) > 1, 2 * jnp.maximum(substeps, 0.9), 0.0)[None]

    def observe(self, state: States) -> Float[Array, "9 batch"]:
        """The void ratio, the distances from all the data and from the measured, and the fabric."""
        memory, known = unpack(state, self._point).memory, self.range

        def distance(faces: np.ndarray, centres: np.ndarray) -> Scalar:
            position = jnp.matmul(faces, range_coordinates(memory, self.scales)) - centres[:, None]
            return jnp.maximum(jnp.abs(position).max(axis=0) - RANGE_EDGE, 0)

        outside = distance(known.faces, known.centres)
        inherited = distance(*known.measured) if known.measured else outside
        fabric = jnp.matmul(DEVIATOR_BASIS.T, self.scales.fabric * memory.tensors[1])
        void_ratio = jnp.exp(memory.log_volume) - 1
        return pack((void_ratio, outside, inherited, fabric + IDENTITY[:, None] / 3))
