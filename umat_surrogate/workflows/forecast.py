"""A forecast of one triaxial test, to a table and a plot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table
from umat_surrogate.data.import_settings import ImportSettings
from umat_surrogate.forecasting.curves import INDICES, OUTPUTS, STRAINS
from umat_surrogate.forecasting.forecaster import INPUTS, read_forecaster
from umat_surrogate.forecasting.network import Kind

LABELS = ("q (kPa)", "p (kPa)", "volumetric strain (%)", "fabric anisotropy σc")
HEADINGS = ("q (kPa)", "p (kPa)", "volumetric strain (-)", "anisotropy")
ROOM = 0.1  # of the training range, on each side
START_TOLERANCE = 0.12


def plot_curves(
    axes: Any, curves: Mapping[str, Float[np.ndarray, "records 4"]], **style: Any
) -> None:
    for k, (axis, label) in enumerate(zip(axes, LABELS, strict=True)):
        for name, curve in curves.items():
            values = curve[:, k] * (100 if "%" in label else 1)
            axis.plot(100 * STRAINS[: len(curve)], values, label=name, **style)
        axis.set(xlabel="axial strain (%)", ylabel=label)
        axis.yaxis.set_inverted("%" in label)


def _outside(names: tuple[str, ...], values: np.ndarray, bounds: np.ndarray) -> list[str]:
    """`values` has a column for each name."""
    return [
        f"{name} = {column[np.abs(column - (low + high) / 2).argmax()]:.3g} is outside the "
        f"training tests' {low:.3g} to {high:.3g}"
        for name, column, (low, high) in zip(names, values.T, bounds.T, strict=True)
        if np.abs(column - (low + high) / 2).max() > (0.5 + ROOM) * (high - low)
    ]


def run_forecast(
    given: list[float],
    kind: Kind,
    start: Path | None,
    settings: ImportSettings,
    extrapolate: bool,
    folder: Path,
) -> str:
    for name, value in zip(INDICES, given, strict=True):
        if not 0 < value < np.inf:
            raise InputError(f"The {name} must be a positive number, not {value}.")
    indices, blind, path = (
        np.array([given]),
        read_forecaster(f"{kind}-blind"),
        folder / "forecast.csv",
    )
    outside = _outside(INDICES, indices, blind.bounds[:, : len(INDICES)])
    curves = {"forecast": blind.blind(indices)[0]}
    if start:
        from umat_surrogate.forecasting.measured_start import read_start

        if start.resolve() == path.resolve():
            raise InputError(f"The forecast would overwrite {start}. Give another --out.")
        warm = read_forecaster(f"{kind}-steadied")
        measured = read_start(start, settings.of(start), given[4], curves["forecast"])
        outside += _outside(OUTPUTS, measured, warm.bounds[:, INPUTS:])
        # The network returns to the curves that it knows, so it would hide another soil.
        ratio = measured[:, 0].sum() / curves["forecast"][: len(measured), 0].sum()
        if abs(ratio - 1) > START_TOLERANCE:
            outside.append(f"the start's q is {ratio:.2f} times that of spheres with these indices")
        curves = {"forecast": warm.continued(indices, measured[None])[0], "measured": measured}
    if outside and not extrapolate:
        raise InputError("; ".join(outside) + ". Pass --extrapolate to forecast all the same.")
    forecast = curves["forecast"]
    forecast[:, 1] = given[4] + forecast[:, 0] / 3  # a window network's own p only comes near it
    if not (np.isfinite(forecast).all() and forecast[1:, [0, 1, 3]].min() > 0):
        raise InputError("So far from the training tests, the forecast is not physical.")
    write_table(path, {"axial strain (-)": STRAINS, **dict(zip(HEADINGS, forecast.T, strict=True))})
    figure, (axes,) = panels(1, 4, 3.4, 3)
    plot_curves(axes, curves)
    axes[0].legend()
    save(figure, path.with_suffix(".png"))
    return "\n".join(
        [
            f"Peak q {forecast[:, 0].max():.0f} kPa. Wrote {path} and its plot, with compression "
            "positive. The grains are smooth spheres, which are weaker than sand.",
            *(f"Extrapolated: {line}." for line in outside),
        ]
    )
