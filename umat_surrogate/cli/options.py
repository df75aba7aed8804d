"""What several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from umat_surrogate.core import launch
from umat_surrogate.core.folders import check_folder
from umat_surrogate.core.launch import launched_rank, require, run_mpi_job

SPHERES_ARE_WEAK = (
    "quartz-sand and quartz-sand-lstm behave like a clean quartz sand. sand-gru and sand-lstm are "
    "smooth spheres, with a friction angle near 19° where sand has about 33°."
)


def writable(folder: Path | None) -> Path | None:
    if folder is not None:
        check_folder(folder)
    return folder


Model = Annotated[str, typer.Argument(help="A shipped model's name, or a model file.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.", callback=writable)]
Ranks = Annotated[int, typer.Option(min=1, help="How many MPI ranks to start.")]


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def world(ranks: int) -> Any:
    """The communicator of this job. If more ranks are wanted, run again under mpiexec."""
    require("mpi4py", "mpi4py")
    if ranks > 1 and launched_rank() is None:
        run_mpi_job(ranks, sys.argv[1:])
        raise typer.Exit
    return launch.world()


def say(message: str) -> None:
    if not launched_rank():
        print(message, flush=True)
