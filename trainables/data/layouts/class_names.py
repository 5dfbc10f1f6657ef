"""`data.names` and `data.exclude`: what the classes are called, and which are left out."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from trainables.data.layouts.listing import ListedClass
from trainables.data.names import NameIndex, listed, name_key, near_miss
from trainables.data.tables.reading import NoHeaderError, load_json, read_lines, read_table
from trainables.data.tables.rows import FileRow, FileTable, columns, heading_key
from trainables.errors import InputError

_NAME = re.compile(r"(.* )?(class|label|category|species|common|display)? ?names?")
_CLASS = re.compile(r"class|label|category|species|title")


def index_of(classes: Sequence[ListedClass]) -> NameIndex:
    return NameIndex([each.name for each in classes], [each.aliases for each in classes])


def named_and_kept(
    classes: Sequence[ListedClass], names: Path | None, exclude: Sequence[str]
) -> list[ListedClass]:
    """Renames `classes`, and returns those not excluded by their folder or by their name."""
    unnamed, unmatched = _rename(classes, names) if names else ([], [])
    index = index_of(classes)
    if unknown := [name for name in exclude if index.find(name) is None]:
        raise InputError(
            f"data.exclude: there is no class {listed(unknown)}. The classes are "
            f"{listed(index.names)}."
        )
    excluded = set(map(index.find, exclude))
    if bare := [classes[number].name for number in unnamed if number not in excluded]:
        raise InputError(
            f"{names} has no name for {len(bare)} class(es): {listed(bare)}. Add one for each, or "
            f"leave such classes out with data.exclude.{near_miss(bare, unmatched)}"
        )
    kept = [each for number, each in enumerate(classes) if number not in excluded]
    first: dict[str, ListedClass] = {}
    for each in kept if names else ():
        if (other := first.setdefault(name_key(each.name), each)) is not each:
            raise InputError(
                f"{names} gives the name {each.name!r} to both {min(other.aliases)!r} and "
                f"{min(each.aliases)!r}. Tell them apart, or leave one out with data.exclude."
            )
    return kept


def _rename(classes: Sequence[ListedClass], path: Path) -> tuple[list[int], list[str]]:
    """The classes that got no name, and what the file names that is no class."""
    index = index_of(classes)
    given: dict[int, str] = {}
    unmatched = []
    for where, (written, name) in _pairs(path, index):
        name = unicodedata.normalize("NFC", " ".join(name.split()))
        if (number := index.find(written)) is None:
            unmatched.append(written)
        elif name and given.setdefault(number, name) != name:
            raise InputError(f"{where}: {written!r} is already named {given[number]!r}. Keep one.")
    for number, name in given.items():
        classes[number].aliases.add(classes[number].name)
        classes[number].name = name
    return [number for number in range(len(classes)) if number not in given], unmatched


def _pairs(path: Path, index: NameIndex) -> list[FileRow]:
    """Rows of two cells: a class as the data has it, and its name."""
    if path.suffix.lower() == ".json" and (pairs := _json_pairs(path, index)):
        return pairs
    if path.suffix.lower() == ".txt":  # As in ImageNet's "n01440764 tench, Tinca tinca".
        lines = enumerate((line.split(maxsplit=1) for line in read_lines(path)), 1)
        pairs = [
            FileRow(f"{path}, line {number}", cells) for number, cells in lines if len(cells) == 2
        ]
        if index.count(cells[0] for _, cells in pairs) == len(index.names):
            return pairs
    table = _table(path, index)
    numbers = range(len(table.header))
    folders = max(numbers, key=lambda at: index.count(table.column(at)))
    headed = columns(table.header, _NAME) + columns(table.header, _CLASS)
    headed.sort(key=lambda at: heading_key(table.header[at]) != "name")
    filled = [at for at in numbers if any(table.column(at))]
    naming = next((at for at in headed + filled if at != folders), folders)
    return [FileRow(where, [cells[folders], cells[naming]]) for where, cells in table.rows]


def _json_pairs(path: Path, index: NameIndex) -> list[FileRow]:
    """`{folder: name}`, its reverse, `{number: [folder, name]}`, or a list of names from 0."""
    document = load_json(path)
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        document = dict(enumerate(document))
    if not isinstance(document, dict):
        return []
    pairs = []
    for key, value in document.items():
        pair = value if isinstance(value, list) and len(value) == 2 else [key, value]
        if not all(isinstance(item, str | int) for item in pair):
            raise InputError(f'{path}, key {key!r}: expected {{"folder": "class name", ...}}.')
        pairs.append(FileRow(f"{path}, key {key!r}", list(map(str, pair))))
    if index.count(row.cells[1] for row in pairs) > index.count(row.cells[0] for row in pairs):
        return [FileRow(where, cells[::-1]) for where, cells in pairs]
    return pairs


def _table(path: Path, index: NameIndex) -> FileTable:
    """With a header or, where its first row names a class, without."""

    def is_data(cells: Sequence[str]) -> bool:
        return any(index.find(cell) is not None for cell in cells)

    def starts(cells: Sequence[str]) -> bool:
        headed = columns(cells, _NAME) or columns(cells, _CLASS)
        return sum(bool(cell.strip()) for cell in cells) > 1 and bool(headed or is_data(cells))

    try:
        table = read_table(path, starts, "the columns 'folder' and 'name'")
    except NoHeaderError as error:
        raise InputError(f"{error} The folders are {listed(index.names, 5)}.") from None
    if is_data(table.header):
        return FileTable([""] * len(table.header), [FileRow(str(path), table.header), *table.rows])
    return table
