"""What a file of test results cannot say about itself (docs/own-sand.md)."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import Settings
from umat_surrogate.data.columns import Quantity
from umat_surrogate.data.headings import STRESS_UNITS

Sign = Literal["positive", "negative"]
SIGNS = {"positive": 1, "negative": -1}
PerTest = PositiveFloat | list[PositiveFloat]  # a list is for several tests in one file
Column = str | PositiveInt  # a heading, or a place from 1


def _stress_unit(unit: str) -> str:
    if unit.lower() not in STRESS_UNITS:
        raise ValueError(f"it must be one of: {', '.join(STRESS_UNITS)}")
    return unit.lower()


class FileSettings(Settings):
    skip: bool = False
    encoding: str | None = None
    sheet: str | list[str] | None = None
    columns: dict[Quantity, Column] = Field(default_factory=dict)
    ignore: list[Column] = Field(default_factory=list)
    stress_unit: Annotated[str, AfterValidator(_stress_unit)] | None = None  # if none is named
    strain_unit: Literal["%", "fraction"] | None = None
    strain: Literal["nominal", "logarithmic"] | None = None
    shear_strain: Literal["engineering", "tensor"] | None = None
    shortening: Sign | None = None
    contraction: Sign | None = None
    shears_flip_too: bool | None = None
    test: Literal["drained", "undrained", "oedometer", "plane-strain"] | None = None
    stage: float | str | None = None
    add_zero_row: bool | None = None
    void_ratio: PerTest | None = None
    cell_pressure: PerTest | None = None  # kPa, total
    effective_cell_pressure: PerTest | None = None  # kPa, at the start
    back_pressure: NonNegativeFloat | list[NonNegativeFloat] | None = None  # kPa
    uniformity: PositiveFloat | None = None

    @property
    def sheets(self) -> list[str]:
        return [self.sheet] if isinstance(self.sheet, str) else self.sheet or []

    def for_test(self, index: int, count: int) -> Self:
        """With each list of values replaced by this test's own."""
        own = {}
        for key in ("void_ratio", "cell_pressure", "effective_cell_pressure", "back_pressure"):
            if isinstance(values := getattr(self, key), list):
                if len(values) != count:
                    raise InputError(f"`{key}` has {len(values)} values for {count} tests.")
                own[key] = values[index]
        return self.model_copy(update=own)

    def number(self, key: str) -> float | None:
        """One of those values, after `for_test`."""
        return getattr(self, key)


class ImportSettings(FileSettings):
    """The top-level keys are for every file. Those under a pattern are for the files it matches."""

    files: dict[str, FileSettings] = Field(default_factory=dict)

    def patterns_of(self, path: Path) -> list[str]:
        text = f"/{path.as_posix()}".lower()
        # A name such as "test [2].csv" matches itself, though brackets are special in a pattern.
        return [
            pattern
            for pattern in self.files
            if fnmatch(text, f"*/{pattern}".lower()) or text.endswith(f"/{pattern}".lower())
        ]

    def of(self, path: Path) -> FileSettings:
        layers = [self, *(self.files[pattern] for pattern in self.patterns_of(path))]
        given = {key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
        return FileSettings(**{key: value for key, value in given.items() if key != "files"})
