"""The solver's settings, which a case file has in its `solver` table (docs/solver.md)."""

from typing import Literal

from pydantic import Field

from umat_surrogate.core.settings import Settings


class SolverSettings(Settings):
    tolerance: float = Field(0.01, gt=0, le=0.05)  # on `unbalance`, and on the local tests
    rate: float = Field(1, gt=0, le=2)  # scales the internal step
    method: Literal["auto", "newton"] = "auto"
    linear: Literal["auto", "direct", "multigrid"] = "auto"
