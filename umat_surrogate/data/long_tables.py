"""Digitised curves, which come with a row for each point: its test, quantity, strain and value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import recognise
from umat_surrogate.data.headings import parse_heading
from umat_surrogate.data.tables import Table


def widened(table: Table) -> Table:
    """With a column for each quantity. A table of any other kind is returned as it is."""
    names = [recognise(h) or parse_heading(h).name for h in table.headings]
    if not {"quantity", "value", "axial_strain"} <= set(names):
        return table
    numbers, table = table.numbers([names.index("axial_strain"), names.index("value")])
    whole = np.isfinite(numbers).all(axis=1)
    (strain, value), table = numbers[whole].T, table.where(whole)
    quantities = table.texts(names.index("quantity"))
    tests = table.texts(names.index("test")) if "test" in names else np.full(len(strain), "")
    added, parts = list(dict.fromkeys(quantities)), []
    notes = ["each test's curves are interpolated to common strains, as far as all of them reach"]
    for test, rows in pd.Series(tests).groupby(tests, sort=False).indices.items():
        curves = [rows[quantities[rows] == quantity] for quantity in added]
        if missing := [q for q, curve in zip(added, curves, strict=True) if not len(curve)]:
            notes.append(f"the test {test} is left out, since it has no {missing[0]}")
            continue
        for curve in curves:
            if len(back := curve[1:][np.diff(strain[curve]) < 0]):
                raise InputError(
                    f"on {table.line_word} {table.lines[back[0]]} the strain goes back, so the "
                    "curves cannot be matched. Give each quantity a column of its own."
                )
        low, high = max(strain[c[0]] for c in curves), min(strain[c[-1]] for c in curves)
        rows = rows[np.unique(strain[rows], return_index=True)[1]]
        rows = rows[(strain[rows] >= low) & (strain[rows] <= high)]
        part = table.cells.iloc[rows, : len(names)].copy()
        for place, curve in enumerate(curves, len(names)):
            part[place] = np.interp(strain[rows], strain[curve], value[curve])
        parts.append(part)
    if not parts:
        raise InputError(f"none of its tests has all of: {', '.join(added)}.")
    headings, cells = [*table.headings, *added], pd.concat(parts)
    return replace(table, headings=headings, cells=cells, notes=(*table.notes, *notes))
