from pathlib import Path
from typing import Annotated

import typer

from umat_surrogate.cli.options import Out, Ranks, say, world, writable
from umat_surrogate.cli.progress import progress
from umat_surrogate.core.launch import require, run_mpi_job


def solve(
    case: Path,
    out: Annotated[
        Path | None, typer.Option(help="Default: results/ and the case's name.", callback=writable)
    ] = None,
    ranks: Ranks = 1,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Replace whatever run the folder holds.")
    ] = False,
) -> None:
    """Solve a boundary-value problem from a case file. Run it again to resume."""
    from umat_surrogate.cases.schema import Case
    from umat_surrogate.core.settings import read_settings

    require("dolfinx", "fenics-dolfinx")
    settings = read_settings(Case, case)
    comm = world(ranks)
    from umat_surrogate.workflows.solve import solve_case

    folder = out or Path("results") / case.stem
    with progress("Steps") as report:
        outcome = solve_case(settings, folder, comm, report, fresh)
    say(outcome.summary)
    say(f"The results are in {folder}: history.csv, plots, and fields.pvd for ParaView.")


def demo(out: Out = Path("results/demo")) -> None:
    """Check one element against DEM, then push a footing into sand on two ranks."""
    require("dolfinx", "fenics-dolfinx")
    from umat_surrogate.materials.surrogate import load
    from umat_surrogate.workflows.demo import triaxial_against_yade

    say("A drained triaxial test on one DOLFINx element, against DEM:")
    say(triaxial_against_yade(load("sand-gru"), out / "triaxial.png"))
    say("A strip footing on dense quartz-sand, on two ranks:")
    case = Path(__file__).parents[1] / "assets" / "strip_footing.toml"
    run_mpi_job(2, ["solve", str(case), "--out", str(out / "footing"), "--fresh"])
    say("The pictures are:")
    for picture in ("triaxial.png", "footing/history.png", "footing/shear_strain.png"):
        say(f"  {(out / picture).resolve()}")
