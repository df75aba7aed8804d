"""The `umat-surrogate` command."""

import os
import sys

from umat_surrogate.cli import (
    check,
    dem,
    element,
    export,
    forecast,
    own_sand,
    permeability,
    solve,
    studies,
    train,
)
from umat_surrogate.cli.options import SPHERES_ARE_WEAK, command_group
from umat_surrogate.core.launch import launched_rank, reporting_errors

CTRL_C = 130  # the status that Typer exits with

app = command_group(
    f"Sand learned from DEM, as a material for finite elements.\n\n{SPHERES_ARE_WEAK}"
)
for command in (
    solve.demo,
    element.element,
    solve.solve,
    train.train,
    check.verify,
    check.audit,
    export.export,
    own_sand.calibrate,
    forecast.forecast,
    studies.reproduce,
    own_sand.fit_mohr_coulomb,
):
    app.command()(command)
app.command("import")(own_sand.import_tests)
app.add_typer(dem.app, name="dem")
app.add_typer(permeability.app, name="permeability")
app.add_typer(studies.formula, name="formula")


def main() -> None:
    # The matrices here are small or sparse, and idle BLAS threads only spin.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        with reporting_errors():
            app(prog_name="umat-surrogate")
    except SystemExit as leaving:
        if leaving.code == CTRL_C and not launched_rank():
            print("Stopped by Ctrl-C. No file is half written.", file=sys.stderr)
        raise
