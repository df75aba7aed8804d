"""Sieve curves from users' text files and workbooks."""

import re
import unicodedata
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.headings import parse_heading
from umat_surrogate.data.tables import Table, read_tables
from umat_surrogate.permeability.ags import read_gradings
from umat_surrogate.permeability.sieve_curve import MILLIMETRES, Curves

# The openings of the numbered sieves of ASTM E11, in mm.
ASTM_SIEVES = {
    4: 4.75, 5: 4.0, 6: 3.35, 7: 2.8, 8: 2.36, 10: 2.0, 12: 1.7, 14: 1.4, 16: 1.18, 18: 1.0,
    20: 0.85, 25: 0.71, 30: 0.6, 35: 0.5, 40: 0.425, 45: 0.355, 50: 0.3, 60: 0.25, 70: 0.212,
    80: 0.18, 100: 0.15, 120: 0.125, 140: 0.106, 170: 0.09, 200: 0.075, 230: 0.063, 270: 0.053,
    325: 0.045, 400: 0.038,
}  # fmt: skip
_SIZE = r"(d|(sieve|mesh|particle|grain)?(size|diameter|dia|opening|aperture)+d?|sieve)(mm|um)?"
_SIEVE_NAME = r"(us|astm|bs)?(standard)?sieves?(no|number|name|designation|size)?"
_PASSING = r".*(passing|finer).*"
_SPECIMEN = r"(sample|specimen)(id|no|number|name|ref)?"
# The rows under the last sieve.
_NO_SIEVE = re.compile(r"(bottom |base )?(pan|tray|receiver|total|sum|fines|loss|passing)\b.*|<.*")
Column = Float[np.ndarray, " rows"]


def places_named(table: Table, pattern: str) -> list[int]:
    return [k for k, h in enumerate(table.headings) if re.fullmatch(pattern, parse_heading(h).name)]


def percentages(table: Table, place: int) -> Column:
    """A column with no unit is in per cent."""
    heading = parse_heading(table.headings[place])
    is_a_sieve = heading.units == ("mm",)  # as in "0.063 mm"
    if (unit := None if is_a_sieve else heading.unit(("%", "-", "fraction"))) is None:
        table = replace(table, headings=["%"] * len(table.headings))
    return table.column(place) * (1 if unit in (None, "%") else 100)


def _unit_of_sizes(heading: str) -> float | None:
    parsed = parse_heading(heading)
    known = [unit for unit in parsed.units if unit in MILLIMETRES]
    unit = parsed.unit(MILLIMETRES) if known else parsed.name[-2:]
    return MILLIMETRES.get(unit or "") if known or unit in ("mm", "um") else None


def _opening(cell: str, are_numbered: bool) -> float:
    """In mm, of a sieve called "No. 200", "63 µm" or '3/4"'. NaN for any other words."""
    text = unicodedata.normalize("NFKC", cell).lower().replace(",", ".").replace('"', "in")
    if found := re.fullmatch(r"(no\.? ?|# ?)?(\d+)", text):
        return ASTM_SIEVES.get(int(found[2]), np.nan) if found[1] or are_numbered else np.nan
    found = re.fullmatch(r"(?:(\d+)[ -])?(\d+/[1-9]\d*|\d*\.?\d+) ?([a-zμ]+)\.?", text)
    if not found or found[3] not in MILLIMETRES:
        return np.nan
    return float(int(found[1] or 0) + Fraction(found[2])) * MILLIMETRES[found[3]]


