"""Specimens: a gas of spheres, compacted to a pressure. Friction during that sets the density."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.optimize import brentq

from umat_surrogate.core.errors import InputError
from umat_surrogate.dem.cell import LOWEST_PRESSURE, PeriodicCell
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.kernel import jit
from umat_surrogate.dem.neighbours import Positions, Radii
from umat_surrogate.mechanics.loading import Control, Increment, stress_control
from umat_surrogate.mechanics.tensors import IDENTITY, Voigt, pressure

GAS_SOLID_FRACTION = 0.33
VOID_RATIO_TOLERANCE = 0.003
GUESSES, USUAL_VOID_RATIO_SPAN = 8, 0.3
_NORMAL_STRESSES = stress_control(0, 1, 2)
_ALL_STRESSES = stress_control(*range(6))


class Grading(Protocol):
    def diameters(self, count: int) -> Radii:
        """Largest first, with a mean of 1."""


@jit
def scatter(
    radii: Radii, width: float, rng: np.random.Generator, radius: float, height: float
) -> Positions:
    """Place spheres one by one at random, with no overlap, as fractions of a periodic cube.

    They stay within a cylinder about its centre, which may be infinite.
    """
    bins = max(int(width / (2 * radii.max())), 1)
    newest, previous = np.full((bins, bins, bins), -1), np.full(len(radii), -1)
    fractions = np.empty((len(radii), 3))
    placed = 0
    while placed < len(radii):
        trial = rng.random(3)
        across, up = width * np.hypot(trial[0] - 0.5, trial[1] - 0.5), width * abs(trial[2] - 0.5)
        if max(across - radius, up - height / 2) + radii[placed] > 0:
            continue
        x, y, z = int(trial[0] * bins), int(trial[1] * bins), int(trial[2] * bins)
        free = True
        for a, b, c in np.ndindex(3, 3, 3):
            other = newest[(x + a - 1) % bins, (y + b - 1) % bins, (z + c - 1) % bins]
            while free and other >= 0:
                squared = 0.0
                for axis in range(3):
                    apart = trial[axis] - fractions[other, axis]
                    squared += (apart - np.rint(apart)) ** 2
                free = width * np.sqrt(squared) > radii[placed] + radii[other]
                other = previous[other]
        if free:
            fractions[placed], previous[placed], newest[x, y, z] = trial, newest[x, y, z], placed
            placed += 1
    return fractions


def compact(
    grading: Grading,
    grains: int,
    mean_stress: float,
    friction: float,
    contact: Contact,
    seed: int,
) -> PeriodicCell:
    """An isotropic packing at rest under `mean_stress`, compacted with the given friction."""
    radii = grading.diameters(grains) / 2
    width = (4 / 3 * np.pi * np.sum(radii**3) / GAS_SOLID_FRACTION) ** (1 / 3)
    fractions = scatter(radii, width, np.random.default_rng(seed), np.inf, np.inf)
    cell = PeriodicCell(fractions, radii, width * np.eye(3), contact)
    compact_gas(cell, mean_stress, friction, _NORMAL_STRESSES, _ALL_STRESSES)
    return cell


def compact_gas(
    cell: PeriodicCell, mean_stress: float, friction: float, squeezed: Control, settled: Control
) -> None:
    """`squeezed` and `settled` are the stresses held before and after the grains jam."""
    contact = cell.contact
    cell.contact = contact.while_compacting(friction)
    cell.lowest_pressure = min(LOWEST_PRESSURE, mean_stress)
    target, still = -mean_stress * IDENTITY, np.zeros(6)
    rate = cell.quasi_static_rate(mean_stress)
    # Quickly while it is a gas, then slowly, so that inertia does not decide the density.
    for speed, share in ((12, 0.5), (6, 0.9)):
        for _ in range(10):
            cell.run_block(squeezed, still, target, still, speed * rate / 4)
        while pressure(cell.stress) < share * mean_stress:
            cell.run_block(squeezed, still, target, still, speed * rate)
    cell.settle(settled, target, cell.JAMMED)
    cell.contact = contact
    cell.settle(settled, target, cell.AT_REST)
    cell.strain = np.zeros(6)


def search_void_ratio(
    make: Callable[[float], PeriodicCell], void_ratio: float, contact: Contact
) -> PeriodicCell:
    """The packing at `void_ratio`, among those that `make` gives for a compaction friction."""
    cells: dict[float, PeriodicCell] = {}

    def miss(friction: float) -> float:
        if friction not in cells:
            cells[friction] = make(friction)
        error = cells[friction].void_ratio - void_ratio
        return 0.0 if abs(error) < VOID_RATIO_TOLERANCE else error

    # Rough grains settle slowly with no friction, so the ends are tried only if guesses fail.
    root = 0.5  # of the friction, as a share of the grains' own
    for _ in range(GUESSES if contact.roughness else 0):
        friction = contact.friction * root**2
        if miss(friction) == 0:
            return cells[friction]
        root = float(np.clip(root - miss(friction) / USUAL_VOID_RATIO_SPAN, 0, 1))
    if miss(0.0) * miss(contact.friction) <= 0:
        friction = brentq(miss, 0.0, contact.friction, xtol=1e-5)
        if miss(friction) == 0:
            return cells[friction]
    densest, loosest = cells[0.0].void_ratio, cells[contact.friction].void_ratio
    raise InputError(
        f"No packing was found at a void ratio of {void_ratio}. These grains pack from "
        f"{densest:.3f} to {loosest:.3f}."
    )


def consolidate(cell: PeriodicCell, stress: Voigt, control: Control = _ALL_STRESSES) -> None:
    """Bring a packing to rest under another stress, and count its strain from there."""
    for target in np.linspace(cell.stress, stress, 21)[1:]:
        cell.apply(Increment(control, np.zeros(6), target))
    cell.settle(control, stress, cell.AT_REST)
    cell.strain = np.zeros(6)
