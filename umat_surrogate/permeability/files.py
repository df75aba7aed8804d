"""Sieve curves, and tables of measured permeabilities, from users' files."""

import logging
import re
from io import StringIO
from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import split_unit
from umat_surrogate.data.tables import MAX_SPREADSHEET_BYTES, Table, check_file, read_table
from umat_surrogate.permeability.fitting import Sample
from umat_surrogate.permeability.formulas import kinematic_viscosity
from umat_surrogate.permeability.model import check_soil
from umat_surrogate.permeability.sieve_curve import SieveCurve

MILLIMETRES = {"mm": 1.0, "um": 1e-3, "μm": 1e-3, "micron": 1e-3, "m": 1e3, "in": 25.4}
METRES_PER_SECOND = {"m/s": 1.0, "cm/s": 1e-2, "mm/s": 1e-3, "m/d": 1 / 86400, "m/day": 1 / 86400}
_SIZE = re.compile(r"(d|(sieve|particle|grain)?(size|diameter|opening|aperture)|sieve)(mm|um)?")
_PASSING = re.compile(r".*(passing|finer).*")
_SIEVE_COLUMN = re.compile(r"(\d+[.,]?\d*) *[\[(]?mm[\])]?", re.IGNORECASE)
_CLASS_COLUMN = re.compile(r"F[\d_]+-([\d_]+)", re.IGNORECASE)  # in μm, with _ for the point
Curves = dict[str, tuple[np.ndarray, np.ndarray]]


def _places(table: Table, pattern: re.Pattern | str) -> list[int]:
    return [k for k, h in enumerate(table.headings) if re.fullmatch(pattern, split_unit(h)[0])]


def _from_table(path: Path) -> Curves:
    table = read_table(
        path, lambda h: any(p.fullmatch(split_unit(h)[0]) for p in (_SIZE, _PASSING))
    )
    sizes, passing = _places(table, _SIZE), _places(table, _PASSING)
    if len(sizes) != 1 or not passing:
        raise InputError(
            f"it needs one column 'size (mm)' and a column 'passing (%)', but has {table.headings}."
        )
    name, unit = split_unit(table.headings[sizes[0]])
    if (unit := unit or name[-2:]) not in MILLIMETRES:
        raise InputError("its sizes have no known unit. Head them 'size (mm)' or 'size (um)'.")
    curves = {}
    for place in passing:
        values = table.numbers([sizes[0], place], blanks=True)
        values = values[np.isfinite(values).all(axis=1) & (values[:, 0] != 0)]  # not the pan
        label = path.stem if len(passing) == 1 else f"{table.headings[place]} (column {place + 1})"
        curves[label] = values[:, 0] * MILLIMETRES[unit], values[:, 1]
    return curves


def _from_ags(path: Path) -> Curves:
    from python_ags4 import AGS4

    check_file(path, MAX_SPREADSHEET_BYTES)
    logging.getLogger("python_ags4").setLevel(logging.CRITICAL)
    try:
        # Only that group is parsed, since real files have faults in others.
        groups = path.read_text(encoding="utf-8-sig", errors="replace").split('"GROUP",')
        text = "".join(f'"GROUP",{lines}' for lines in groups if lines.startswith('"GRAT"'))
        group = AGS4.AGS4_to_dataframe(StringIO(text))[0]["GRAT"]
        rows = group[(group.HEADING == "DATA") & (group.GRAT_SIZE != "") & (group.GRAT_PERP != "")]
        unit = MILLIMETRES[group[group.HEADING == "UNIT"].GRAT_SIZE.item()]
        keys = [key for key in group.columns if key.startswith(("LOCA_", "SAMP_", "SPEC_"))]
        return {
            " ".join(filter(None, key)): (
                unit * part.GRAT_SIZE.to_numpy(float),
                part.GRAT_PERP.to_numpy(float),
            )
            for key, part in rows.groupby(keys, sort=False)
        }
    except Exception as error:  # the reader raises whatever a damaged file provokes
        raise InputError(f"it has no GRAT group of gradings that can be read ({error}).") from None


def read_sieve_curves(path: Path) -> Curves:
    """Sizes in mm and the percentages passing, by specimen."""
    try:
        return _from_ags(path) if path.suffix.lower() == ".ags" else _from_table(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _size_of(heading: str) -> float | None:
    if found := _CLASS_COLUMN.fullmatch(heading):
        return float(found[1].replace("_", ".")) / 1000
    return (
        float(found[1].replace(",", ".")) if (found := _SIEVE_COLUMN.fullmatch(heading)) else None
    )


def _samples(table: Table, k_unit: str | None, temperature_c: float) -> tuple[list[Sample], int]:
    sizes = {k: size for k, heading in enumerate(table.headings) if (size := _size_of(heading))}
    k_places, porosity_places = (
        _places(table, "kf?|ksat|permeability"),
        _places(table, "n|porosity"),
    )
    if len(k_places) != 1 or len(sizes) < 3:
        raise InputError(
            "it needs one column 'k (m/s)', and one for each sieve, such as '0.063 mm'."
        )
    unit = split_unit(table.headings[k_places[0]])[1] or k_unit
    if unit not in METRES_PER_SECOND:
        raise InputError(
            f"k has no known unit. Give --k-unit as one of: {', '.join(METRES_PER_SECOND)}."
        )
    factor = METRES_PER_SECOND[unit] * kinematic_viscosity(temperature_c) / kinematic_viscosity(10)
    values = table.numbers([*sizes, *k_places, *porosity_places[:1]], blanks=True)
    are_classes = _CLASS_COLUMN.fullmatch(table.headings[next(iter(sizes))])
    samples, diameters = [], np.array(list(sizes.values()))
    for shares, (k, *n) in zip(values[:, : len(sizes)], values[:, len(sizes) :], strict=True):
        passing, porosity = (
            shares.cumsum() if are_classes else shares,
            n[0] if n and n[0] > 0 else None,
        )
        try:
            curve = SieveCurve(diameters[np.isfinite(passing)], passing[np.isfinite(passing)])
            check_soil(curve, porosity)
        except InputError:
            continue
        samples += [Sample(curve, porosity, k * factor)] if k > 0 else []
    return samples, len(values) - len(samples)


def read_samples(
    path: Path, k_unit: str | None, temperature_c: float, only: str | None = None
) -> tuple[list[Sample], int]:
    """The sands of a table with a row for each sample, and how many rows are no usable sand.

    `only` is COLUMN=VALUE, to choose rows.
    """
    try:
        table = read_table(path, lambda heading: _size_of(heading) is not None)
        if only:
            column, _, value = only.partition("=")
            if column not in table.headings:
                raise InputError(f"it has no column '{column}'.")
            chosen = table.cells.iloc[:, table.headings.index(column)].astype(str) == value
            table = Table(table.headings, table.cells[chosen], table.decimal)
        return _samples(table, k_unit, temperature_c)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
