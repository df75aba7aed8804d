"""A file of laboratory or DEM results as sequences, checked against physics."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from umat_surrogate.core.errors import InputError
from umat_surrogate.data import tensor_history, triaxial
from umat_surrogate.data.conditions import Listed, listed_in
from umat_surrogate.data.effective_stress import (
    LOWEST_STRESS,
    check_cell_pressure,
    effective_stresses,
)
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.jitter import steady_records, with_loading_records
from umat_surrogate.data.readings import Column, NoTest, Readings, readings_of, tables_of
from umat_surrogate.data.records import check_record, split_tests, without_blanks
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.data.tables import Table
from umat_surrogate.data.tensor_history import History
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, axisymmetric

HIGHEST_STRESS = 2e5  # kPa
VOID_RATIO_TOLERANCE = 0.0075  # between two sources, of which one may be rounded to two places
_OPPOSITE_SIGNS = "its strain and its stress have opposite signs. Set `shortening`."
Record = tuple[History, History, str, np.ndarray]  # stress, strain, kind, and the rows kept


def _from_contact(shortening: Column, unloaded: Bool[np.ndarray, " records"]) -> Column:
    """A ram that travels up to the file's zero under no load has not yet touched the specimen."""
    contact = int((shortening * shortening[0] <= 0).argmax())
    if unloaded[:contact].all():
        return np.r_[np.zeros(contact), shortening[contact:]]
    return shortening


def _axial_history(readings: Readings, settings: FileSettings) -> Record:
    tensor_history.find_axial_strain(readings, settings)
    test = triaxial.kind_of_test(readings, settings)
    axial, radial = effective_stresses(readings, settings, test)
    q = axial - radial
    if test == "undrained" and not settings.test and np.ptp(radial) < 1e-3 * np.ptp(q):
        raise InputError(
            "its volume does not change, and nor does its effective lateral stress. Check the "
            "volume's column, or set `test`."
        )
    shortening, volume = triaxial.strains(
        readings, settings, test, 3 * q / (axial + 2 * radial + 1e-9)
    )
    is_later_stage = settings.stage is not None and not settings.add_zero_row
    is_offset = abs(shortening[0]) > triaxial.ZERO_STRAIN and not is_later_stage
    unloaded = np.abs(q) < 0.02 * np.minimum(radial, np.abs(q).max())
    if is_offset and unloaded[0] and settings.add_zero_row is None:
        is_offset, shortening = False, _from_contact(shortening, unloaded)
        readings.notes.append("its first strain is not zero but its q is, so it starts there")
    stress, strain = (
        -axisymmetric(axial, radial),
        -axisymmetric(shortening, (volume - shortening) / 2),
    )
    if test == "plane-strain":
        stress[:, 1], strain[:, 0], strain[:, 1] = np.nan, shortening - volume, 0
    drive, response = (axial, shortening) if test == "oedometer" else (shortening - volume / 3, q)
    if np.ptp(drive) == 0 or np.ptp(response) == 0:
        raise InputError("nothing in it is loaded.")
    rows = steady_records(drive, response)
    far = np.abs(drive - drive[0]) > 0.2 * np.abs(drive - drive[0]).max()
    first = rows[: np.searchsorted(rows, far.argmax()) + 1]
    if np.sum(np.diff(drive[first]) * (response[first[1:]] - response[0])) < 0:
        raise InputError(_OPPOSITE_SIGNS)
    if test != "oedometer" and len(more := with_loading_records(rows, response)) > len(rows):
        strain[more] = np.column_stack([np.interp(more, rows, x) for x in strain[rows].T])
        rows = more
        readings.notes.append(
            "where the strain stuck or went back under a rising load, it is evened out"
        )
    if len(rows) < len(drive):
        readings.notes.append("records that stood still or jittered back are left out")

    if is_offset and test != "oedometer":
        if settings.add_zero_row is None:
            raise InputError(
                f"its first strain is {shortening[0]:.2%}. Set `add_zero_row`: true if the test "
                "began from an isotropic stress at zero strain, and false if it begins there."
            )
        if settings.add_zero_row:
            stress = np.vstack([-radial[0] * IDENTITY, stress[rows]])
            return stress, np.vstack([np.zeros(6), strain[rows]]), test, np.r_[0, rows]
    return stress[rows], strain[rows], test, rows


