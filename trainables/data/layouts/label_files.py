"""One table of labels, or one of CoOp's split files: which column says what."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from trainables.data.description_files import caption_columns
from trainables.data.layouts.image_index import ImageIndex
from trainables.data.layouts.listing import part_in, part_named
from trainables.data.names import listed
from trainables.data.tables.reading import NoHeaderError, load_json, read_table
from trainables.data.tables.rows import FileRow, FileTable, columns, heading_key
from trainables.errors import InputError

_FILE = re.compile(
    r"(file|image|img|photo|picture)s?( ?(file)? ?(name|path|id)?)|fname|path|id( ?code)?|name"
)
_LABELS = ("label", "class", "category", "breed", "species", "target", "diagnosis")
_LABEL = re.compile(rf"({'|'.join(_LABELS)})(e?s)? ?(name|id|index|idx)?")
_SPLIT = re.compile(r"split|(sub|data ?)?sets?|partition")
_NEEDS = "a column of files, such as 'file_name', and one of classes, such as 'label'"


class LabelRow(NamedTuple):
    where: str
    written: str
    images: list[Path]
    """The files that `written` may mean."""
    label: str
    part: int | None
    captions: list[str]


def read_label_rows(
    path: Path, index: ImageIndex, column: str | None, guess: bool
) -> list[LabelRow]:
    table = _table(path)
    whole_part = part_in([path.stem, path.parent.name])
    one_hot = path.stem.lower() == "_classes"
    split = None if one_hot else next(iter(columns(table.header, _SPLIT)), None)
    texts = [] if one_hot else caption_columns(table.header)
    parts = [whole_part] * len(table.rows) if split is None else _parts(table, split)

    def found(at: int) -> int:
        return sum(bool(index.find(name, path, whole_part)) for name in table.column(at)[:200])

    files = max(columns(table.header, _FILE), key=found)
    spare = [
        at
        for at, heading in enumerate(table.header)
        if heading.strip() and at not in (files, split, *texts)
    ]
    if column is not None:
        labels = table.column(_named_column(path, table, column))
    elif not one_hot and (known := [at for at in columns(table.header, _LABEL) if at in spare]):
        labels = table.column(_best_column(path, table, known))
    elif len(spare) > 1 and _is_one_hot(table, spare):
        labels = [_marked(table.header, row, spare) for row in table.rows]
    elif guess and len(spare) == 1:
        labels = table.column(spare[0])
    else:
        raise NoHeaderError(
            f"{path} has the columns {listed(filter(str.strip, table.header), 10)}, and none is "
            "known to hold classes. Name the one that does as data.label_column."
        )
    _check_widths(table)
    return [
        LabelRow(
            row.where,
            name,
            index.find(name, path, part),
            label,
            part,
            [row.cells[at] for at in texts if row.cells[at].strip()],
        )
        for row, name, label, part in zip(
            table.rows, table.column(files), labels, parts, strict=True
        )
    ]


def _table(path: Path) -> FileTable:
    if path.suffix.lower() == ".json" and isinstance(document := load_json(path), dict):
        if document and all(isinstance(label, str | int) for label in document.values()):
            rows = [
                FileRow(f"{path}, key {name!r}", [name, str(v)]) for name, v in document.items()
            ]
            return FileTable(["file", "label"], rows)
        return _coop_table(path, document)

    def is_header(cells: Sequence[str]) -> bool:
        return bool(columns(cells, _FILE)) and sum(bool(cell.strip()) for cell in cells) > 1

    return read_table(path, is_header, _NEEDS)


def _coop_table(path: Path, document: dict[str, Any]) -> FileTable:
    """`{"train": [[file, number, name], ...], "val": ..., "test": ...}`."""
    parts = {key: items for key, items in document.items() if part_named(key) is not None}
    if not parts or not all(isinstance(items, list) for items in parts.values()):
        raise NoHeaderError(
            f'{path} holds no labels. Write {{"file": "class", ...}}, or as CoOp does, '
            '{"train": [["file", 0, "class"], ...], "test": ...}.'
        )
    rows = []
    numbers: dict[str, str] = {}
    for part, items in parts.items():
        for place, item in enumerate(items, 1):
            where = f"{path}, item {place} of {part!r}"
            if not isinstance(item, list) or len(item) != 3:
                raise InputError(f'{where}: expected ["file", number, "class name"].')
            file, number, name = map(str, item)
            # ImageNet has two classes called crane.
            same = numbers.setdefault(name, number) == number
            rows.append(FileRow(where, [file, name if same else f"{name} ({number})", part]))
    return FileTable(["file", "label", "split"], rows)


def _parts(table: FileTable, split: int) -> list[int | None]:
    names = table.column(split)
    parts = {name: part_named(name) for name in dict.fromkeys(names)}
    if odd := [name for name, part in parts.items() if name and part is None]:
        raise InputError(
            f"{table.rows[names.index(odd[0])].where}: the column {table.header[split]!r} holds "
            f"{listed(odd, 3)}, not train, val or test. Correct it."
        )
    return [parts[name] for name in names]


def _named_column(path: Path, table: FileTable, column: str) -> int:
    headings = list(map(heading_key, table.header))
    if heading_key(column) not in headings:
        raise NoHeaderError(
            f"{path} has no column {column!r} (data.label_column). It has {listed(table.header)}."
        )
    return headings.index(heading_key(column))


def _best_column(path: Path, table: FileTable, known: list[int]) -> int:
    """The most usual heading; but names rather than numbers, where both say the same."""

    def rank(at: int) -> tuple[bool, int]:
        heading = heading_key(table.header[at])
        return not any(table.column(at)), [heading.startswith(h) for h in _LABELS].index(True)

    first = table.column(min(known, key=rank))

    def agrees(at: int) -> bool:
        cells = table.column(at)
        return len(set(zip(first, cells, strict=True))) == len(set(first)) == len(set(cells))

    alike = sorted(filter(agrees, known), key=rank)
    best = min(alike, key=lambda at: all(cell.isdecimal() for cell in table.column(at) if cell))
    if rivals := [table.header[at] for at in known if at not in alike]:
        raise InputError(
            f"{path}: the classes may be the column {table.header[best]!r} or {listed(rivals)}. "
            "Name one as data.label_column."
        )
    return best


def _is_one_hot(table: FileTable, spare: Sequence[int]) -> bool:
    marks = {row.cells[at].strip().removesuffix(".0") for row in table.rows for at in spare}
    return marks <= {"0", "1", ""}


def _marked(header: Sequence[str], row: FileRow, spare: Sequence[int]) -> str:
    marked = [header[at].strip() for at in spare if row.cells[at].strip().startswith("1")]
    return marked[0] if len(marked) == 1 and marked != ["Unlabeled"] else ""  # Roboflow's word.


def _check_widths(table: FileTable) -> None:
    width = max(at for at, heading in enumerate(table.header) if heading.strip()) + 1
    for where, cells in table.rows:
        for cell in filter(str.strip, cells[width:]):
            raise InputError(
                f"{where}: {cell[:60]!r} is in a column with no heading. If it is part of the "
                "cell before it, put that whole cell in double quotes."
            )
