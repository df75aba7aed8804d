"""A DEM recipe: which packings to make, and which tests to run on each (docs/dem.md)."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from umat_surrogate.core.settings import Name, RelativePath, Settings
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.dem.batch import Job, Test
from umat_surrogate.dem.cell import Contact, PeriodicCell
from umat_surrogate.dem.packing import compact, compact_to_void_ratio, consolidate
from umat_surrogate.dem.random_paths import RandomPath, Wanderer
from umat_surrogate.mechanics.grading import UNIFORMITY_LIMITS, grading_with_uniformity
from umat_surrogate.mechanics.loading import Increment, increments
from umat_surrogate.mechanics.programmes import StandardTest
from umat_surrogate.mechanics.tensors import triaxial_stress

DemTest = Annotated[StandardTest | RandomPath, Field(discriminator="kind")]
Uniformity = Annotated[float, Field(ge=UNIFORMITY_LIMITS[0], le=UNIFORMITY_LIMITS[1])]
Pressure = Annotated[float, Field(ge=3, le=20_000)]
Friction = Annotated[float, Field(ge=0)]


class Specimens(Settings):
    """A group of packings. Where a setting is [low, high], each packing draws its own value."""

    name: Name
    count: int = Field(1, ge=1, le=100_000)
    grains: int = Field(2000, ge=200, le=1_000_000)
    uniformity: Uniformity | tuple[Uniformity, Uniformity] = 1.54
    pressure: Pressure | tuple[Pressure, Pressure] = 100  # kPa, mean stress
    stress_ratio: PositiveFloat | tuple[PositiveFloat, PositiveFloat] = 1  # lateral over axial
    compaction_friction: Friction | tuple[Friction, Friction] | None = None
    void_ratio: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = None
    tests: dict[Name, DemTest] = Field(min_length=1)

    @model_validator(mode="after")
    def _one_density(self) -> Self:
        if (self.compaction_friction is None) == (self.void_ratio is None):
            raise ValueError("give either void_ratio or compaction_friction")
        return self


class Recipe(Settings):
    output: RelativePath
    seed: int = Field(ge=0)
    contact: Contact = Field(default_factory=Contact)
    specimens: list[Specimens] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({group.name for group in self.specimens}) < len(self.specimens):
            raise ValueError("two groups of specimens have the same name")
        return self

    def jobs(self) -> list[Job]:
        return [Packing(self, g, n).job() for g in self.specimens for n in range(g.count)]


class Packing:
    """One specimen. Its random numbers depend on the recipe's seed and on its name alone."""

    def __init__(self, recipe: Recipe, group: Specimens, number: int) -> None:
        self.contact, self.group = recipe.contact, group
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
        }

    def prepare(self) -> PeriodicCell:
        drawn, seed = self.conditions, int(self.rng("grains").integers(2**32))
        grading = grading_with_uniformity(drawn["uniformity"])
        make, density = compact, drawn["compaction_friction"]
        if density is None:
            make, density = compact_to_void_ratio, drawn["void_ratio"]  # type: ignore[assignment]
        cell = make(grading, self.group.grains, drawn["pressure"], density, self.contact, seed)
        if (ratio := drawn["stress_ratio"]) != 1:
            axial = 3 * drawn["pressure"] / (1 + 2 * ratio)
            consolidate(cell, triaxial_stress(axial, ratio * axial))
        return cell

    def job(self) -> Job:
        specimen = (self.name, self.contact, self.group.grains, self.conditions)
        tests = [
            Test(f"{self.name}.{k}", repr((specimen, k, test)), partial(self.run, test_name=k))
            for k, test in self.group.tests.items()
        ]
        return Job(self.prepare, tests)

    def run(self, cell: PeriodicCell, test_name: str) -> Sequence:
        """Run one of the group's tests, which uses up `cell`."""
        test = self.group.tests[test_name]
        loading: Iterable[Increment]
        if isinstance(test, RandomPath):
            legs = Wanderer(test, self.rng(test_name), cell.stress.copy, lambda: cell.strain).legs()
            loading = islice(increments(legs, cell.stress.copy), test.records)
        else:
            loading = increments(test.legs(cell.stress.copy()), cell.stress.copy)
        about = {
            "group": self.group.name,
            "test": test_name,
            "programme": test.model_dump(mode="json"),
            "contact": self.contact.model_dump(),
            "grains": self.group.grains,
            "conditions": self.conditions,
        }
        columns = follow(cell, loading)
        name, uniformity = f"{self.name}.{test_name}", self.conditions["uniformity"]
        return Sequence(name, self.name, **columns, uniformity=uniformity, about=about)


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
