"""A text file, or each sheet of a workbook, as a table under whatever title and notes it has."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import undecodable
from umat_surrogate.data.headings import is_unit, parse_heading
from umat_surrogate.data.workbooks import SPREADSHEETS, read_sheets

MAX_TEXT_BYTES, MAX_SPREADSHEET_BYTES = 2**30, 100 * 2**20
HEAD_ROWS = 300  # the header must be within these
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?( ?%)?")
_SUMMARY = re.compile(r"(total|sum|mean|average|max|min|peak)(imum|s)?\W*", re.IGNORECASE)
Rows = list[list[str]]
Recogniser = Callable[[str], bool]


class NoTable(InputError):
    """A file with no rows of numbers, such as a page of notes."""


@dataclass(frozen=True)
class Table:
    headings: list[str]  # each with its unit, if a row of units gave one
    cells: pd.DataFrame  # indexed by line number
    decimal: str = "."
    line_word: str = "line"  # a sheet has rows
    notes: tuple[str, ...] = ()

    @property
    def lines(self) -> Int[np.ndarray, " rows"]:
        return self.cells.index.to_numpy()

    def where(self, rows: Bool[np.ndarray, " rows"]) -> "Table":
        return replace(self, cells=self.cells[rows])

    def texts(self, place: int) -> Shaped[np.ndarray, " rows"]:
        """A column of words. An empty cell gives "", and a whole number has no point."""
        cells = self.cells.iloc[:, place]
        cells = cells.astype(str).where(cells.notna(), "").str.strip()
        return cells.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).to_numpy()

    def shows_percentages(self, place: int) -> bool:
        cells = self.cells.iloc[:, place]
        if pd.api.types.is_numeric_dtype(cells):
            return False
        return bool(cells.astype(str).str.contains(r"\d ?%\s*$").any())

    def column(self, place: int) -> Float[np.ndarray, " rows"]:
        """NaN where there is no number. "5%" is 5 under a heading in per cent, and else 0.05."""
        cells = self.cells.iloc[:, place]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(dtype=float)
        cells = cells.astype(str).str.strip().str.replace("−", "-")
        if self.decimal == ",":
            cells = cells.str.replace(".", "?").str.replace(",", ".")
        values = pd.to_numeric(cells.str.removesuffix("%"), errors="coerce").to_numpy(dtype=float)
        if "%" in parse_heading(self.headings[place]).units:
            return values
        return np.where(cells.str.endswith("%"), values / 100, values)

    def numbers(self, places: Sequence[int]) -> tuple[Float[np.ndarray, "rows places"], "Table"]:
        """These columns, and the table less the rows that have no number in any of them.

        An empty cell gives NaN. Any other cell that is no number is refused.
        """
        values = np.column_stack([self.column(place) for place in places])
        good = np.isfinite(values)
        used = good.any(axis=1)
        for column, place in enumerate(places):
            doubtful = self.where(used & ~good[:, column])
            for line, cell in zip(doubtful.lines, doubtful.texts(place), strict=True):
                if cell:
                    raise InputError(
                        f"on {self.line_word} {line}, '{self.headings[place]}' holds {cell!r}, "
                        "not a plain number."
                    )
        return values[used], self.where(used)


def _numeric_share(row: list[str]) -> float:
    cells = [cell for cell in row if cell]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells) if cells[1:] else 0


def _width(row: list[str]) -> int:
    """Up to its last number."""
    return max((k + 1 for k, cell in enumerate(row) if _NUMBER.fullmatch(cell)), default=0)


def _split(lines: list[str], separator: str) -> Rows:
    """A row for each line. Where a quoted cell has line breaks, the row is at its last line."""
    if separator == " ":
        return [line.split() for line in lines]
    rows: Rows = [[] for _ in lines]
    reader = csv.reader((f"{line} " for line in lines), delimiter=separator, skipinitialspace=True)
    for row in reader:
        rows[reader.line_num - 1] = [cell.strip() for cell in row]
    return rows


def _labels(row: list[str], line: str | None, data: list[str], width: int) -> list[str]:
    """The names over `width` columns, or none if they cannot be matched to the numbers."""
    row = [row[0].lstrip("#* "), *row[1:]]
    filled = [cell for cell in row if cell]
    text = (line or "").strip().lstrip("#*").strip()
    is_padded = line is not None and (row == text.split() or line.startswith(("#", "*")))
    if line is None or (len(row) == len(data) and not is_padded):
        return row
    if len(filled) > 1 and len(row) >= width != len(filled) and row != text.split():
        return row if len(filled) <= width + 1 or not is_padded else []
    # Names are often padded with spaces or underscores, whatever separates the numbers.
    options = [filled, re.split(r"\s{2,}|\t", text), re.split(r"\s+(?![\[(])", text)]
    options += [re.split(r"\s{2,}", "  ".join(filled)), re.split("_{2,}", text.strip("_"))]
    unmatched = row if 0 <= len(row) - width <= 1 else []
    return next((names for names in options if len(names) == width), unmatched)


def _header_of(texts: Rows, knows: Recogniser) -> tuple[list[str], int]:
    """Of the rows of words over some numbers: the headings, and the last row that they take up."""

    def is_units(row: list[str]) -> bool:
        return any(row) and sum(map(is_unit, row)) >= sum(map(bool, row)) / 2

    def joined(names: list[str], below: list[str], form: str) -> list[str]:
        pairs = zip(names, below + [""] * len(names), strict=False)
        return [form.format(name, cell.strip("[]()")) if cell else name for name, cell in pairs]

    options = []
    for index, names in reversed(list(enumerate(texts))):
        units = next((k for k in range(index + 1, len(texts)) if is_units(texts[k])), index)
        # A name may run over two rows, as "Effective" over "axial stress".
        whole = [
            list(map(str.strip, map(" ".join, zip(row, names, strict=False)))) for row in texts
        ]
        for option in (names, *(whole[index - 1 : index] if index else [])):
            headings = joined(option, texts[units], "{} [{}]") if units > index else option
            options.append((headings, units, is_units(names)))
    best = max(options, key=lambda option: (sum(map(knows, option[0])), not option[2]))
    return best[0], best[1]


def _find_header(
    rows: Rows, lines: list[str] | None, knows: Recogniser
) -> tuple[list[str], int] | None:
    """The headings of which most are known, and the first row under them."""
    best, most = None, -1
    above: list[int] = []
    for index, row in enumerate(rows):
        is_numbers = _numeric_share(row) >= 0.5 or (
            _width(row) > 0
            and not any(map(knows, row))
            and any(sum(map(knows, rows[k])) > 1 for k in above[-2:])
        )
        if not is_numbers:
            above += [index] if any(row) else []
        elif above or best is None:
            width, nearest = max(map(_width, rows[index : index + 5])), above[-4:]
            texts = [_labels(rows[k], lines[k] if lines else None, row, width) for k in nearest]
            names, last = _header_of(texts, knows) if texts else ([], 0)
            if (known := sum(map(knows, names))) > most:
                headings = names + [""] * (width - len(names))
                best, most = (headings, nearest[last] + 1 if known else index), known
            above = []
    return best


def _decimal_mark(cells: list[str]) -> str:
    """Commas that could all mark thousands are not taken for it, so their cells are refused."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    commas = [number for number in numbers if "," in number]
    could_be_thousands = all(re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", x) for x in commas)
    return "," if len(commas) > sum("." in x for x in numbers) and not could_be_thousands else "."


def _without_summary(table: Table) -> Table:
    """Less the rows at its foot that begin with a word such as "Total" or "Mean"."""
    lines = []
    for line, row in table.cells.tail(20).iterrows():
        first = next((str(cell).strip() for cell in row.dropna() if str(cell).strip()), "")
        lines += [line] if _SUMMARY.fullmatch(first) else []
    if not lines:
        return table
    note = left_out(np.array(lines), table.line_word, "being a summary")
    return replace(table.where(~np.isin(table.lines, lines)), notes=(*table.notes, note))


def _read_text(path: Path, knows: Recogniser, encoding: str) -> Table:
    text = path.read_text(encoding)
    if "\0" in text:
        raise InputError("it is not text, or its encoding is UTF-16. Save it as UTF-8.")
    if not text.strip():
        raise InputError("it is empty.")
    lines = [line[:100_000] for line in text[: 2**23].split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    # Spaces also part the words of a cell, as in "No. 4", so they must win clearly.
    weights = dict.fromkeys(";\t|,", 1.0) | {" ": 0.72}
    separator = max(weights, key=lambda s: weights[s] * sum(map(_numeric_share, _split(lines, s))))
    rows = _split(lines, separator)
    if not (header := _find_header(rows, lines, knows)):
        is_header = any(sum(map(knows, re.split("[;\t|,]", line))) > 1 for line in lines)
        raise (InputError if is_header else NoTable)(
            f"there is no row of two or more numbers in its first {HEAD_ROWS} lines."
        )
    headings, first = header
    decimal = _decimal_mark([cell for row in rows[first:] for cell in row])
    width = max(len(headings), *map(len, rows[first:]))
    cells = pd.read_csv(
        io.BytesIO(text.split("\n", first)[-1].encode()),
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        names=range(width),
        index_col=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    cells.index += first + 1
    table = Table(headings, cells, decimal)
    if separator != " ":
        return table
    # Spaces cannot show which cell of a short row is the empty one.
    counts = cells.notna().sum(axis=1).to_numpy()
    short = (counts > 0) & (counts < np.median(counts[counts > 0]))
    notes = (left_out(table.lines[short], "line", "too few cells"),) if short.any() else ()
    return replace(table.where(~short), notes=notes)


def _read_workbook(path: Path, knows: Recogniser, wanted: Sequence[str]) -> dict[str, Table]:
    sheets = read_sheets(path)
    names = {name.strip().lower(): name for name in sheets}
    if missing := [name for name in wanted if name.strip().lower() not in names]:
        raise InputError(f"there is no sheet '{missing[0]}'. The sheets are: {', '.join(sheets)}.")
    tables = {}
    for name in [names[name.strip().lower()] for name in wanted] or sheets:
        head = sheets[name].head(HEAD_ROWS).to_numpy()
        if header := _find_header([[str(x).strip() for x in row] for row in head], None, knows):
            cells = sheets[name].iloc[header[1] :]
            texts = [x for x in head[header[1] :].flat if isinstance(x, str)]
            has_points = any("." in x and _NUMBER.fullmatch(x) for x in texts)
            if _decimal_mark(texts) == "," and not has_points:  # numbers that are stored as text
                cells = cells.replace(r"^\s*([-+−]?\d*),(\d+)", r"\1.\2", regex=True)
            tables[name] = Table(header[0], cells.infer_objects(), line_word="row")
        elif wanted:
            raise InputError(f"the sheet '{name}' has no rows of numbers.")
    if not tables:
        raise NoTable("no sheet of it has rows of numbers.")
    return tables


def left_out(lines: Int[np.ndarray, " rows"], line_word: str, fault: str) -> str:
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"left out for {fault}: {line_word} {', '.join(map(str, lines[:5]))}{more}"


def check_file(path: Path, limit: int) -> None:
    if not path.is_file():
        raise InputError("there is no such file.")
    if path.stat().st_size > limit:
        raise InputError(f"it is over the limit of {limit // 2**20} MB.")


def read_tables(
    path: Path, knows: Recogniser, sheets: Sequence[str] = (), encoding: str | None = None
) -> dict[str, Table]:
    """By sheet, which is "" for text. Each header is the row that `knows` accepts the most of."""
    is_workbook = path.suffix.lower() in SPREADSHEETS
    check_file(path, MAX_SPREADSHEET_BYTES if is_workbook else MAX_TEXT_BYTES)
    try:
        if is_workbook:
            tables = _read_workbook(path, knows, sheets)
        else:
            tables = {"": _read_text(path, knows, encoding or "utf-8-sig")}
        return {name: _without_summary(table) for name, table in tables.items()}
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(undecodable(error)) from None
    except Exception as error:  # the parsers raise whatever a damaged file provokes
        raise InputError(f"it cannot be read as a table: {error}") from None
