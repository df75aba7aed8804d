from pathlib import Path
from typing import Annotated

import typer

from umat_surrogate.cli.options import Model, Out, Ranks, say, world
from umat_surrogate.cli.progress import progress


def verify(
    model: Model,
    data: Annotated[
        list[Path] | None, typer.Option(help="Sequences to test on; repeatable.")
    ] = None,
    out: Out = Path("results"),
) -> None:
    """Write an HTML report of a model's errors and of the laws that it keeps."""
    from umat_surrogate.materials.surrogate import load
    from umat_surrogate.workflows.verify import verify

    material = load(model)
    say(verify(material, data or [], out / f"verify-{material.name}.html"))


def audit(
    results: Annotated[Path, typer.Argument(help="The folder of a finished solve.")],
    points: Annotated[int, typer.Option(min=1, help="How many paths to replay.")] = 8,
    skip: Annotated[int, typer.Option(min=0, help="How many to pass over first.")] = 0,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Packings for each path.")] = 2,
    model: Annotated[str | None, typer.Option(help="Judge this model instead.")] = None,
    ranks: Ranks = 1,
) -> None:
    """Replay a solve's strain paths in the DEM, and report the model's error on them."""
    comm = world(ranks)
    from umat_surrogate.workflows.audit import audit

    with progress("DEM replays") as report:
        summary = audit(results, model, (skip, points), repeats, comm, report)
    say(summary)
