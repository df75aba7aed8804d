from pathlib import Path
from typing import Annotated

import typer

from umat_surrogate.cli.options import Model, Out, say
from umat_surrogate.native.conventions import Host, Unit


def export(
    model: Model,
    units: Annotated[Unit, typer.Option(help="The host's unit of stress.", case_sensitive=False)],
    host: Annotated[
        Host, typer.Option(help="Sets the UMAT's order of shears.", case_sensitive=False)
    ] = "abaqus",
    portable: Annotated[bool, typer.Option("--portable", help="For any processor.")] = False,
    out: Out = Path("results/export"),
) -> None:
    """Write a model as an Abaqus UMAT and VUMAT, a PLAXIS model and a plain C library."""
    from umat_surrogate.materials.model_file import read_model
    from umat_surrogate.workflows.export import export

    say(export(read_model(model), Path(model).stem, units, host, portable, out))
