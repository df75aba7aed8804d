"""A file's columns as named quantities, in kPa and fractions but with the file's own signs."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import STRAIN_UNITS, STRESS_UNITS, kind_of, recognise, split_unit
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.tables import Table, read_table

Column = Float[np.ndarray, " records"]


@dataclass
class Readings:
    columns: dict[str, Column]
    headings: dict[str, str]
    notes: list[str] = field(default_factory=list)  # what was inferred, for the user to check


def _places(table: Table, settings: FileSettings) -> dict[str, int]:
    places: dict[str, int] = {}
    plain = [split_unit(heading)[0] for heading in table.headings]
    for quantity, where in settings.columns.items():
        if isinstance(where, int) and where <= len(plain):
            places[quantity] = where - 1
        elif isinstance(where, str) and plain.count(split_unit(where)[0]) == 1:
            places[quantity] = plain.index(split_unit(where)[0])
        else:
            raise InputError(
                f"columns.{quantity}: no one column is {where!r}, of {table.headings}."
            )
    given = dict(places)
    for place, heading in enumerate(table.headings):
        found = recognise(heading)
        if found and found not in given and place not in given.values():
            if found in places:
                other = table.headings[places[found]]
                raise InputError(
                    f"both '{other}' and '{heading}' could be `columns.{found}`. Set it."
                )
            places[found] = place
    if not any(kind_of(quantity) == "stress" or quantity == "stress_ratio" for quantity in places):
        raise InputError(f"none of the columns {table.headings} is a known stress. Set `columns`.")
    return places


def _strain_unit(columns: dict[str, Column], unknown: list[str], notes: list[str]) -> float:
    if max(np.abs(columns[quantity]).max() for quantity in unknown) > 1:
        notes.append("strains pass 1, so they are per cent")
        return 0.01
    if "volumetric_strain" in unknown and np.ptp(e := columns.get("void_ratio", [0])) > 1e-3:
        unit = np.ptp(e) / (1 + e[0]) / max(np.ptp(columns["volumetric_strain"]), 1e-30)
        for name, value in (("per cent", 0.01), ("fractions", 1.0)):
            if 0.8 < unit / value < 1.25:
                notes.append(f"by the void ratio, strains are {name}")
                return value
    raise InputError(
        f"{unknown[0]} has no unit, and could be per cent or a fraction. Set `strain_unit`."
    )


def read_readings(path: Path, settings: FileSettings) -> Readings:
    named = {split_unit(name)[0] for name in settings.columns.values() if isinstance(name, str)}
    table = read_table(
        path, lambda h: bool(recognise(h)) or split_unit(h)[0] in named, settings.sheet
    )
    places = _places(table, settings)
    values = table.numbers(list(places.values()))
    if len(values) < 3:
        raise InputError(f"it has {len(values)} rows of numbers, and a test needs at least 3.")
    columns = dict(zip(places, values.T, strict=True))
    readings = Readings(columns, {key: table.headings[place] for key, place in places.items()})

    unknown = []
    for quantity, heading in readings.headings.items():
        if (kind := kind_of(quantity)) == "other":
            continue
        units = STRESS_UNITS if kind == "stress" else STRAIN_UNITS
        own = split_unit(heading)[1]
        unit = own if own in units else getattr(settings, f"{kind}_unit")
        if unit is None and own is None and kind == "strain":
            unknown.append(quantity)
        elif unit is None or unit.lower() not in units:
            raise InputError(
                f"the column '{heading or quantity}' has no known unit. Set `{kind}_unit` to one "
                f"of: {', '.join(units)}."
            )
        else:
            columns[quantity] = columns[quantity] * units[unit.lower()]
    factor = _strain_unit(columns, unknown, readings.notes) if unknown else 1
    for quantity in unknown:
        columns[quantity] = columns[quantity] * factor
    return readings
