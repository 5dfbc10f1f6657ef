"""Choosing between a folder's layouts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from trainables.data.images.scanning import Scanner
from trainables.data.layouts.class_folders import list_folders, wrappers
from trainables.data.layouts.label_tables import find_tables, list_tables
from trainables.data.layouts.listing import Listing, part_named
from trainables.data.names import listed
from trainables.data.tables.reading import TABLE_SUFFIXES, NoHeaderError
from trainables.errors import InputError

_TRUSTED_FOLDERS = 6
"""So many folders are classes, whatever table lies beside them. Fewer may be shards or splits."""


def find_listing(
    scanner: Scanner,
    root: Path,
    classes_at: Literal["top", "leaves"] | None,
    labels: Path | Literal[False] | None,
    column: str | None,
) -> Listing:
    """The classes of `labels`, or of a table beside the images, or of the folders."""
    chain = wrappers(scanner, root)
    if not scanner.images(root):
        raise _no_classes(scanner, root)
    if labels:
        tables = find_tables(scanner, [labels]) if labels.is_dir() else [labels]
        if not tables:
            raise InputError(
                f"data.labels: {labels} holds no labels.csv or train.csv. Name a file."
            )
        return list_tables(scanner, chain[-1], tables, column, guess=True)
    tables = [] if labels is False else find_tables(scanner, chain)
    if column is not None:
        if not tables:
            raise InputError("data.label_column needs a table of labels. Name it as data.labels.")
        return list_tables(scanner, chain[-1], tables, column, guess=True)
    try:
        folders = list_folders(scanner, root, classes_at)
    except InputError:
        if tables:
            with suppress(NoHeaderError):
                return list_tables(scanner, chain[-1], tables, None, guess=False)
        raise
    count = len(folders.classes)
    try:
        table = list_tables(scanner, chain[-1], tables, None, count < 2) if tables else None
    except InputError as error:
        if count < (2 if isinstance(error, NoHeaderError) else _TRUSTED_FOLDERS):
            raise
        table = None
    if table and (
        table.partition() != folders.partition() or any(each.captions for each in table.classes)
    ):
        if count < _TRUSTED_FOLDERS:
            return table
        raise InputError(
            f"The class folders and the labels {table.source} differ. Name that table as "
            "data.labels to use it, or set `data.labels: false`."
        )
    if not count:
        raise _no_classes(scanner, root)
    if count < _TRUSTED_FOLDERS:
        folders.fixes += _fixes(scanner, chain)
    return folders


def _fixes(scanner: Scanner, chain: list[Path]) -> Iterator[str]:
    """For a folder with so few classes that they may be something else."""
    inner = {
        folder: len(scanner.image_folders(wrappers(scanner, folder)[-1]))
        for folder in scanner.image_folders(chain[-1])
        if part_named(folder.name) is None
    }
    if len(holders := [folder for folder, count in inner.items() if count > 1]) == 1:
        yield f"set `data.path` to {holders[0]}, which has {inner[holders[0]]} folders of images"
    if tables := _other_tables(scanner, chain):
        yield f"name a table of labels ({listed(tables, 3)}?) as `data.labels`"


def _other_tables(scanner: Scanner, folders: list[Path]) -> list[str]:
    files = (file for folder in folders for file in scanner.contents(folder).others)
    tables = (file for file in files if file.suffix.lower() in TABLE_SUFFIXES)
    return [file.name for file in tables if not file.name.lower().startswith("description")]


def _no_classes(scanner: Scanner, root: Path) -> InputError:
    fix = f"Put each class's images in a folder of its own, such as {root / 'robin' / '1.jpg'}"
    if not (images := scanner.images(root)):
        files = [
            file.name for place in scanner.walk(root) for file in scanner.contents(place).others
        ]
        held = f", only files such as {listed(files, 3)}" if files else ""
        packed = any(name.lower().endswith((".zip", ".tar", ".gz", ".tgz")) for name in files)
        return InputError(
            f"{root} has no subfolder of images{held}. {'Unpack the archive' if packed else fix}."
        )
    places = listed(dict.fromkeys(path.parent.name for path in images), 3)
    tables = _other_tables(scanner, wrappers(scanner, root))
    return InputError(
        f"{root} holds images and no class folders: its {len(images):,} images lie directly in "
        f"{places}. {fix}, or name a table of their labels as data.labels"
        + (f" ({listed(tables, 3)}?)." if tables else ".")
    )
