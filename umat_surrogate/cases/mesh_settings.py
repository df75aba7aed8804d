"""A case's `mesh` table, and the boxes that name parts of the mesh."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from umat_surrogate.core.settings import RelativePath, Settings

Axis = Literal["x", "y", "z"]
AXES = ("x", "y", "z")
GridLines = Annotated[list[tuple[float, PositiveFloat]], Field(min_length=2)]  # position, cell size
Extent = float | tuple[float, float]


class Mesh(Settings):
    file: RelativePath | None = None
    x: GridLines | None = None
    y: GridLines | None = None
    z: GridLines | None = None
    cell: Literal["triangle", "quadrilateral", "tetrahedron", "hexahedron"] | None = None
    refinement: PositiveFloat = 1
    up: Axis | None = None  # the last axis, unless it is named

    @model_validator(mode="after")
    def _file_or_grid(self) -> Self:
        if self.file and self.model_fields_set - {"file", "up"}:
            raise ValueError("a mesh from a file takes no other key than `up`")
        if not self.file and not (self.x and self.y):
            raise ValueError("give a file, or the grid lines x and y")
        for axis in AXES:
            places = [place for place, _ in getattr(self, axis) or []]
            if sorted(set(places)) != places:
                raise ValueError(f"the positions in {axis} must rise")
        if self.cell and (self.cell in ("tetrahedron", "hexahedron")) != bool(self.z):
            raise ValueError(
                f"a {self.cell} does not fit a grid {'with' if self.z else 'without'} z"
            )
        return self


class Box(Settings):
    x: Extent | None = None
    y: Extent | None = None
    z: Extent | None = None