def _sizes(table: Table) -> tuple[Column, int]:
    """In mm, and their column. Openings with a unit come before the sieves' names."""
    places = places_named(table, f"{_SIZE}|{_SIEVE_NAME}")
    units = {place: _unit_of_sizes(table.headings[place]) for place in places}
    options = []
    for place in [place for place in places if units[place]] or places:
        are_numbered = bool(re.search(r"no\b|number|#", table.headings[place].lower()))
        named = np.array([_opening(cell, are_numbered) for cell in table.texts(place)])
        plain = table.column(place) * (units[place] or np.nan)
        options.append((np.where(np.isfinite(plain), plain, named), place))
    # Of one size in two units, the fuller column.
    options.sort(key=lambda option: -np.isfinite(option[0]).sum())
    (sizes, place), *others = options
    if np.isnan(sizes).all():
        raise InputError("its sizes have no known unit. Head them 'size (mm)' or 'size (um)'.")
    for other, other_place in others:
        if (np.abs(other - sizes) > 0.1 * sizes).any():
            raise InputError(
                f"both '{table.headings[place]}' and '{table.headings[other_place]}' could be its "
                "sizes. Keep one."
            )
    return sizes, place


def _passing_places(table: Table) -> list[int]:
    """Not a mass that passes, nor the limits of a specification."""
    places = places_named(table, _PASSING)
    other = r"mass|weight|[\[(]k?g[\])]|spec\b|specification|limit"
    return [k for k in places if not re.search(other, table.headings[k].lower())] or places


def _curves(table: Table, title: str) -> Curves:
    passing_places = _passing_places(table)
    if not places_named(table, f"{_SIZE}|{_SIEVE_NAME}") or not passing_places:
        raise InputError(
            f"it needs one column 'size (mm)' and a column 'passing (%)', but has {table.headings}."
        )
    sizes, size_place = _sizes(table)
    is_pan = sizes == 0
    for place in {0, *places_named(table, f"{_SIZE}|{_SIEVE_NAME}")}:
        is_named_so = [bool(_NO_SIEVE.fullmatch(name.lower())) for name in table.texts(place)]
        is_pan |= np.isnan(sizes) & np.array(is_named_so, dtype=bool)
    specimens = np.full(len(sizes), "", dtype=object)
    for place in places_named(table, _SPECIMEN)[:1]:
        texts = table.texts(place)
        specimens = texts[np.maximum.accumulate(np.where(texts != "", np.arange(len(texts)), 0))]
    curves = {}
    for place in passing_places:
        passing = percentages(table, place)
        has_size, has_share = np.isfinite(sizes), np.isfinite(passing)
        is_blank = np.isin(table.texts(place), ["", "-", "–"])
        for row in np.flatnonzero(
            ~is_pan & np.where(has_size, ~has_share & ~is_blank, passing > 0)
        ):
            where = place if has_size[row] else size_place
            raise InputError(
                f"on {table.line_word} {table.lines[row]}, '{table.headings[where]}' holds "
                f"{table.texts(where)[row]!r}, not a plain number."
            )
        used = ~is_pan & has_size & has_share
        column = f"{table.headings[place]} (column {place + 1})" * (len(passing_places) > 1)
        labels = list(dict.fromkeys(specimens[used])) or [""]
        for specimen in labels:
            rows = used & (specimens == specimen)
            if rows.sum() - len(np.unique(sizes[rows])) > 1:
                raise InputError(
                    "its sieves repeat, as if it held several gradings. Add a column 'sample'."
                )
            label = " ".join(filter(None, [title, specimen * (len(labels) > 1), column]))
            curves[label] = sizes[rows], passing[rows]
    return curves


def _from_tables(path: Path) -> Curves:
    known = f"{_SIZE}|{_SIEVE_NAME}|{_PASSING}"
    tables = read_tables(
        path, lambda heading: bool(re.fullmatch(known, parse_heading(heading).name))
    )
    sheets = {name: t for name, t in tables.items() if places_named(t, _PASSING)} or tables
    curves: Curves = {}
    for name, table in sheets.items():
        try:
            curves |= _curves(table, name if len(sheets) > 1 else "")
        except InputError as error:
            raise InputError(f"sheet '{name}': {error}" if len(tables) > 1 else error) from None
    return {label or path.stem: curve for label, curve in curves.items()}


def read_sieve_curves(path: Path) -> Curves:
    """Sizes in mm and the percentages passing, by specimen."""
    try:
        return read_gradings(path) if path.suffix.lower() == ".ags" else _from_tables(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
