from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from umat_surrogate.cli.options import Out, command_group, say
from umat_surrogate.cli.progress import progress

formula = command_group("Explicit formulas for drained triaxial tests.")
_PAPERS = {
    "recurrent-forecast": "forecast_paper",
    "explicit-formulas": "formulas",
    "permeability": "permeability_paper",
}
Five = tuple[float, float, float, float, float]


def reproduce(
    name: Literal["recurrent-forecast", "explicit-formulas", "permeability"],
    retrain: Annotated[bool, typer.Option("--retrain", help="Do not use shipped weights.")] = False,
    out: Out = Path("results"),
) -> None:
    """Recompute a paper's tables and figures."""
    workflow = import_module(f"umat_surrogate.workflows.{_PAPERS[name]}")
    # The other two papers' models are quick to fit, so they always are.
    options = {"retrain": retrain} if name == "recurrent-forecast" else {}
    with progress("Models") as report:
        summary = workflow.reproduce(out, report, **options)
    say(f"{summary}\nThe tables and figures are in {out}.")


@formula.command()
def fit(
    data: Annotated[list[Path], typer.Argument(help="Sequences files, as `import` writes.")],
    learner: Literal["bpnn", "elm", "epr"] = "bpnn",
    strategy: Literal["incremental", "total"] = "total",
    hold_out: Annotated[list[str] | None, typer.Option(help="A test to judge it on.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Out = Path("results/formula"),
) -> None:
    """Fit a formula, and write it as text, LaTeX, Python and a workbook."""
    from umat_surrogate.workflows import formulas

    say(formulas.fit(data, hold_out or [], learner, strategy, seed, out))


@formula.command()
def predict(
    file: Annotated[Path, typer.Argument(help="The formula.json that `fit` wrote.")],
    pressure: Annotated[float, typer.Option(help="The cell pressure, in kPa.")],
    void_ratio: Annotated[float, typer.Option()],
    axial_strain: Annotated[float | None, typer.Option(help="Default: the tests' largest.")] = None,
    extrapolate: Annotated[bool, typer.Option("--extrapolate", help="Go past its range.")] = False,
    out: Out = Path("results/formula"),
) -> None:
    """Run a drained triaxial test on a formula."""
    from umat_surrogate.studies.formula import read_formula
    from umat_surrogate.workflows import formulas

    say(formulas.predict(read_formula(file), pressure, void_ratio, axial_strain, extrapolate, out))


@formula.command()
def kaolinite(
    inputs: Annotated[Five, typer.Option(help="p, q, e, ε1 and Δε1.")],
    lowest: Annotated[Five | None, typer.Option(help="With --highest, unscales them.")] = None,
    highest: Five | None = None,
) -> None:
    """Evaluate the published network for kaolinite, in scaled units unless you give bounds."""
    import numpy as np

    from umat_surrogate.core.errors import InputError
    from umat_surrogate.studies.kaolinite import kaolinite

    if (lowest is None) != (highest is None):
        raise InputError("Give both --lowest and --highest, or neither.")
    ((q, e),) = kaolinite(
        np.array([inputs]), None if lowest is None else np.array([lowest, highest])
    )
    say(f"q = {q:.9g}, e = {e:.9g}" + " (scaled)" * (lowest is None))
