from pathlib import Path
from typing import Annotated, Literal

import typer

from umat_surrogate.cli.options import Out, say


def forecast(
    void_ratio: Annotated[float, typer.Option()],
    fabric: Annotated[float, typer.Option(help="The initial anisotropy σc, such as 0.04.")],
    d50: Annotated[float, typer.Option(help="In mm, by count.")],
    uniformity: Annotated[float, typer.Option(help="Cu by count, and not by mass.")],
    pressure: Annotated[float, typer.Option(help="The cell pressure, in kPa.")],
    start: Annotated[Path | None, typer.Option(help="A test measured to 2.2 % or more.")] = None,
    settings: Annotated[Path | None, typer.Option(help="For --start, as for `import`.")] = None,
    network: Literal["gru", "lstm"] = "gru",
    extrapolate: Annotated[bool, typer.Option("--extrapolate", help="Go past its range.")] = False,
    out: Out = Path("results"),
) -> None:
    """Forecast a drained triaxial test on spheres, to 15 % strain, from index properties."""
    from umat_surrogate.core.settings import read_settings
    from umat_surrogate.data.import_settings import ImportSettings
    from umat_surrogate.workflows.forecast import run_forecast

    given = read_settings(ImportSettings, settings) if settings else ImportSettings()
    indices = [void_ratio, fabric, d50, uniformity, pressure]
    say(run_forecast(indices, network, start, given, extrapolate, out))