def _three_axis_history(readings: Readings, settings: FileSettings) -> Record:
    stress, strain = tensor_history.tensor_history(readings, settings)
    shears = np.diff(strain, axis=0) @ DEVIATOR_BASIS.T
    work = (stress[1:] @ DUAL_BASIS.T * shears).sum(axis=1)
    if np.ptp(strain @ DEVIATOR_BASIS.T, axis=0).max() > 2e-3 and work.sum() < 0:
        raise InputError(_OPPOSITE_SIGNS)
    stress, strain, test = tensor_history.as_laboratory_test(readings, settings, stress, strain)
    if test != "oedometer":
        radial = -stress[:, 0] if test != "path" else np.full(len(stress), -stress[0, 0])
        check_cell_pressure(readings, settings, test, radial)
    if settings.add_zero_row:
        readings.notes.append("`add_zero_row` is not used, since it is for triaxial columns")
    return stress, strain, test, np.arange(len(stress))


def _check_stress(stress: History) -> None:
    if (lowest := -np.nanmax(stress[:, :3])) < LOWEST_STRESS - 0.01 * np.nanmax(-stress):
        raise InputError(
            f"an effective stress of {lowest:.3g} kPa is tensile. Check `columns`, "
            "`back_pressure` and the signs."
        )
    if not 1 < (highest := np.nanmax(np.abs(stress))) < HIGHEST_STRESS:
        raise InputError(f"its highest stress would be {highest:.3g} kPa. Check `stress_unit`.")


def _first_void_ratio(
    readings: Readings, settings: FileSettings, listed: Listed | None, earlier_volume: float
) -> float:
    """From every source that gives it. `earlier_volume` is the strain before the first row."""
    sources = {"`void_ratio`": stated} if (stated := settings.number("void_ratio")) else {}
    if "void_ratio" in readings.columns:
        first = (1 + readings.columns["void_ratio"][0]) * np.exp(-earlier_volume) - 1
        sources[readings.called("void_ratio")] = first
    if "initial_void_ratio" in readings.columns:
        sources[readings.called("initial_void_ratio")] = readings.columns["initial_void_ratio"][0]
    if listed:
        sources[listed.source] = listed.void_ratio
        readings.notes.append(f"void ratio: {listed.source}")
    if not sources:
        readings.notes.append("there is no void ratio, which `calibrate` needs. Set `void_ratio`")
        return np.nan
    if np.ptp(values := list(sources.values())) > VOID_RATIO_TOLERANCE:
        claims = " and ".join(f"{value:.4g} by {source}" for source, value in sources.items())
        raise InputError(
            f"its void ratios disagree: {claims}. Drop the setting, or list the column in `ignore`."
        )
    if not 0.1 <= values[0] <= 15:
        raise InputError(f"a void ratio of {values[0]:g} is not a soil's. Set `void_ratio`.")
    return values[0]


