"""The start of a user's own test, at the forecasters' strains."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.data.readings import read_readings
from umat_surrogate.forecasting.curves import STRAINS, stresses_and_volume
from umat_surrogate.forecasting.forecaster import WINDOW

Records = Float[np.ndarray, "records 4"]


def read_start(path: Path, settings: FileSettings, pressure: float, blind: Records) -> Records:
    """Few laboratories measure fabric, so without that column the `blind` forecast's stands in."""
    tests = import_file(path, settings.model_copy(update={"effective_cell_pressure": pressure}))
    if len(tests) > 1 or tests[0].about["control"] != "drained":
        raise InputError(f"{path} must hold one drained triaxial test.")
    strain, measured = -np.expm1(tests[0].strain[:, 2]), stresses_and_volume(tests[0])
    if np.any(np.diff(strain) < 0) or strain[-1] < STRAINS[WINDOW - 1] - 1e-6:
        raise InputError(
            f"{path} must be compressed to {STRAINS[WINDOW - 1]:.1%} or more, with no unloading. "
            f"It ends at {strain[-1]:.2%}."
        )
    if abs((own := np.median(-tests[0].stress[:, 0])) / pressure - 1) > 0.05:
        raise InputError(f"{path} is at a cell pressure of {own:.0f} kPa, not {pressure:g}.")
    covered = STRAINS[strain[-1] + 1e-6 >= STRAINS]
    fabric = blind[: len(covered), 3]
    columns = read_readings(path, settings).columns
    if "anisotropy" in columns:
        as_written = np.abs(columns["axial_strain"] - columns["axial_strain"][0])
        fabric = np.interp(covered, as_written, columns["anisotropy"])
    return np.column_stack([*(np.interp(covered, strain, x) for x in measured.T), fabric])
