"""A file of laboratory or DEM results as sequences, checked against physics."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data import triaxial
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.jitter import steady_records
from umat_surrogate.data.readings import Readings, read_readings
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.data.tensor_history import History, is_tensor_history, tensor_history
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, axisymmetric

HIGHEST_STRESS = 2e5  # kPa
ZERO_STRAIN = 5e-4


def _rows(readings: Readings, rows: np.ndarray) -> Readings:
    columns = {key: values[rows] for key, values in readings.columns.items()}
    return replace(readings, columns=columns, notes=list(readings.notes))


def _tests(readings: Readings, settings: FileSettings) -> dict[str, Readings]:
    """By the suffix that each adds to the file's name."""
    stages = np.unique(readings.columns.get("stage", [])).tolist()
    if (len(stages) > 1 or settings.stage is not None) and settings.stage not in stages:
        raise InputError(
            f"set `stage` to the one to import, of: {', '.join(f'{s:g}' for s in stages)}."
        )
    if settings.stage is not None:
        readings = _rows(readings, readings.columns["stage"] == settings.stage)
    labels = readings.columns.get("test", np.zeros(1))
    if len(set(labels)) == 1:
        return {"": readings}
    return {f"-{label:g}": _rows(readings, labels == label) for label in dict.fromkeys(labels)}


def _for_test(settings: FileSettings, key: str, index: int, count: int) -> float | None:
    value = getattr(settings, key)
    if isinstance(value, list) and len(value) != count:
        raise InputError(f"`{key}` has {len(value)} values for {count} tests.")
    return value[index] if isinstance(value, list) else value


def _axial_history(
    readings: Readings, settings: FileSettings, cell_pressure: float | None
) -> tuple[History, History, str, np.ndarray]:
    """Stress, strain, the kind of test, and the row that each record came from."""
    test = triaxial.kind_of_test(readings.columns, settings)
    axial, radial = triaxial.effective_stresses(readings, settings, test, cell_pressure)
    q = axial - radial
    shortening, volume = triaxial.strains(readings, settings, test, q / (axial + 2 * radial + 1e-9))
    stress, strain = (
        -axisymmetric(axial, radial),
        -axisymmetric(shortening, (volume - shortening) / 2),
    )
    drive, response = (axial, shortening) if test == "oedometer" else (shortening - volume / 3, q)
    if np.ptp(drive) == 0:
        raise InputError("nothing in it is loaded.")
    rows = steady_records(drive, response)
    if len(rows) < len(drive):
        readings.notes.append("records that stood still or jittered back are left out")
    far = np.abs(drive - drive[0]) > 0.2 * np.abs(drive - drive[0]).max()
    first = rows[: np.searchsorted(rows, far.argmax()) + 1]
    if np.sum(np.diff(drive[first]) * (response[first[1:]] - response[0])) < 0:
        raise InputError("its strain and its stress have opposite signs. Set `shortening`.")

    if abs(shortening[0]) > ZERO_STRAIN and settings.stage is None and test != "oedometer":
        if settings.add_zero_row is None:
            raise InputError(
                f"its first strain is {shortening[0]:.2%}. Set `add_zero_row`: true if the test "
                "began from an isotropic stress at zero strain, and false if it begins there."
            )
        if settings.add_zero_row:
            stress = np.vstack([-radial[0] * IDENTITY, stress[rows]])
            return stress, np.vstack([np.zeros(6), strain[rows]]), test, np.r_[0, rows]
    return stress[rows], strain[rows], test, rows


def _check_stress(stress: History) -> None:
    if (lowest := -np.nanmax(stress[:, :3])) < triaxial.LOWEST_STRESS - 0.01 * np.nanmax(-stress):
        raise InputError(
            f"an effective stress of {lowest:.3g} kPa is tensile. Check `columns`, "
            "`back_pressure` and the signs."
        )
    if not 1 < (highest := np.nanmax(np.abs(stress))) < HIGHEST_STRESS:
        raise InputError(f"its highest stress would be {highest:.3g} kPa. Check `stress_unit`.")


def _sequence(
    name: str, readings: Readings, settings: FileSettings, index: int, count: int
) -> Sequence:
    columns = readings.columns
    if len(next(iter(columns.values()))) < 3:
        raise InputError(f"the test {name} has under 3 records.")
    if is_tensor_history(columns):
        (stress, strain), test = tensor_history(readings, settings), "path"
        rows = np.arange(len(stress))
        shears = np.diff(strain, axis=0) @ DEVIATOR_BASIS.T
        work = (stress[1:] @ DUAL_BASIS.T * shears).sum(axis=1)
        if np.ptp(strain @ DEVIATOR_BASIS.T, axis=0).max() > 2e-3 and work.sum() < 0:
            raise InputError("its strain and its stress have opposite signs. Set `shortening`.")
    else:
        cell_pressure = _for_test(settings, "cell_pressure", index, count)
        stress, strain, test, rows = _axial_history(readings, settings, cell_pressure)
    _check_stress(stress)
    unmeasured = np.full(len(rows), np.nan)

    def column(quantity: str) -> np.ndarray:
        return columns[quantity][rows] if quantity in columns else unmeasured

    volume = (strain - strain[0]) @ IDENTITY
    if test == "drained" and np.ptp(stress[:, 0]) > 0.1 * abs(stress[0, 0]):
        readings.notes.append(f"its lateral stress moves by {np.ptp(stress[:, 0]):.0f} kPa")
    first = _for_test(settings, "void_ratio", index, count) or column("void_ratio")[0] or np.nan
    if first < 0.1 or first > 15:
        raise InputError(f"a void ratio of {first:g} is not a soil's. Set `void_ratio`.")
    return Sequence(
        name=name,
        packing=name,
        strain=strain - strain[0],
        stress=stress,
        void_ratio=(1 + first) * np.exp(volume) - 1,
        fabric=axisymmetric(column("axial_fabric"), (1 - column("axial_fabric")) / 2),
        coordination=column("coordination"),
        uniformity=settings.uniformity,
        about={"control": test, "columns": readings.headings, "notes": readings.notes},
    )


def import_file(path: Path, settings: FileSettings, name: str | None = None) -> list[Sequence]:
    try:
        tests = _tests(read_readings(path, settings), settings)
        return [
            _sequence((name or path.stem) + suffix, readings, settings, index, len(tests))
            for index, (suffix, readings) in enumerate(tests.items())
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
