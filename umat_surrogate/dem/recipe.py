"""A DEM recipe: which packings to make, and which tests to run on each (docs/training.md)."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from umat_surrogate.core.settings import Name, RelativePath, Settings
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.dem.batch import Job, Test
from umat_surrogate.dem.cell import PeriodicCell
from umat_surrogate.dem.contact import Contact, ContactChoice, known_limits
from umat_surrogate.dem.deposition import Consolidation, Deposit
from umat_surrogate.dem.ground_paths import GroundPath, GroundWanderer
from umat_surrogate.dem.random_paths import RandomPath, Wanderer
from umat_surrogate.dem.solved_paths import SolvedPath
from umat_surrogate.mechanics.density import VoidRatioLimits, density_limits
from umat_surrogate.mechanics.grading import UNIFORMITY_LIMITS
from umat_surrogate.mechanics.loading import Increment, increments
from umat_surrogate.mechanics.programmes import StandardTest
from umat_surrogate.mechanics.tensors import triaxial_stress

DemTest = Annotated[
    StandardTest | RandomPath | GroundPath | SolvedPath, Field(discriminator="kind")
]
Uniformity = Annotated[float, Field(ge=UNIFORMITY_LIMITS[0], le=UNIFORMITY_LIMITS[1])]
Pressure = Annotated[float, Field(ge=1, le=20_000)]
Friction = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
DENSITY_KEYS = ("relative_density", "void_ratio", "compaction_friction")


class Specimens(Settings):
    """A group of packings. Where a setting is [low, high], each packing draws its own value."""

    name: Name
    count: int = Field(1, ge=1, le=100_000)
    grains: int = Field(2000, ge=200, le=1_000_000)
    uniformity: Uniformity | tuple[Uniformity, Uniformity] = 1.54
    consolidation: Consolidation = "stress"
    # In kPa: the mean stress, or the vertical one in one-dimensional consolidation.
    pressure: Pressure | tuple[Pressure, Pressure] = 100
    stress_ratio: PositiveFloat | tuple[PositiveFloat, PositiveFloat] = 1  # lateral over axial
    compaction_friction: Friction | tuple[Friction, Friction] | None = None
    void_ratio: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = None
    relative_density: Fraction | tuple[Fraction, Fraction] | None = None
    tests: dict[Name, DemTest] = Field(min_length=1)

    @model_validator(mode="after")
    def _one_density(self) -> Self:
        if sum(getattr(self, key) is not None for key in DENSITY_KEYS) != 1:
            raise ValueError(f"give one of {', '.join(DENSITY_KEYS)}")
        if self.consolidation == "one-dimensional" and self.stress_ratio != 1:
            raise ValueError("one-dimensional consolidation finds its own stress_ratio")
        return self


class Recipe(Settings):
    output: RelativePath
    seed: int = Field(ge=0)
    contact: ContactChoice = Field(default_factory=Contact)
    void_ratio_limits: list[VoidRatioLimits] = Field(default_factory=list)  # a row to a grading
    specimens: list[Specimens] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({group.name for group in self.specimens}) < len(self.specimens):
            raise ValueError("two groups of specimens have the same name")
        if not self.limits() and any(g.relative_density is not None for g in self.specimens):
            raise ValueError(
                "relative_density needs the e_min and e_max of these grains, as void_ratio_limits"
            )
        return self

    def limits(self) -> list[VoidRatioLimits]:
        return self.void_ratio_limits or known_limits({"contact": self.contact.recorded()})

    def jobs(self) -> list[Job]:
        return [Packing(self, g, n).job() for g in self.specimens for n in range(g.count)]


class Packing:
    """One specimen. Its random numbers depend on the recipe's seed and on its name alone."""

    def __init__(self, recipe: Recipe, group: Specimens, number: int) -> None:
        self.contact, self.group, self.limits = recipe.contact, group, recipe.limits()
        self.name = f"{group.name}-{recipe.seed}-{number + 1}"

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(list(f"{self.name}/{purpose}".encode()))

    def _draw(self, setting: str, scale: Callable = float, unscale: Callable = float) -> float:
        value = getattr(self.group, setting)
        if not isinstance(value, tuple):
            return value
        return float(unscale(self.rng(setting).uniform(*sorted(map(scale, value)))))

    @cached_property
    def conditions(self) -> dict[str, float]:
        return {
            "uniformity": self._draw("uniformity"),
            "pressure": self._draw("pressure", np.log, np.exp),
            "stress_ratio": self._draw("stress_ratio", np.log, np.exp),
            # Void ratio grows about as the root of this friction, so that is drawn evenly.
            "compaction_friction": self._draw("compaction_friction", np.sqrt, np.square),
            "void_ratio": self._draw("void_ratio"),
            "relative_density": self._draw("relative_density"),
        }

    def prepare(self) -> PeriodicCell:
        drawn, seed = self.conditions, int(self.rng("grains").integers(2**32))
        ratio = drawn["stress_ratio"]
        axial = drawn["pressure"] * (3 / (1 + 2 * ratio))
        deposit = Deposit(
            self.contact, drawn["uniformity"], self.group.grains, seed,
            triaxial_stress(axial, ratio * axial), self.group.consolidation,
        )  # fmt: skip
        if drawn["relative_density"] is not None:
            densest, loosest = (e[0] for e in density_limits(self.limits, drawn["uniformity"]))
            return deposit.with_void_ratio(
                loosest - drawn["relative_density"] * (loosest - densest)
            )
        if drawn["void_ratio"] is not None:
            return deposit.with_void_ratio(drawn["void_ratio"])
        return deposit.with_friction(drawn["compaction_friction"])

    def job(self) -> Job:
        group = self.group
        specimen: tuple = (
            self.name,
            self.contact,
            group.grains,
            group.consolidation,
            self.conditions,
        )
        specimen += (group.relative_density is not None and self.limits,)
        tests = [
            Test(f"{self.name}.{k}", repr((specimen, k, test)), partial(self.run, test_name=k))
            for k, test in self.group.tests.items()
        ]
        return Job(self.prepare, tests)

    def run(self, cell: PeriodicCell, test_name: str) -> Sequence:
        """Run one of the group's tests, which uses up `cell`."""
        test = self.group.tests[test_name]
        about = {
            "group": self.group.name,
            "test": test_name,
            "programme": test.model_dump(mode="json", exclude={"file"}),
            "contact": self.contact.recorded(),
            "consolidation": self.group.consolidation,
            "grains": self.group.grains,
            "conditions": self.conditions,
        }
        columns = follow(cell, _loading(test, cell, self.rng(test_name)))
        name, uniformity = f"{self.name}.{test_name}", self.conditions["uniformity"]
        return Sequence(name, self.name, **columns, uniformity=uniformity, about=about)


def _loading(test: DemTest, cell: PeriodicCell, rng: np.random.Generator) -> Iterable[Increment]:
    stress, strain = cell.stress.copy, lambda: cell.strain
    if isinstance(test, RandomPath):
        legs = Wanderer(test.pressures, rng, stress, strain).legs()
    elif isinstance(test, GroundPath):
        legs = GroundWanderer(test.pressures, rng, stress, strain).opened(test.openings)
    elif isinstance(test, SolvedPath):
        return islice(test.loading(stress(), rng), test.records)
    else:
        return increments(test.legs(stress()), stress)
    return islice(increments(legs, stress), test.records)


def follow(
    cell: PeriodicCell, loading: Iterable[Increment], watch: Callable[[], None] = lambda: None
) -> dict[str, np.ndarray]:
    """The columns of a sequence, with a record at the start and after each increment."""
    records = [cell.record()]
    watch()
    for increment in loading:
        cell.apply(increment)
        records.append(cell.record())
        watch()
    return {name: np.array([getattr(r, name) for r in records]) for name in records[0]._fields}
