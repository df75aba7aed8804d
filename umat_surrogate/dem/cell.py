"""A periodic cell of spheres under mixed stress and strain control."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.kernel import NO_WALLS, WallContacts, run_steps
from umat_surrogate.dem.neighbours import (
    Box,
    Positions,
    Radii,
    contact_normals,
    find_neighbours,
    keep_history,
    pack_block,
)
from umat_surrogate.mechanics.loading import STRAIN_CONTROL, Control, Increment
from umat_surrogate.mechanics.tensors import TENSOR_STRAIN, Voigt, pressure, to_matrix, to_voigt

BLOCK_STEPS = 40  # between refreshes of the masses and of the near pairs
SKIN = 0.35  # of the neighbour list, in mean diameters
LOWEST_PRESSURE = 3.0  # kPa; below it the sand is liquid, and the rate and masses stop falling
MASS_PER_STIFFNESS = 1.1
MAX_UNBALANCE = 0.25  # healthy shearing stays under 0.1, and a numerical blow-up is near 1
CALMING_BLOCKS = 4
AGEING_STAGES = 8
MAX_HOLD_STRAIN = 0.1  # spent on reaching one record's stress


class Record(NamedTuple):
    strain: Voigt
    stress: Voigt
    void_ratio: float
    fabric: Voigt
    coordination: float


class PeriodicCell:
    """Masses are scaled grain by grain, so that a time step of 1 is always near the limit."""

    MIN_BLOCKS = 4  # in a record, so that the grains have time to answer a small increment
    JAMMED, AT_REST = 4e-3, 5e-4  # the unbalance that ends compaction, and that starts a test

    def __init__(self, fractions: Positions, radii: Radii, box: Box, contact: Contact) -> None:
        self.fractions, self.radii, self.box, self.contact = fractions, radii, box, contact
        self.velocity = np.zeros((len(radii), 6))
        self.force = np.zeros((len(radii), 6))
        self.strain, self.stress = np.zeros(6), np.zeros(6)
        self.steps = 0
        self.lowest_pressure = LOWEST_PRESSURE
        self._solid_volume = 4 / 3 * np.pi * np.sum(radii**3)
        self._control, self._servo_memory = STRAIN_CONTROL, np.zeros(6)
        self._target = np.zeros(6)
        self._neighbours = find_neighbours(fractions, radii, box, SKIN, None)
        self._searched = fractions.copy(), np.linalg.inv(box)
        self._block = pack_block(self._neighbours, fractions, radii, box, 0.0, contact.roughness)

    @property
    def volume(self) -> float:
        return float(np.linalg.det(self.box))

    @property
    def void_ratio(self) -> float:
        return float(self.volume / self._solid_volume - 1)

    @property
    def contact_normals(self) -> Float[np.ndarray, "contacts 3"]:
        return contact_normals(self._block, self.contact.roughness)

    def near_walls(self, margin: float) -> WallContacts:
        return NO_WALLS

    @property
    def working_pressure(self) -> float:
        return max(float(pressure(self.stress)), self.lowest_pressure)

    @property
    def unbalance(self) -> float:
        """The mean net force on a grain, over the force p·d² that a contact typically carries."""
        return float(np.linalg.norm(self.force[:, :3], axis=1).mean() / self.working_pressure)

    def quasi_static_rate(self, mean_stress: float) -> float:
        """The strain per step at the inertial number I = ε̇·d·√(ρ/p)."""
        typical_mass = 8 * self.contact.typical_stiffness(mean_stress)
        return self.contact.inertial_number * math.sqrt(mean_stress * np.pi / 6 / typical_mass)

    def apply(self, increment: Increment) -> None:
        """Follow one increment, no faster than the inertial number allows."""
        control = increment.control
        start = self._target if np.array_equal(control, self._control) else self.stress.copy()
        change = control @ (increment.stress - start)
        size = np.linalg.norm(to_matrix(increment.strain * TENSOR_STRAIN), 2)
        rate = self.quasi_static_rate(self.working_pressure)
        blocks = max(math.ceil(size / rate / BLOCK_STEPS), self.MIN_BLOCKS)
        for block in range(blocks):
            target = start + change * block / blocks
            self.run_block(control, increment.strain / blocks, target, change / blocks, 3 * rate)
            if increment.limit and increment.limit.excess(self.stress) >= 0:
                break
        # A sudden loss of pressure leaves the grains ringing, which dies away unlike a blow-up.
        for _ in range(CALMING_BLOCKS):
            if self.unbalance < MAX_UNBALANCE:
                break
            rate = self.quasi_static_rate(self.working_pressure)
            self.run_block(control, np.zeros(6), self._target, np.zeros(6), 3 * rate)
        if size == 0:
            self.settle(control, increment.stress, unbalance=0.01)

    def settle(self, control: Control, target: Voigt, unbalance: float) -> None:
        """Hold a stress until the cell carries it, at rest."""
        start, still = self.strain.copy(), np.zeros(6)
        for _ in range(20_000):
            miss = np.abs(control @ (self.stress - target)).max() / self.working_pressure
            if miss < 0.005 and self.unbalance < unbalance:
                return
            if np.abs(self.strain - start).max() > MAX_HOLD_STRAIN:
                break
            rate = self.quasi_static_rate(self.working_pressure)
            self.run_block(control, still, target, still, 3 * rate)
        raise ConvergenceError(f"The packing cannot carry the stress {target.round(1)} kPa.")

    def age(self, control: Control, target: Voigt) -> None:
        """Let the asperities creep under a held stress, which leaves the packing stiffer."""
        # In stages, so that the contacts keep their shear forces as they would in slow creep.
        for _ in range(AGEING_STAGES if self.contact.ageing else 0):
            self._neighbours.history[:, -1] *= (1 + self.contact.ageing) ** (1 / AGEING_STAGES)
            rate = self.quasi_static_rate(self.working_pressure)
            for _ in range(2):
                self.run_block(control, np.zeros(6), target, np.zeros(6), 3 * rate)

    def run_block(
        self,
        control: Control,
        strain: Voigt,
        target: Voigt,
        target_change: Voigt,
        servo_limit: float,
    ) -> None:
        """Take BLOCK_STEPS steps, with the servo's strain per step held under `servo_limit`."""
        if not np.array_equal(control, self._control):
            self._control, self._servo_memory = control, np.zeros(6)
        self._target = target + target_change
        mean_stress = max(self.working_pressure, float(pressure(control @ target)))
        # Bounds the overlap of a new contact, which the masses do not yet allow for.
        speed_cap = 2e-4 * min(mean_stress / 100, 8) ** (1 / 3)
        affine = 2 * self.radii.max() * (np.abs(strain).sum() + 3 * BLOCK_STEPS * servo_limit)
        margin = 2 * math.sqrt(3) * speed_cap * BLOCK_STEPS + affine
        self._refresh_neighbours(margin)
        rough = self.contact.roughness
        block = pack_block(self._neighbours, self.fractions, self.radii, self.box, margin, rough)
        walls = self.near_walls(margin)
        on_walls = np.sqrt(walls.radii * np.maximum(walls.radii - walls.distances, 0))
        np.add.at(block.grain_stiffness, walls.grains, on_walls)

        stiffness_per_radius = 2 * self.contact.hertz_modulus
        typical = self.contact.typical_stiffness(mean_stress)
        mass = MASS_PER_STIFFNESS * stiffness_per_radius * block.grain_stiffness + 2.5 * typical
        spin = 1.25 / (1 + self.contact.rolling_stiffness)  # inertia is 0.8·m·r², or more to roll
        mobility = np.outer(1 / mass, [1, 1, 1, spin, spin, spin])
        volume = self.volume
        # No response is stiffer than the affine one, so the servo cannot overshoot.
        modulus = max(stiffness_per_radius * block.cell_stiffness, typical * len(mass)) / volume / 3

        travel = np.zeros_like(self.velocity)
        applied = run_steps(
            BLOCK_STEPS, block.tiles, block.pairs, walls,
            self.velocity, travel, self.force, mobility,
            self.contact.kernel_law, rough, self.contact.damping, speed_cap, volume, self.stress,
            strain / BLOCK_STEPS, target, target_change / BLOCK_STEPS,
            control / modulus, self._servo_memory, servo_limit,
        )  # fmt: skip
        keep_history(block, self._neighbours, rough)
        stretch = to_matrix(applied * TENSOR_STRAIN)
        self.box = self.box @ (np.eye(3) + stretch + stretch @ stretch / 2)
        self.fractions += travel[:, :3] @ np.linalg.inv(self.box)
        self.strain = self.strain + applied
        self.steps += BLOCK_STEPS
        self._block = block

    def _refresh_neighbours(self, margin: float) -> None:
        fractions, inverse_box = self._searched
        moved = (self.fractions - fractions) @ self.box
        farthest = math.sqrt(np.einsum("ij,ij->i", moved, moved).max())
        distortion = np.linalg.norm(inverse_box @ self.box - np.eye(3))
        if 2 * farthest + distortion * (2 * self.radii.max() + SKIN) + margin > SKIN:
            self.fractions %= 1.0
            self._neighbours = find_neighbours(
                self.fractions, self.radii, self.box, SKIN, self._neighbours
            )
            self._searched = self.fractions.copy(), np.linalg.inv(self.box)

    def record(self) -> Record:
        """The present state. An unstable cell raises an error, and so never becomes data."""
        if not self.unbalance < MAX_UNBALANCE or not np.isfinite(self.stress).all():
            raise ConvergenceError(
                f"The DEM went unstable at step {self.steps}: the net force on a grain is "
                f"{self.unbalance:.2g} of a contact's force."
            )
        normals = self.contact_normals
        fabric = normals.T @ normals / len(normals) if len(normals) else np.eye(3) / 3
        coordination = 2 * len(normals) / len(self.radii)
        return Record(
            self.strain, self.stress.copy(), self.void_ratio, to_voigt(fabric), coordination
        )
