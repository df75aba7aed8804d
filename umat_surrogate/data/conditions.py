"""A list of tests, which gives the conditions of the files or sheets beside it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import recognise
from umat_surrogate.data.headings import parse_heading
from umat_surrogate.data.tables import Table


@dataclass(frozen=True)
class Listed:
    void_ratio: float
    source: str  # for messages


def _key(name: str) -> str:
    return re.sub(r"\.(csv|tsv|txt|data?|xls[xm]?|ods)$", "", name.strip().lower())


def listed_in(table: Table, names: Collection[str], source: str) -> dict[str, Listed] | None:
    """The void ratios of those of `names` that have a row. None if the table is no such list."""
    keys = {_key(name): name for name in names}
    for place, heading in enumerate(table.headings):
        if re.fullmatch(
            "(test|file|sheet|specimen|sample)?(id|no|name)?", parse_heading(heading).name
        ):
            labels = [_key(label) for label in table.texts(place)]
            matched = [label for label in labels if label in keys]
            # Row numbers would match files that are called 1, 2 and 3.
            is_named = recognise(heading) == "test" or not all(map(str.isdigit, matched))
            if matched and is_named and len(set(matched)) == len(matched):
                break
    else:
        return None
    places = [k for k, h in enumerate(table.headings) if "void_ratio" in (recognise(h) or "")]
    # Shearing starts from the void ratio after consolidation.
    final = [k for k in places if re.search("^ec$|consol", parse_heading(table.headings[k]).name)]
    if len(places := final or places) > 1:
        raise InputError(f"{source} has several columns of void ratios. Head one 'e consolidated'.")
    if not places:
        return {}
    values, table = table.numbers(places)
    return {
        keys[_key(label)]: Listed(value, f"'{table.headings[places[0]]}' in {source}")
        for label, value in zip(table.texts(place), values[:, 0].tolist(), strict=True)
        if _key(label) in keys and np.isfinite(value)
    }
