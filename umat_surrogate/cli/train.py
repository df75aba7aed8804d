from pathlib import Path

from umat_surrogate.cli.options import say
from umat_surrogate.cli.progress import progress


def train(recipe: Path) -> None:
    """Train a model from a recipe. Run it again to resume."""
    from umat_surrogate.core.settings import read_settings
    from umat_surrogate.learning import training

    settings = read_settings(training.TrainingRecipe, recipe)
    with progress("Training") as report:
        model = training.train(settings, report)
    for name, errors in model.about["errors"].items():
        if "failure" in errors:
            say(f"Not scored on {name}: {errors['failure']}")
    if "stress" in (errors := model.about["errors"].get("held-out packings", {})):
        say(
            f"On {errors['sequences']} held-out sequences the mean RMS error is "
            f"{errors['stress']:.1f} % of the peak shear stress and {errors['volume']:.2f} points "
            "of volumetric strain."
        )
    say(f"Wrote {settings.output}")
