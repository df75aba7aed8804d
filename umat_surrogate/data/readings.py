"""A table's columns as named quantities, in kPa and fractions but with the file's own signs."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import LABELS, as_marked, kind_of, recognise
from umat_surrogate.data.headings import STRAIN_UNITS, STRESS_UNITS, Heading, parse_heading
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.long_tables import widened
from umat_surrogate.data.tables import HEAD_ROWS, Table, read_tables

Column = Float[np.ndarray, " records"]
# A quantity that is not read when one of these others is there.
_SUPERSEDED = {
    "stress_ratio": {"q", "axial_stress", "effective_axial_stress", "stress_33"},
    "back_pressure": {"pore_pressure"},
    "initial_void_ratio": {"void_ratio"},
}


class NoTest(InputError):
    """A table of something else, which is passed over if there are tests beside it."""


class UnknownColumns(NoTest):
    """A table that could be a test, under headings that we do not know."""


@dataclass
class Readings:
    columns: dict[str, Column]  # NaN for an empty cell
    headings: dict[str, str]
    lines: Int[np.ndarray, " records"]  # where each record is in its file
    line_word: str
    labels: dict[str, np.ndarray] = field(default_factory=dict)  # the columns of words
    factors: dict[str, float] = field(default_factory=dict)  # from the file's units to ours
    notes: list[str] = field(default_factory=list)  # what was inferred, for the user to check

    def heading(self, quantity: str) -> Heading:
        return parse_heading(self.headings.get(quantity, ""))

    def called(self, quantity: str) -> str:
        return f"'{self.headings.get(quantity) or quantity}'"

    def rename(self, old: str, new: str) -> None:
        self.columns[new], self.headings[new] = self.columns.pop(old), self.headings.pop(old)

    def where(self, rows: Bool[np.ndarray, " records"] | Int[np.ndarray, " kept"]) -> "Readings":
        return replace(
            self,
            columns={key: values[rows] for key, values in self.columns.items()},
            labels={key: values[rows] for key, values in self.labels.items()},
            lines=self.lines[rows],
            headings=dict(self.headings),
            notes=list(self.notes),
        )


def _place_of(table: Table, where: str | int, key: str) -> int:
    if isinstance(where, int):
        found = [where - 1] if where <= len(table.headings) else []
    else:
        found = [k for k, heading in enumerate(table.headings) if heading == where] or [
            k
            for k, heading in enumerate(table.headings)
            if parse_heading(heading).name == parse_heading(where).name
        ]
    if len(found) != 1:
        raise UnknownColumns(f"{key}: no one column is {where!r}, of {table.headings}.")
    return found[0]


def _places(table: Table, settings: FileSettings) -> dict[str, int]:
    given = {}
    for quantity, where in settings.columns.items():
        place = _place_of(table, where, f"columns.{quantity}")
        heading = table.headings[place]
        if quantity.startswith("effective") and "total" in parse_heading(heading).marks:
            raise InputError(f"`columns.{quantity}` and the heading '{heading}' disagree.")
        given[as_marked(quantity, heading)] = place
    taken = {*given.values(), *(_place_of(table, where, "ignore") for where in settings.ignore)}
    candidates: dict[str, list[int]] = {}
    for place, heading in enumerate(table.headings):
        if (found := recognise(heading)) and found not in given and place not in taken:
            candidates.setdefault(found, []).append(place)
    for spare, better in _SUPERSEDED.items():
        if better & {*given, *candidates}:
            candidates.pop(spare, None)
    _check_is_test({*given, *candidates}, table)
    for found, (first, *others) in candidates.items():
        for other in others:
            if not np.allclose(table.column(first), table.column(other), equal_nan=True):
                raise InputError(
                    f"both '{table.headings[first]}' and '{table.headings[other]}' could be "
                    f"`columns.{found}`. Set it."
                )
    return given | {found: places[0] for found, places in candidates.items()}


def _check_is_test(quantities: set[str], table: Table) -> None:
    """What has too little of a test is `NoTest`. The rest must import, or say why not."""
    stresses = {q for q in quantities if kind_of(q) == "stress" or q == "stress_ratio"}
    strains = {q for q in quantities if kind_of(q) == "strain" or q.startswith("length")}
    cells = table.cells.head(HEAD_ROWS).astype(str).map(lambda cell: bool(re.match(r"\W*\d", cell)))
    if (count := cells.any(axis=1).sum()) < 3:
        is_cut_short = stresses and strains and table.line_word == "line"
        fault = InputError if is_cut_short else NoTest
        raise fault(f"a test needs at least 3 rows of numbers, and it has {count}.")
    if not stresses:
        is_record = len(strains) > 1 or (strains and table.line_word == "line")
        fault = InputError if is_record else NoTest if quantities else UnknownColumns
        raise fault(f"none of the columns {table.headings} is a known stress. Set `columns`.")
    if not strains and len(stresses) == 1 and not any("axial" in q for q in stresses):
        raise NoTest(f"none of the columns {table.headings} is a known strain. Set `columns`.")


def _strain_unit(columns: dict[str, Column], unknown: list[str], notes: list[str]) -> float:
    whole = np.isfinite([columns[quantity] for quantity in unknown]).all(axis=0)
    # Two records must pass 1, since one could be a logger's fault.
    if any(len(np.unique(x[np.abs(x) > 1])) > 1 for x in (columns[q] for q in unknown)):
        notes.append("strains pass 1, so they are per cent")
        return 0.01
    if "volumetric_strain" in unknown and "void_ratio" in columns:
        whole &= np.isfinite(columns["void_ratio"])
        e, volume = columns["void_ratio"][whole], columns["volumetric_strain"][whole]
        unit = np.ptp(e) / (1 + e[0]) / max(np.ptp(volume), 1e-30) if len(e) else 0
        for name, value in (("per cent", 0.01), ("fractions", 1.0)):
            if 0.8 < unit / value < 1.25 and np.ptp(e) > 1e-3:
                notes.append(f"by the void ratio, strains are {name}")
                return value
    raise InputError(
        f"{unknown[0]} has no unit, and could be per cent or a fraction. Set `strain_unit`."
    )


def _factors(
    readings: Readings, table: Table, places: dict[str, int], settings: FileSettings
) -> dict[str, float]:
    """A unit in the settings is only for the columns that name none."""
    factors, unknown = {}, []
    for quantity in readings.columns:
        if (kind := kind_of(quantity)) == "other" or np.isnan(readings.columns[quantity]).all():
            continue
        units = STRESS_UNITS if kind == "stress" else STRAIN_UNITS
        unit = readings.heading(quantity).unit(units)
        if table.shows_percentages(places[quantity]) and unit != "%":
            if kind == "stress":
                raise InputError(f"the stress {readings.called(quantity)} holds percentages.")
            unit = "fraction"
        default = getattr(settings, f"{kind}_unit")
        if unit and default and units[unit] != units[default]:
            readings.notes.append(
                f"{readings.called(quantity)} has its own unit, not `{kind}_unit`"
            )
        if unit := unit or default:
            factors[quantity] = units[unit]
        elif kind == "strain":
            unknown.append(quantity)
        else:
            raise InputError(
                f"the column {readings.called(quantity)} has no known unit. Set `stress_unit` to "
                f"one of: {', '.join(units)}."
            )
    if unknown:
        factors |= dict.fromkeys(unknown, _strain_unit(readings.columns, unknown, readings.notes))
    return factors


def readings_of(table: Table, settings: FileSettings) -> Readings:
    table = widened(table)
    places = _places(table, settings)
    measured = {quantity: place for quantity, place in places.items() if quantity not in LABELS}
    values, table = table.numbers(list(measured.values()))
    readings = Readings(
        columns=dict(zip(measured, values.T, strict=True)),
        headings={quantity: table.headings[place] for quantity, place in places.items()},
        lines=table.lines,
        line_word=table.line_word,
        notes=list(table.notes),
    )
    for quantity in places.keys() & LABELS:
        texts = table.texts(places[quantity])
        # A label may be written only where it changes.
        latest = np.maximum.accumulate(np.where(texts != "", np.arange(len(texts)), 0))
        readings.labels[quantity] = texts[latest]
    readings.factors = _factors(readings, table, places, settings)
    for quantity, factor in readings.factors.items():
        readings.columns[quantity] = factor * readings.columns[quantity]
    return readings


def tables_of(path: Path, settings: FileSettings) -> dict[str, Table]:
    named = {parse_heading(n).name for n in settings.columns.values() if isinstance(n, str)}

    def knows(heading: str) -> bool:
        return bool(heading) and bool(recognise(heading) or parse_heading(heading).name in named)

    return read_tables(path, knows, settings.sheets, settings.encoding)


def read_readings(path: Path, settings: FileSettings) -> Readings:
    """The whole records of a file that is known to hold one test."""
    for table in tables_of(path, settings).values():
        try:
            readings = readings_of(table, settings)
        except NoTest:
            continue
        measured = [values for values in readings.columns.values() if np.isfinite(values[1:]).any()]
        return readings.where(np.isfinite(measured).all(axis=0))
    raise InputError(f"{path} holds no test.")
