"""The `umat-surrogate` command."""

import sys
import traceback

from umat_surrogate.cli import dem, element, solve, train
from umat_surrogate.cli.options import command_group
from umat_surrogate.core.errors import SurrogateError
from umat_surrogate.core.launch import launched_rank

app = command_group("Sand learned from DEM, as a material for finite elements.")
for command in (solve.demo, element.element, solve.solve, train.train):
    app.command()(command)
app.add_typer(dem.app, name="dem")


def main() -> None:
    try:
        app(prog_name="umat-surrogate")
    except (SurrogateError, OSError) as error:
        # Every rank raises these together, so one of them speaks for all.
        if not launched_rank():
            print(f"Error: {error}", file=sys.stderr, flush=True)
        sys.exit(1)
    except Exception:
        if launched_rank() is None:
            raise
        from mpi4py import MPI

        # The other ranks may be waiting for this one.
        traceback.print_exc()
        MPI.COMM_WORLD.Abort(1)
