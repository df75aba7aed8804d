from pathlib import Path
from typing import Annotated

import typer

from umat_surrogate.cli.options import say
from umat_surrogate.cli.progress import progress


def import_tests(
    files: Annotated[list[Path], typer.Argument(help="Text files, spreadsheets, or folders.")],
    settings: Annotated[Path | None, typer.Option(help="A TOML file of what they omit.")] = None,
    out: Annotated[Path, typer.Option(help="The sequences file to write.")] = Path(
        "results/tests.h5"
    ),
) -> None:
    """Turn laboratory or DEM results into sequences, and show what was understood."""
    from umat_surrogate.core.settings import read_settings
    from umat_surrogate.data.import_settings import ImportSettings
    from umat_surrogate.workflows.importing import run_import

    say(
        run_import(
            files, read_settings(ImportSettings, settings) if settings else ImportSettings(), out
        )
    )


def calibrate(
    data: Annotated[list[Path], typer.Argument(help="Sequences files, as `import` writes.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")] = Path(
        "results/my-sand.h5"
    ),
    start_from: Annotated[str, typer.Option(help="A model of spheres.")] = "sand-gru",
    steps: Annotated[int | None, typer.Option(min=1, help="Default: 2200.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    credit: Annotated[str, typer.Option(help="Whose tests they are; kept in the file.")] = "",
) -> None:
    """Fit a model to your own sand's tests, and report its errors on tests that it did not see."""
    from umat_surrogate.core.errors import InputError
    from umat_surrogate.data.sequences import read_sequences
    from umat_surrogate.learning.calibration import calibrate
    from umat_surrogate.materials.model_file import FORMAT, read_model, write_model

    if out.resolve() in [path.resolve() for path in data]:
        raise InputError(f"--out {out} would overwrite the data.")
    FORMAT.check_writable(out)
    sequences = [sequence for path in data for sequence in read_sequences(path)]
    # Their σ2 is not measured, and the fit would take that for an oedometer's missing σ3.
    if unfit := [s.name for s in sequences if s.about.get("control") == "plane-strain"]:
        say(f"Plane-strain tests cannot be fitted, and are left out: {', '.join(unfit)}.")
        sequences = [s for s in sequences if s.about.get("control") != "plane-strain"]
    with progress("Calibrating") as report:
        model = calibrate(read_model(start_from), sequences, steps, seed, report)
    model.about["credit"] = credit
    write_model(out, model)
    errors = model.about["errors"]
    say(
        "RMS errors of a second fit on the tests that it left out, in % of the peak q and in "
        "points of volumetric strain:"
        if errors
        else "No error can be reported, since leaving a test out needs three of one kind."
    )
    for name, found in errors.items():
        say(
            f"  {name}: "
            + ", ".join(f"{k} {v:.2f}" if isinstance(v, float) else v for k, v in found.items())
        )
    say(f"Wrote {out}, which is fitted to all {len(sequences)} tests.")


def fit_mohr_coulomb(
    model: Annotated[str, typer.Argument(help="A shipped model's name, or a model file.")],
    void_ratio: Annotated[float, typer.Option()],
    pressure: Annotated[float, typer.Option(min=1, help="A typical cell pressure, in kPa.")] = 100,
    uniformity: Annotated[float | None, typer.Option(help="Cu by mass.")] = None,
) -> None:
    """Fit Mohr–Coulomb to a model's triaxial tests, and print the line for a case file."""
    from umat_surrogate.element.mohr_coulomb_fit import fit_mohr_coulomb
    from umat_surrogate.materials.surrogate import load

    fitted = fit_mohr_coulomb(load(model), void_ratio, pressure, uniformity)
    values = ", ".join(f"{k} = {v:.4g}" for k, v in fitted.model_dump(exclude={"kind"}).items())
    say(f'law = {{ kind = "mohr-coulomb", {values} }}')
