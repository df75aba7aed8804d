"""The triaxial rig: spheres between frictionless rigid platens, within a servo-controlled wall.

The rig stands in the middle of a periodic box that is too wide for its images to touch. Walls
and box strain together, so the cell's kernel and servo drive it as they are. At rest, the mean
stress over the contacts is exactly the walls' forces over their areas.
"""

from collections.abc import Iterator

import numpy as np

from umat_surrogate.dem.cell import PeriodicCell
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.kernel import WallContacts, jit
from umat_surrogate.dem.neighbours import Box, Positions, Radii
from umat_surrogate.dem.packing import GAS_SOLID_FRACTION, compact_gas, scatter
from umat_surrogate.mechanics.loading import Increment, stress_control
from umat_surrogate.mechanics.tensors import IDENTITY

RADIUS, HEIGHT = 0.2, 0.8  # as shares of the box
VOLUME = np.pi * RADIUS**2 * HEIGHT
WALL_PRESSURE = np.outer([1, 1, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0]) / 2  # the wall stays round
WALL_AND_PLATENS = WALL_PRESSURE + stress_control(2)


@jit
def _near_walls(fractions: Positions, radii: Radii, box: Box, margin: float) -> WallContacts:
    grains = np.empty(2 * len(radii), np.int64)
    normals, distances = np.empty((len(grains), 3)), np.empty(len(grains))
    near = 0
    for grain in range(len(radii)):
        x, y, z = fractions[grain, 0] - 0.5, fractions[grain, 1] - 0.5, fractions[grain, 2] - 0.5
        across = np.sqrt(x * x + y * y)
        for distance, normal in (
            ((RADIUS - across) * box[0, 0], (x / across, y / across, 0.0)),
            ((HEIGHT / 2 - abs(z)) * box[2, 2], (0.0, 0.0, np.sign(z))),
        ):
            if distance < radii[grain] + margin:
                grains[near], normals[near], distances[near] = grain, normal, distance
                near += 1
    return WallContacts(grains[:near], radii[grains[:near]], normals[:near], distances[:near])


class Cylinder(PeriodicCell):
    # Its records are never small, so it needs neither a pause in them nor so quiet a start.
    MIN_BLOCKS = 1
    JAMMED, AT_REST = 8e-3, 2e-3

    @property
    def volume(self) -> float:
        return VOLUME * super().volume

    @property
    def size(self) -> tuple[float, float]:
        """Height and diameter."""
        return HEIGHT * self.box[2, 2], 2 * RADIUS * self.box[0, 0]

    def near_walls(self, margin: float) -> WallContacts:
        return _near_walls(self.fractions, self.radii, self.box, margin)


def compact_cylinder(
    radii: Radii, pressure: float, friction: float, contact: Contact, rng: np.random.Generator
) -> Cylinder:
    """A specimen about twice as high as it is wide, at rest under an all-round `pressure`."""
    width = (4 / 3 * np.pi * np.sum(radii**3) / GAS_SOLID_FRACTION / VOLUME) ** (1 / 3)
    fractions = scatter(radii, width, rng, RADIUS * width, HEIGHT * width)
    nearby = np.lexsort((fractions * width / 3).astype(int).T)  # neighbours share cache lines
    cylinder = Cylinder(fractions[nearby], radii[nearby], width * np.eye(3), contact)
    compact_gas(cylinder, pressure, friction, WALL_AND_PLATENS, WALL_AND_PLATENS)
    return cylinder


def drained_compression(pressure: float, axial_strain: float, steps: int) -> Iterator[Increment]:
    """Equal steps of the platens, to an engineering strain."""
    for change in np.diff(np.log1p(-np.linspace(0, axial_strain, steps + 1))):
        yield Increment(WALL_PRESSURE, change * np.eye(6)[2], -pressure * IDENTITY)
