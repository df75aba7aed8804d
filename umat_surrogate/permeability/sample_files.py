"""A user's table of measured permeabilities, with a row for each sample."""

import re
from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.headings import parse_heading
from umat_surrogate.data.tables import Table, read_tables
from umat_surrogate.permeability.files import percentages, places_named
from umat_surrogate.permeability.fitting import Sample
from umat_surrogate.permeability.formulas import kinematic_viscosity
from umat_surrogate.permeability.model import check_d10, check_soil
from umat_surrogate.permeability.sieve_curve import SieveCurve

METRES_PER_SECOND = {"m/s": 1.0, "cm/s": 1e-2, "mm/s": 1e-3, "m/d": 1 / 86400, "m/day": 1 / 86400}
_SIEVE_COLUMN = re.compile(r"(\d+[.,]?\d*) *[\[(]?mm[\])]?( *[\[(]%[\])])?", re.IGNORECASE)
_CLASS_COLUMN = re.compile(r"F[\d_]+-([\d_]+)", re.IGNORECASE)  # in μm, with _ for the point


def _size_of(heading: str) -> float | None:
    if found := _CLASS_COLUMN.fullmatch(heading):
        return float(found[1].replace("_", ".")) / 1000
    return (
        float(found[1].replace(",", ".")) if (found := _SIEVE_COLUMN.fullmatch(heading)) else None
    )


def _samples(table: Table, k_unit: str | None, temperature_c: float) -> tuple[list[Sample], int]:
    sizes = {k: size for k, heading in enumerate(table.headings) if (size := _size_of(heading))}
    k_places, porosity_places = (
        places_named(table, "kf?|ksat|permeability"),
        places_named(table, "n|porosity"),
    )
    if len(k_places) != 1 or len(sizes) < 3:
        raise InputError(
            "it needs one column 'k (m/s)', and one for each sieve, such as '0.063 mm'."
        )
    own = parse_heading(table.headings[k_places[0]]).unit(METRES_PER_SECOND)
    if own and k_unit and METRES_PER_SECOND[own] != METRES_PER_SECOND.get(k_unit):
        raise InputError(f"--k-unit {k_unit} and '{table.headings[k_places[0]]}' disagree.")
    unit = own or k_unit
    if unit not in METRES_PER_SECOND:
        raise InputError(
            f"k has no known unit. Give --k-unit as one of: {', '.join(METRES_PER_SECOND)}."
        )
    factor = METRES_PER_SECOND[unit] * kinematic_viscosity(temperature_c) / kinematic_viscosity(10)
    values, table = table.numbers([*sizes, *k_places, *porosity_places[:1]])
    values[:, : len(sizes)] = np.column_stack([percentages(table, place) for place in sizes])
    if porosity_places and "%" in parse_heading(table.headings[porosity_places[0]]).units:
        values[:, -1] /= 100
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
            check_d10(curve)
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
    samples: list[Sample] = []
    skipped = 0
    try:
        tables = list(read_tables(path, lambda heading: _size_of(heading) is not None).values())
        for table in [t for t in tables if any(map(_size_of, t.headings))] or tables:
            if only:
                column, _, value = only.partition("=")
                if column not in table.headings:
                    raise InputError(f"it has no column '{column}'.")
                table = table.where(table.texts(table.headings.index(column)) == value)
            found, others = _samples(table, k_unit, temperature_c)
            samples, skipped = samples + found, skipped + others
        return samples, skipped
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
