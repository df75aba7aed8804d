from pathlib import Path
from typing import Annotated

import typer

from umat_surrogate.cli.options import command_group, say

app = command_group("Permeability from the grading.")


@app.command()
def predict(
    curves: Annotated[Path, typer.Argument(help="A CSV file, a spreadsheet or an AGS4 file.")],
    porosity: float | None = None,
    temperature: Annotated[float, typer.Option(help="Of the water, in °C.")] = 20,
    model: Annotated[Path | None, typer.Option(help="A file from `permeability fit`.")] = None,
) -> None:
    """Print k with its 90 % band for each sieve curve, and the curve's own parameters."""
    from umat_surrogate.core.errors import InputError
    from umat_surrogate.permeability import NegativeExponential, SieveCurve, estimate
    from umat_surrogate.permeability.files import read_sieve_curves

    answered = 0
    for name, (sizes, passing) in read_sieve_curves(curves).items():
        try:
            found, curve = (
                estimate(sizes, passing, porosity, temperature, model),
                SieveCurve(sizes, passing),
            )
        except InputError as error:
            say(f"{name}: no estimate. {error}")
            continue
        fitted, answered = NegativeExponential.fit(curve), answered + 1
        say(
            f"{name}: k = {found.k:.2e} m/s at {temperature:g} °C, within {found.low:.1e} to "
            f"{found.high:.1e} ({found.method})\n  d10 = {curve.d(10):.3g} mm, d50 = "
            f"{curve.d(50):.3g} mm, Cu = {curve.uniformity:.3g}, Cc = {curve.curvature:.3g}; "
            f"α = {fitted.alpha:.3g}, β = {fitted.beta:.3g}, dmax = {fitted.largest:.3g} mm"
        )
    if not answered:
        raise InputError(f"No curve in {curves} gave an estimate.")


@app.command()
def fit(
    table: Annotated[
        Path, typer.Argument(help="A row for each sample: its sieves, k and porosity.")
    ],
    temperature: Annotated[float, typer.Option(help="Of the water in those tests, in °C.")],
    out: Path = Path("results/permeability.h5"),
    k_unit: Annotated[str | None, typer.Option(help="If the heading of k names none.")] = None,
    only: Annotated[str | None, typer.Option(help="COLUMN=VALUE, to choose rows.")] = None,
    credit: Annotated[str, typer.Option(help="Whose samples they are; kept in the file.")] = "",
) -> None:
    """Fit the model to your own measurements, and report its errors by cross-validation."""
    from umat_surrogate.permeability.fitting import fit
    from umat_surrogate.permeability.model import FORMAT
    from umat_surrogate.permeability.sample_files import read_samples

    FORMAT.check_writable(out)
    samples, skipped = read_samples(table, k_unit, temperature, only)
    say(f"Read {len(samples)} sands. {skipped} other rows are finer soils, or incomplete.")
    model = fit(samples, credit)
    model.write(out)
    for name, errors in model.about["errors"].items():
        say(f"log10 k {name}: " + ", ".join(f"{key} {value:.4g}" for key, value in errors.items()))
    say(f"Wrote {out}")
