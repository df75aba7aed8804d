"""What a file of test results cannot say about itself (docs/own-sand.md)."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from umat_surrogate.core.settings import Settings
from umat_surrogate.data.columns import Quantity

Sign = Literal["positive", "negative"]
PerTest = PositiveFloat | list[PositiveFloat]  # a list is for several tests in one file


class FileSettings(Settings):
    sheet: str | None = None
    columns: dict[Quantity, str | PositiveInt] = Field(default_factory=dict)  # heading, or from 1
    stress_unit: str | None = None  # for columns that name none
    strain_unit: Literal["%", "fraction"] | None = None
    strain: Literal["nominal", "logarithmic"] | None = None
    shear_strain: Literal["engineering", "tensor"] | None = None
    shortening: Sign | None = None
    contraction: Sign | None = None
    shears_flip_too: bool | None = None
    test: Literal["drained", "undrained", "oedometer"] | None = None
    stage: float | None = None
    add_zero_row: bool | None = None
    void_ratio: PerTest | None = None
    cell_pressure: PerTest | None = None  # kPa, effective
    back_pressure: NonNegativeFloat | None = None  # kPa
    uniformity: PositiveFloat | None = None


class ImportSettings(FileSettings):
    """The top-level keys are for every file. Those under a pattern are for the files it matches."""

    files: dict[str, FileSettings] = Field(default_factory=dict)

    def patterns_of(self, path: Path) -> list[str]:
        return [k for k in self.files if fnmatch(f"/{path.as_posix()}".lower(), f"*/{k}".lower())]

    def of(self, path: Path) -> FileSettings:
        layers = [self, *(self.files[pattern] for pattern in self.patterns_of(path))]
        given = {key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
        return FileSettings(**{key: value for key, value in given.items() if key != "files"})
