"""A CSV, TSV, xlsx or JSON file as pairs of a class name and a description."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

from trainables.errors import InputError

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")

_CLASS = re.compile(r"(class|label|category|folder|species|common)( ?name)?|name|classes")
_DESCRIPTION = re.compile(r"(description|caption|text)s? ?\d*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|ERROR!)")
_HEADER_FIX = "It needs a header row with the columns 'class' and 'description'."

_Rows = list[tuple[str, list[str]]]
"""Each row's place, for messages, and its cells."""


class Entry(NamedTuple):
    where: str
    name: str
    description: str


def name_key(name: str) -> str:
    """The same for names that differ in letter case, Unicode form, or spaces for underscores."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    visible = "".join(c for c in folded if unicodedata.category(c) != "Cf")
    return " ".join(visible.replace("_", " ").replace("’", "'").split())


def read_entries(path: Path, class_keys: Set[str]) -> list[Entry]:
    """The file's descriptions, in order, without the blank ones.

    Where several columns could name the class, the one that holds most of `class_keys` does.
    """
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The descriptions {path} cannot be read: {error.strerror}.") from None
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            entries = _table_entries(_text_rows(path, _decode(path, content)), class_keys)
        case ".xlsx":
            entries = _table_entries(_sheet_rows(path, content), class_keys)
        case ".json":
            entries = _json_entries(path, _decode(path, content), class_keys)
        case _:
            raise InputError(f"{path} cannot be read. Save it as one of {', '.join(SUFFIXES)}.")
    filled = [entry for entry in entries if entry.description.strip()]
    for where, name, description in filled:
        if not name.strip():
            raise InputError(f"{where}: a description has no class. Name the class in every row.")
        if _SPREADSHEET_ERROR.fullmatch(description.strip()):
            raise InputError(f"{where}: the description is the spreadsheet error {description}.")
    return filled


def _decode(path: Path, content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            "(in Excel, 'CSV UTF-8') or as xlsx."
        ) from None


def _columns(header: Sequence[str]) -> tuple[list[int], list[int]]:
    """The columns that may name the class, and those that hold descriptions."""
    labels = [name_key(cell).strip("#*: ") for cell in header]
    names = [i for i, label in enumerate(labels) if _CLASS.fullmatch(label)]
    texts = [i for i, label in enumerate(labels) if _DESCRIPTION.fullmatch(label)]
    return (
        sorted(names, key=lambda i: labels[i] != "class"),
        [i for i in texts if labels[i].startswith("description")] or texts,
    )


def _from_header(rows: _Rows) -> _Rows:
    """The header and the rows below it, or nothing if there is no header."""
    return next((rows[at:] for at, (_, cells) in enumerate(rows) if all(_columns(cells))), [])


def _table_entries(rows: _Rows, class_keys: Set[str]) -> Iterator[Entry]:
    (_, header), *body = rows
    names, texts = _columns(header)
    body = [(where, cells + [""] * (len(header) - len(cells))) for where, cells in body]
    column = max(names, key=lambda i: len({name_key(cells[i]) for _, cells in body} & class_keys))
    for where, cells in body:
        if cells[: len(header)] == header:
            continue
        for at in range(texts[0] + 1, len(cells)):
            if cells[at].strip() and (at >= len(header) or not header[at].strip()):
                raise InputError(
                    f"{where}: {cells[at][:60]!r} is in a column with no heading. If it is part "
                    "of the description, put the whole description in double quotes; if not, "
                    "give its column a heading."
                )
        yield from (Entry(where, cells[column], cells[at]) for at in texts)


def _text_rows(path: Path, text: str) -> _Rows:
    """The table under the separator that gives it a header."""
    lines = io.StringIO(text, newline=None).readlines()
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            if all(_columns(line.replace('"', "").split(separator))):
                return _separated_rows(path, lines, start, separator)
    raise InputError(f"{path}: no header found. {_HEADER_FIX}")


def _separated_rows(path: Path, lines: list[str], start: int, separator: str) -> _Rows:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows: _Rows = []
    where = f"{path}, line {start + 1}"
    try:
        for cells in reader:
            rows.append((where, cells))
            where = f"{path}, line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f"{where}: a quotation mark is out of place, or a cell is far too long ({error}). "
            'Put the whole description in double quotes, and write one inside it twice ("").'
        ) from None
    if not (table := _from_header(rows)):
        raise InputError(f"{path}: no header found. {_HEADER_FIX}")
    return table


def _sheet_rows(path: Path, content: bytes) -> _Rows:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles that it does not know.
            values = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
            formulas = openpyxl.load_workbook(io.BytesIO(content))
    except Exception as error:  # Any of zipfile's, the XML parser's or openpyxl's own.
        raise InputError(f"{path} is not an xlsx workbook ({error}). Save it again.") from None
    tables = {}
    for sheet in (sheet for sheet in values.worksheets if sheet.sheet_state == "visible"):
        cells = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:  # One class beside several descriptions.
            for row in cells[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = cells[merged.min_row - 1][merged.min_col - 1]
        rows = [(f"{path}, row {number}", row) for number, row in enumerate(cells, 1)]
        if table := _from_header(rows):
            _check_calculated(table, sheet, formulas[sheet.title])
            tables[sheet.title] = table
    if not tables:
        raise InputError(f"{path}: no header found on any sheet. {_HEADER_FIX}")
    if len(tables) > 1:
        raise InputError(f"{path} has descriptions on the sheets {list(tables)}. Keep them on one.")
    return tables.popitem()[1]


def _cell_text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # The number 7, shown as 007.
    return "" if cell.value is None else unescape(str(cell.value))


def _check_calculated(table: _Rows, values: Any, formulas: Any) -> None:
    """A formula that a program wrote has no value until a spreadsheet saves it."""
    _, texts = _columns(table[0][1])
    for row, (where, _) in enumerate(table, values.max_row - len(table) + 1):
        for column in texts:
            result = values.cell(row, column + 1)
            is_formula = formulas.cell(row, column + 1).data_type == "f"
            if is_formula and result.value is None and result.data_type == "n":
                raise InputError(
                    f"{where}: the formula has no saved value. Open the workbook in a spreadsheet "
                    "and save it again."
                )


def _json_entries(path: Path, text: str, class_keys: Set[str]) -> Iterator[Entry]:
    def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = {}
        for key, value in pairs:
            if key in mapping:
                raise InputError(f"{path}: the key {key!r} is repeated. Give it once, with a list.")
            mapping[key] = value
        return mapping

    try:
        document = json.loads(text, object_pairs_hook=unrepeated)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if isinstance(document, dict) and len(document) == 1:
        [(key, inner)] = document.items()
        if name_key(key) not in class_keys and isinstance(inner, dict | list):
            document = inner  # As in {"classes": [...]}.
    if isinstance(document, dict):
        for name, value in document.items():
            yield from _json_texts(f"{path}, key {name!r}", name, value)
    elif isinstance(document, list):
        for number, record in enumerate(document, 1):
            where = f"{path}, item {number}"
            names, _ = _columns(list(record) if isinstance(record, dict) else [])
            if not names:
                raise InputError(f"{where}: expected an object with 'class' and 'description'.")
            values = list(record.values())
            given = ["" if values[i] is None else str(values[i]) for i in names]
            yield from _json_texts(
                where, max(given, key=lambda n: name_key(n) in class_keys), record
            )
    else:
        raise InputError(f'{path}: expected {{"class name": "description", ...}}.')


def _json_texts(where: str, name: str, value: object) -> Iterator[Entry]:
    values = [value]
    if isinstance(value, dict):
        values = [list(value.values())[i] for i in _columns(list(value))[1]]
        if not values:
            raise InputError(f"{where}: there is no key 'description'.")
    for own in values:
        for text in own if isinstance(own, list) else [own]:
            if isinstance(text, str):
                yield Entry(where, name, text)
            elif text is not None:
                raise InputError(f"{where}: a description must be text, or a list of texts.")
