"""An xlsx workbook's sheets, at a cost that follows the cells that hold values."""

import bisect
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from trainables.data.tables.rows import Row
from trainables.errors import InputError

MAX_UNPACKED_BYTES = 50_000_000
MAX_CELLS = 20_000_000
"""Rows that hold a value, times columns that do."""


class _Parser(WorkSheetParser):
    """openpyxl's public readers make an object for every empty cell before the last styled one."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        # A formula that a program wrote has no value until a spreadsheet saves it.
        unsaved = cell["value"] is None and cell["data_type"] == "n"
        if unsaved and element.find(FORMULA_TAG) is not None:
            cell["data_type"] = "f"
        return cell


def visible_sheets(path: Path, content: bytes) -> dict[str, list[Row]]:
    """By title, each sheet without its empty rows and columns."""
    try:
        _check_size(path, zipfile.ZipFile(io.BytesIO(content)))
        with warnings.catch_warnings(action="ignore"):  # About styles that it does not know.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            return {sheet.title: _rows(path, sheet) for sheet in visible}
    except InputError:
        raise
    except Exception as error:  # Any of zipfile's, the XML parser's or openpyxl's.
        raise InputError(f"{path} is not an xlsx workbook ({error}). Save it again.") from None


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    def is_picture(part: zipfile.ZipInfo) -> bool:
        return part.filename.startswith("xl/media/") and part.file_size < 2 * part.compress_size

    size = sum(part.file_size for part in archive.infolist() if not is_picture(part))
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 1e6:,.0f} MB, and the limit is "
            f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB. Save its table as CSV."
        )


def _rows(path: Path, sheet: Any) -> list[Row]:
    book = sheet.parent
    values: dict[int, dict[int, str | None]] = {}
    with sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats)
        for cell in (cell for _, cells in parser.parse() for cell in cells):
            if cell["value"] is not None or cell["data_type"] == "f":
                text = None if cell["value"] is None else _text(ReadOnlyCell(sheet, **cell))
                values.setdefault(cell["row"], {})[cell["column"]] = text
    numbers, used = sorted(values), sorted(set().union(*values.values()))
    if len(numbers) * len(used) > MAX_CELLS:
        raise InputError(
            f"{path}, sheet {sheet.title!r} has {len(numbers):,} rows of {len(used):,} columns, "
            f"and the limit is {MAX_CELLS:,} cells. Save its table as CSV."
        )
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if text := values.get(merged.min_row, {}).get(merged.min_col):
            # One class beside several descriptions.
            first, last = (bisect.bisect(numbers, row) for row in (merged.min_row, merged.max_row))
            for number in numbers[first:last]:
                values[number][merged.min_col] = text
    return [
        Row(
            f"{path}, row {number}",
            [cells.get(column) or "" for column in used],
            frozenset(bisect.bisect_left(used, at) for at, text in cells.items() if text is None),
        )
        for number, cells in sorted(values.items())
    ]


def _text(cell: ReadOnlyCell) -> str:
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # The number 7, shown as 007.
    return unescape(str(cell.value))
