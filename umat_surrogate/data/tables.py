"""A text file or a spreadsheet as one table, under whatever title and notes it has."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from umat_surrogate.core.errors import InputError

SPREADSHEETS = (".xls", ".xlsx", ".xlsm", ".ods")
MAX_TEXT_BYTES, MAX_SPREADSHEET_BYTES = 2**30, 100 * 2**20
HEAD_ROWS = 300  # the header must be within these
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_UNIT = re.compile(r"[\[(].*[\])]|%|-|[kM]?Pa|kN/m.|mm", re.IGNORECASE)
Rows = list[list[str]]
Recogniser = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    headings: list[str]  # each with its unit, if a row of units gave one
    cells: pd.DataFrame  # indexed by line number
    decimal: str = "."

    def numbers(self, places: list[int], blanks: bool = False) -> Float[np.ndarray, "rows places"]:
        """These columns, less the rows that have no number in any. Blanks are NaN if allowed."""
        columns = []
        for place in places:
            cells = self.cells.iloc[:, place]
            if not pd.api.types.is_numeric_dtype(cells):
                cells = cells.astype(str).str.strip().str.replace("−", "-")
                if self.decimal == ",":
                    cells = cells.str.replace(".", "?").str.replace(",", ".")
            columns.append(pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float))
        values = np.column_stack(columns)
        good = np.isfinite(values)
        used = good.any(axis=1)
        for row, column in np.argwhere(used[:, None] & ~good):
            cell = self.cells.iloc[row, places[column]]
            if not (blanks and (pd.isna(cell) or not str(cell).strip())):
                raise InputError(
                    f"on line {self.cells.index[row]}, '{self.headings[places[column]]}' "
                    f"holds {'nothing' if pd.isna(cell) else repr(str(cell))}, not a plain number."
                )
        return values[used]


def _numeric_share(row: list[str]) -> float:
    cells = [cell for cell in row if cell]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells) if cells[1:] else 0


def _split(lines: list[str], separator: str) -> Rows:
    if separator == " ":
        return [line.split() for line in lines]
    rows = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    )
    return [[cell.strip() for cell in row] for row in rows]


def _labels(row: list[str], line: str, width: int) -> list[str]:
    """Names are often padded with spaces, whatever separates the numbers under them."""
    row = [row[0].lstrip("#* "), *row[1:]] if row else []
    text = line.strip().lstrip("#*").strip()
    filled = [cell for cell in row if cell]
    if len(filled) > 1 and len(row) >= width != len(filled) and row != text.split():
        return row
    options = [filled, re.split(r"\s{2,}|\t", text), re.split(r"\s+(?![\[(])", text)]
    options.append(re.split(r"\s{2,}", "  ".join(filled)))
    return next((names for names in options if len(names) == width), row)


def _find_header(rows: Rows, lines: list[str], knows: Recogniser) -> tuple[list[str], int, int]:
    """The headings, the first row of numbers, and how many headings are known."""
    best: tuple[list[str], int, int] | None = None
    above: list[int] = []
    for index, row in enumerate(rows):
        if _numeric_share(row) < 0.5:
            above += [index] if any(row) else []
            continue
        if best and not above:
            continue
        width = max(
            len(r) - next((k for k, c in enumerate(r[::-1]) if c), len(r))
            for r in rows[index : index + 5]
        )
        texts = [_labels(rows[k], lines[k], width) for k in above[-2:]]
        units = [cell for cell in texts[-1] if cell] if len(texts) == 2 else []
        if units and sum(bool(_UNIT.fullmatch(cell)) for cell in units) >= len(units) / 2:
            pairs = zip(texts[0], texts[1] + [""] * len(texts[0]), strict=False)
            texts.append(
                [f"{name} [{unit.strip('[]()')}]" if unit else name for name, unit in pairs]
            )
        names, above = texts[-1] if texts else [], []
        known = sum(map(knows, names))
        # A header that is spaced otherwise than its numbers cannot be matched to them.
        if len([name for name in names if name]) > width + 1 or len(names) < width:
            names, known = [], 0
        if best is None or known > best[2]:
            best = names + [""] * (width - len(names)), index, known
    if best is None:
        raise InputError(f"there is no row of two or more numbers in its first {HEAD_ROWS} lines.")
    return best


def _read_text(path: Path, knows: Recogniser) -> Table:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.rstrip("\n")[:100_000] for line in islice(file, HEAD_ROWS)]
    separator = max(";\t|, ", key=lambda s: sum(map(_numeric_share, _split(lines, s))))
    rows = _split(lines, separator)
    headings, first, _ = _find_header(rows, lines, knows)
    numbers = [cell for row in rows[first:] for cell in row if _NUMBER.fullmatch(cell)]
    decimal = "," if sum("," in x for x in numbers) > sum("." in x for x in numbers) else "."
    cells = pd.read_csv(
        path,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        skiprows=first,
        names=range(max(len(headings), *map(len, rows[first:]))),
        index_col=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        encoding="utf-8-sig",
        encoding_errors="replace",
    )
    cells.index += first + 1
    return Table(headings, cells, decimal)


def _read_spreadsheet(path: Path, sheet: str | None, knows: Recogniser) -> Table:
    sheets: dict[str, Any] = pd.read_excel(path, None, header=None, engine="calamine")
    if sheet is not None and sheet.lower() not in map(str.lower, sheets):
        raise InputError(f"there is no sheet '{sheet}'. The sheets are: {', '.join(sheets)}.")
    found = {}
    for name, cells in sheets.items():
        rows = cells.head(HEAD_ROWS).fillna("").map(lambda x: str(x).strip()).to_numpy().tolist()
        if (sheet or name).lower() == name.lower() and max(
            map(_numeric_share, rows), default=0
        ) > 0.5:
            headings, first, known = _find_header(rows, [""] * len(rows), knows)
            if known > 1 or sheet or len(sheets) == 1:
                found[name] = Table(headings, cells.set_axis(cells.index + 1)[first:])
    if len(found) != 1:
        raise InputError(f"set `sheet` to the one with the data, of: {', '.join(found or sheets)}.")
    return found.popitem()[1]


def check_file(path: Path, limit: int) -> None:
    if not path.is_file():
        raise InputError("there is no such file.")
    if path.stat().st_size > limit:
        raise InputError(f"it is over the limit of {limit // 2**20} MB.")


def read_table(path: Path, knows: Recogniser, sheet: str | None = None) -> Table:
    """The table whose header has the most headings that `knows` accepts."""
    is_spreadsheet = path.suffix.lower() in SPREADSHEETS
    check_file(path, MAX_SPREADSHEET_BYTES if is_spreadsheet else MAX_TEXT_BYTES)
    try:
        return _read_spreadsheet(path, sheet, knows) if is_spreadsheet else _read_text(path, knows)
    except (InputError, OSError):
        raise
    except Exception as error:  # the parsers raise whatever a damaged file provokes
        raise InputError(f"it cannot be read as a table: {error}") from None
