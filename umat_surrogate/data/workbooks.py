"""A workbook's sheets, with each cell as the user sees it.

A cell that shows 5 % holds 0.05. Calamine, which reads the values, does not report formats, so
each kind of file has its own way to find such cells.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from umat_surrogate.core.errors import InputError

SPREADSHEETS = (".xls", ".xlsx", ".xlsm", ".ods")
MAX_UNPACKED_BYTES = 2 * 2**30
# The sheet; the rows and the columns, from 0; and what the value is multiplied by when shown.
PercentCells = Iterator[tuple[str, range, range, int]]


@cache
def _factor(number_format: str) -> int | None:
    """A per cent sign in quotes, or after a backslash, is shown but does not scale the value."""
    if "%" not in number_format:
        return None
    return 100 if "%" in re.sub(r'".*?"|[\\_*].', "", number_format) else 1


def _in_xlsx(path: Path) -> PercentCells:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
            for cell in (cell for row in sheet.iter_rows() for cell in row):
                if cell.value is not None and (factor := _factor(cell.number_format)):
                    rows, columns = (range(k - 1, k) for k in (cell.row, cell.column))
                    yield sheet.title, rows, columns, factor


def _in_xls(path: Path) -> PercentCells:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    factors = [
        _factor(book.format_map[style.format_key].format_str or "") for style in book.xf_list
    ]
    for sheet in book.sheets():
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if factor := factors[cell.xf_index]:
                    yield sheet.name, range(row, row + 1), range(column, column + 1), factor


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def _in_ods(archive: zipfile.ZipFile) -> PercentCells:
    """LibreOffice gives such a cell the type "percentage". Others give it only a style."""
    percent_styles: set[str | None] = set()
    name, row, column_styles = "", 0, list[str | None]()
    for part in [part for part in ("styles.xml", "content.xml") if part in archive.namelist()]:
        for event, element in ElementTree.iterparse(archive.open(part), ("start", "end")):
            tag, own = element.tag.rpartition("}")[2], _attributes(element)
            if event == "start":
                if tag == "table":
                    name, row, column_styles = own["name"], 0, []
            elif tag == "percentage-style" or own.get("data-style-name") in percent_styles:
                percent_styles.add(own["name"])
            elif tag == "table-column":
                count = min(int(own.get("number-columns-repeated", 1)), 2**14)
                column_styles += [own.get("default-cell-style-name")] * count
            elif tag == "table-row":
                rows, column = range(row, row + int(own.get("number-rows-repeated", 1))), 0
                for cell in map(_attributes, element):
                    columns = range(column, column + int(cell.get("number-columns-repeated", 1)))
                    style = cell.get("style-name", *column_styles[column : column + 1])
                    kind, column = cell.get("value-type"), columns.stop
                    if kind == "percentage" or (kind and style in percent_styles):
                        yield name, rows, columns, 100
                row = rows.stop
                element.clear()


def _percent_cells(path: Path) -> PercentCells:
    if path.suffix.lower() == ".xls":
        yield from _in_xls(path)
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES // 2**30} GB.")
        styles = b"".join(archive.read(n) for n in archive.namelist() if n.endswith("styles.xml"))
        if path.suffix.lower() == ".ods":
            yield from _in_ods(archive)
        # openpyxl is slow, so it runs only if a style has a percentage. 9 and 10 are built in.
        elif re.search(rb"%|numFmtId=.(9|10)\D", styles):
            yield from _in_xlsx(path)


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Each is indexed by its row numbers. A percentage becomes text, such as "5.0%"."""
    percentages = defaultdict(list)
    for name, rows, columns, factor in _percent_cells(path):
        percentages[name].append((rows, columns, factor))
    sheets = pd.read_excel(
        path, None, header=None, engine="calamine", dtype=object, keep_default_na=False
    )
    for name, sheet in sheets.items():
        cells = sheet.to_numpy(copy=True)
        for rows, columns, factor in percentages[name]:
            for row in rows[: max(len(cells) - rows.start, 0)]:
                for column in columns[: max(cells.shape[1] - columns.start, 0)]:
                    if isinstance(value := cells[row, column], int | float):
                        cells[row, column] = f"{factor * value:.15g}%"
                    elif factor > 1 and re.fullmatch(r"[-+−\d.,eE]*\d", str(value).strip()):
                        # It could be either the fraction or the percentage, so it is no number.
                        cells[row, column] = f"{value} (text, formatted as a percentage)"
        sheets[name] = pd.DataFrame(cells, range(1, len(cells) + 1)).infer_objects()
    return sheets