def _sequence(
    name: str, readings: Readings, settings: FileSettings, listed: Listed | None
) -> Sequence:
    columns = readings.columns
    history = _three_axis_history if tensor_history.is_tensor_history(columns) else _axial_history
    stress, strain, test, rows = history(readings, settings)
    _check_stress(stress)
    unmeasured = np.full(len(rows), np.nan)

    def column(quantity: str) -> np.ndarray:
        return columns[quantity][rows] if quantity in columns else unmeasured

    volume = (strain - strain[0]) @ IDENTITY
    if test == "drained" and np.ptp(stress[:, 0]) > 0.1 * abs(stress[0, 0]):
        readings.notes.append(f"its lateral stress moves by {np.ptp(stress[:, 0]):.0f} kPa")
    if test == "oedometer" and (settings.cell_pressure or settings.effective_cell_pressure):
        readings.notes.append("the cell pressure is not used, since it is an oedometer test")
    has_zero_row = rows[1] == 0
    first = _first_void_ratio(readings, settings, listed, volume[1] if has_zero_row else 0)
    notes = list(dict.fromkeys(readings.notes))
    return Sequence(
        name=name,
        packing=name,
        strain=strain - strain[0],
        stress=stress,
        void_ratio=(1 + first) * np.exp(volume) - 1,
        fabric=axisymmetric(column("axial_fabric"), (1 - column("axial_fabric")) / 2),
        coordination=column("coordination"),
        uniformity=settings.uniformity,
        about={"control": test, "columns": readings.headings, "notes": notes},
    )


@contextmanager
def _within(place: object, notes: Iterable[str] = ()) -> Iterator[None]:
    """Says where a fault is, and keeps its kind. What was left out may be its cause."""
    try:
        yield
    except InputError as error:
        causes = [note for note in notes if note.startswith("left out") or note.endswith("empty")]
        message = f"{error} Also: {'; '.join(causes)}." if causes else error
        raise type(error)(f"{place}: {message}" if place else str(message)) from None


def _tests_in(table: Table, settings: FileSettings) -> dict[str, Readings]:
    tests = split_tests(readings_of(table, settings), settings)
    for label, readings in tests.items():
        with _within(label and f"test {label}"):
            tests[label] = without_blanks(readings)
            check_record(tests[label])
    if len(tests) == 1 and not tensor_history.is_tensor_history(tests[""].columns):
        triaxial.check_is_sheared(tests[""])
    return tests


def _tests_by_sheet(
    tables: dict[str, Table], settings: FileSettings
) -> tuple[dict[tuple[str, str], Readings], dict[str, Listed]]:
    """The tests by sheet and label, and what a sheet that lists the others says of them."""
    tests: dict[tuple[str, str], Readings] = {}
    listed: dict[str, Listed] = {}
    notes = []
    for sheet, table in tables.items():
        others = tables.keys() - {sheet}
        if others and (found := listed_in(table, others, f"the sheet '{sheet}'")) is not None:
            listed |= found
            continue
        try:
            with _within(others and f"sheet '{sheet}'"):
                tests |= {(sheet, label): r for label, r in _tests_in(table, settings).items()}
        except NoTest as error:
            if settings.sheets or not others:
                raise
            notes.append(str(error))
    if not tests:
        raise InputError("no sheet holds a test.\n  " + "\n  ".join(notes))
    for readings in tests.values():
        readings.notes += [f"passed over the {note.partition('. Set')[0]}" for note in notes]
        if settings.sheets and "" in tables:
            readings.notes.append("`sheet` is not used, since it is a text file")
    return tests, listed


def import_file(
    path: Path, settings: FileSettings, name: str | None = None, listed: Listed | None = None
) -> list[Sequence]:
    """Every test on every sheet. `listed` is what a list of tests says of this file."""
    with _within(path):
        tests, by_sheet = _tests_by_sheet(tables_of(path, settings), settings)
        if listed and len(tests) > 1:
            raise InputError(f"it holds {len(tests)} tests, but {listed.source} has one value.")
        has_sheets, sequences = len({sheet for sheet, _ in tests}) > 1, []
        for index, ((sheet, label), readings) in enumerate(tests.items()):
            parts = [part for part in (sheet * has_sheets, label) if part]
            with _within(" ".join(parts), readings.notes):
                own, title = (
                    settings.for_test(index, len(tests)),
                    "-".join([name or path.stem, *parts]),
                )
                sequences.append(_sequence(title, readings, own, by_sheet.get(sheet, listed)))
        return sequences
