"""A recipe of drained triaxial tests in the cylinder (docs/forecasts.md)."""

from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from umat_surrogate.core.settings import Name, RelativePath, Settings
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.dem.batch import Job, Test
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.cylinder import (
    WALL_AND_PLATENS,
    Cylinder,
    compact_cylinder,
    drained_compression,
)
from umat_surrogate.dem.packing import consolidate
from umat_surrogate.dem.recipe import Friction, Pressure, follow
from umat_surrogate.mechanics.fabric import Rose, anisotropy, rose
from umat_surrogate.mechanics.grading import GradingByCount
from umat_surrogate.mechanics.tensors import IDENTITY

RIG_VOLUME = np.pi * 4**2 * 16  # mm³
AXIAL_STRAIN, RECORDS = 0.15, 301
RECORDS_PER_ROSE = 100
D50 = Annotated[float, Field(ge=0.1, le=1.5)]  # mm; at most 900,000 grains
UniformityByCount = Annotated[float, Field(ge=1.1, le=6)]


class CylinderRecipe(Settings):
    """Each grading is packed at each density, and each packing is sheared at each pressure."""

    output: RelativePath
    seed: int = Field(ge=0)
    contact: Contact = Field(default_factory=Contact)
    gradings: dict[Name, tuple[D50, UniformityByCount]] = Field(min_length=1)
    compaction_frictions: dict[Name, Friction] = Field(min_length=1)
    pressures: list[Pressure] = Field(min_length=1)
    only: list[Name] | None = None  # packings, as "grading-density"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [packing.specimen for packing in self._packings()]
        if unknown := set(self.only or ()) - set(names):
            raise ValueError(f"only: there is no packing '{min(unknown)}'")
        if len(set(self.pressures)) < len(self.pressures) or len(set(names)) < len(names):
            raise ValueError("a pressure or a packing's name is given twice")
        if max(self.compaction_frictions.values()) > self.contact.friction:
            raise ValueError("a compaction friction is above the friction of the contacts")
        return self

    def _packings(self) -> list["_Packing"]:
        return [
            _Packing(f"{g}-{d}", self.seed, GradingByCount(*grading), friction, self.contact)
            for g, grading in self.gradings.items()
            for d, friction in self.compaction_frictions.items()
        ]

    def jobs(self) -> list[Job]:
        wanted = [p for p in self._packings() if self.only is None or p.specimen in self.only]
        return [packing.job(self.pressures) for packing in wanted]


class _Packing(NamedTuple):
    specimen: str
    seed: int
    grading: GradingByCount
    friction: float
    contact: Contact

    def job(self, pressures: list[float]) -> Job:
        first = min(pressures)
        tests = [
            Test(f"{self.specimen}-{p:g}", repr((self, first, p)), partial(self.shear, pressure=p))
            for p in pressures
        ]
        return Job(partial(self.prepare, first), tests)

    def prepare(self, pressure: float) -> Cylinder:
        # A guess at the void ratio, which decides only how nearly the specimen is 16 × 8 mm.
        void_ratio = 0.53 + 0.07 * self.grading.diameters(1000)[0] + 0.21 * self.friction**0.5
        sizes = self.grading.diameters(self.grading.count_for(RIG_VOLUME / (1 + void_ratio)))
        rng = np.random.default_rng([self.seed, *self.specimen.encode()])
        radii = sizes / 2 / self.grading.d50
        return compact_cylinder(radii, pressure, self.friction, self.contact, rng)

    def shear(self, cylinder: Cylinder, pressure: float) -> Sequence:
        consolidate(cylinder, -pressure * IDENTITY, WALL_AND_PLATENS)
        size = [self.grading.d50 * length for length in cylinder.size]
        roses: list[Rose] = []
        columns = follow(
            cylinder,
            drained_compression(pressure, AXIAL_STRAIN, RECORDS - 1),
            lambda: roses.append(rose(cylinder.contact_normals)),
        )
        about = {
            "specimen": self.specimen,
            "d50": self.grading.d50,
            "uniformity by count": self.grading.uniformity,
            "cell pressure": pressure,
            "compaction friction": self.friction,
            "grains": len(cylinder.radii),
            "height and diameter": size,
            "cylinder contact": self.contact.recorded(),
            "anisotropy": [round(anisotropy(counts), 6) for counts in roses],
            "roses": [counts.tolist() for counts in roses[::RECORDS_PER_ROSE]],
        }
        name, packing = f"{self.specimen}-{pressure:g}", f"cylinder-{self.specimen}-{self.seed}"
        return Sequence(name, packing, **columns, uniformity=None, about=about)
