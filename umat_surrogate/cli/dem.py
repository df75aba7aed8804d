from pathlib import Path

from umat_surrogate.cli.options import Ranks, command_group, say, world
from umat_surrogate.cli.progress import progress

app = command_group("Simulate sand grain by grain.")


@app.command()
def generate(recipe: Path, ranks: Ranks = 1) -> None:
    """Run a recipe's tests and write them as sequences. Run it again to resume."""
    comm = world(ranks)
    from umat_surrogate.core.parallel import failing_together
    from umat_surrogate.core.settings import read_settings
    from umat_surrogate.dem.batch import run_jobs
    from umat_surrogate.dem.recipe import Recipe

    with failing_together(comm):
        settings = read_settings(Recipe, recipe)
    with progress("DEM tests") as report:
        run_jobs(settings.jobs(), settings.output, comm, report)
    say(f"Wrote {settings.output}")
