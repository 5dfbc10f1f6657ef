"""Finding the table in a file: its separator or its sheet, and its header."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trainables.data.tables.rows import HeaderTest, Row, Table, table_under_header
from trainables.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")


class NoHeaderError(InputError):
    """The file does not hold the table that was looked for."""


def read_table(path: Path, is_header: HeaderTest, needs: str) -> Table:
    """`needs` says what header the file needs, should it have none."""
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            table = _delimited(path, is_header)
        case ".xlsx":
            table = _workbook(path, is_header)
        case ".json" | ".jsonl":
            table = table_under_header(record_rows(path, read_json(path)), is_header)
        case _:
            raise InputError(
                f"{path} cannot be read. Save it as one of {', '.join(TABLE_SUFFIXES)}."
            )
    if table is None:
        raise NoHeaderError(f"{path}: no header found. It needs a header row with {needs}.")
    return table


def check_calculated(table: Table, used: Iterable[int]) -> None:
    wanted = set(used)
    for row in table.rows:
        if row.uncalculated & wanted:
            raise InputError(
                f"{row.where}: the formula has no saved value. Open the workbook in a spreadsheet "
                "and save it again."
            )


def read_lines(path: Path) -> list[str]:
    return io.StringIO(_text(path), newline=None).readlines()


def read_json(path: Path) -> Any:
    """A JSON document, or the list of a `.jsonl` file's lines."""

    def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = {}
        for key, value in pairs:
            if key in mapping:
                raise InputError(f"{path}: the key {key!r} is repeated. Give it once, with a list.")
            mapping[key] = value
        return mapping

    def parse(text: str, where: object) -> Any:
        try:
            return json.loads(text, object_pairs_hook=unrepeated)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where} is not valid JSON: {error}.") from None

    if path.suffix.lower() != ".jsonl":
        return parse(_text(path), path)
    lines = enumerate(read_lines(path), 1)
    return [parse(line, f"{path}, line {number}") for number, line in lines if line.strip()]


def record_rows(path: Path, records: Any) -> list[Row]:
    """A list of JSON objects as a header and rows. A list of one value is that value."""

    def cell(value: Any) -> str:
        if isinstance(value, list) and len(value) == 1:
            [value] = value
        return "" if value is None else str(value)

    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        return []
    header = list({key: None for record in records for key in record})
    return [Row(str(path), header)] + [
        Row(f"{path}, item {number}", [cell(record.get(key)) for key in header])
        for number, record in enumerate(records, 1)
    ]


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _text(path: Path) -> str:
    content = _bytes(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            "(in Excel, 'CSV UTF-8') or as xlsx."
        ) from None


def _delimited(path: Path, is_header: HeaderTest) -> Table | None:
    """The table under the separator that gives it a header."""
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            if is_header(line.replace('"', "").split(separator)):
                return table_under_header(_separated(path, lines, start, separator), is_header)
    return None


def _separated(path: Path, lines: list[str], start: int, separator: str) -> list[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    where = f"{path}, line {start + 1}"
    try:
        for cells in reader:
            rows.append(Row(where, cells))
            where = f"{path}, line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f"{where}: a quotation mark is out of place, or a cell is far too long ({error}). "
            'Put the whole cell in double quotes, and write one inside it twice ("").'
        ) from None
    return rows


def _workbook(path: Path, is_header: HeaderTest) -> Table | None:
    from trainables.data.tables.workbooks import visible_sheets  # openpyxl is slow to import.

    sheets = visible_sheets(path, _bytes(path)).items()
    tables = {
        title: found for title, rows in sheets if (found := table_under_header(rows, is_header))
    }
    if len(tables) > 1:
        raise InputError(f"{path} has such a table on the sheets {list(tables)}. Keep them on one.")
    return next(iter(tables.values()), None)
