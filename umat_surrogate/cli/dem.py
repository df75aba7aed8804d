from pathlib import Path
from typing import Any

from umat_surrogate.cli.options import Ranks, command_group, say, world
from umat_surrogate.cli.progress import progress

app = command_group("Simulate sand grain by grain.")


@app.command()
def generate(recipe: Path, ranks: Ranks = 1) -> None:
    """Run a recipe's tests and write them as sequences. Run it again to resume."""
    comm = world(ranks)
    from umat_surrogate.dem.recipe import Recipe

    _run(Recipe, recipe, comm)


@app.command()
def cylinders(recipe: Path, ranks: Ranks = 1) -> None:
    """Run drained triaxial tests in a 16 × 8 mm cylinder. Run it again to resume."""
    comm = world(ranks)
    from umat_surrogate.dem.cylinder_recipe import CylinderRecipe

    _run(CylinderRecipe, recipe, comm)


def _run(kind: Any, recipe: Path, comm: Any) -> None:
    from umat_surrogate.core.parallel import failing_together
    from umat_surrogate.core.settings import read_settings
    from umat_surrogate.dem.batch import run_jobs

    with failing_together(comm):
        settings = read_settings(kind, recipe)
    with progress("DEM tests") as report:
        run_jobs(settings.jobs(), settings.output, comm, report)
    say(f"Wrote {settings.output}")
