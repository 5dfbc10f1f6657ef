"""Classes that a table gives: a row per image with its label, and perhaps a split and captions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from trainables.data.descriptions import plain
from trainables.data.images.scanning import Scanner
from trainables.data.layouts.image_index import ImageIndex
from trainables.data.layouts.label_files import LabelRow, read_label_rows
from trainables.data.layouts.listing import ListedClass, Listing, part_named
from trainables.data.names import listed, loose_key, printable
from trainables.data.tables.reading import TABLE_SUFFIXES, NoHeaderError
from trainables.errors import InputError

_TABLE_NAME = re.compile(r"metadata|(image[ _-]?)?labels?|_classes|annotations", re.IGNORECASE)


def find_tables(scanner: Scanner, folders: Sequence[Path]) -> list[Path]:
    """The files in these folders, and in their split or only subfolders, named as labels are."""
    inner = scanner.image_folders(folders[-1])
    places = [*folders, *(p for p in inner if len(inner) == 1 or part_named(p.name) is not None)]
    return [
        file
        for place in places
        for file in scanner.contents(place).others
        if file.suffix.lower() in TABLE_SUFFIXES
        and (_TABLE_NAME.fullmatch(file.stem) or part_named(file.stem) is not None)
    ]


def list_tables(
    scanner: Scanner, base: Path, tables: Sequence[Path], column: str | None, guess: bool
) -> Listing:
    """Of several tables, one with no labels is passed over, as Kaggle's `test.csv` must be.

    With `guess`, a table's one spare column is its labels, whatever its heading.
    """
    images = scanner.images(base)
    index = ImageIndex(base, images)
    listing = Listing([], "")
    rows: list[LabelRow] = []
    used, refusals = [], []
    for table in tables:
        try:
            rows += read_label_rows(table, index, column, guess)
            used.append(table)
        except NoHeaderError as refusal:
            refusals.append(refusal)
    if not used:
        raise refusals[0]
    listing.source = "in " + ", ".join(map(str, used))
    if blank := [row for row in rows if not row.label]:
        listing.warnings.append(
            f"Passed over {len(blank)} row(s) without exactly one label, such as {blank[0].where}."
        )
    if not (rows := [row for row in rows if row.label]):
        raise InputError(f"{used[0]} gives no image a label. Add a row for each image.")
    _check_found(rows, base)
    listing.classes = _classes(rows, index)
    labelled = {path for each in listing.classes for path in each.images}
    if rest := [path for path in images if path not in labelled]:
        listing.warnings.append(
            f"Passed over {len(rest)} image(s) with no label {listing.source}, such as {rest[0]}."
        )
    return listing


def _check_found(rows: Sequence[LabelRow], base: Path) -> None:
    if missing := [row for row in rows if not row.images]:
        raise InputError(
            f"{missing[0].where}: {len(missing):,} of the {len(rows):,} labelled images are not in "
            f"{base}: {listed((row.written for row in missing), 5)}. Remove their rows, or set "
            "data.path to a folder that holds them."
        )
    for row in rows:
        if len(row.images) > 1:
            raise InputError(
                f"{row.where}: {row.written!r} may be {row.images[0]} or {row.images[1]}. Write "
                "its whole path, or set data.path to the folder that is meant."
            )


def _classes(rows: Sequence[LabelRow], index: ImageIndex) -> list[ListedClass]:
    spellings = Counter(row.label for row in rows)
    classes: dict[str, ListedClass] = {}
    class_of = {}
    for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
        name = unicodedata.normalize("NFC", " ".join(label.replace("\0", " ").split()))
        class_of[label] = classes.setdefault(loose_key(name), ListedClass(name))
    first: dict[Path, LabelRow] = {}
    for row in rows:
        [path], home = row.images, class_of[row.label]
        earlier = first.setdefault(path, row)
        if class_of[earlier.label] is not home or earlier.part != row.part:
            what = "split" if class_of[earlier.label] is home else "class"
            raise InputError(
                f"{row.where}: {path} is given another {what} than at {earlier.where}. Keep one."
            )
        home.images[path] = index.part(path) if row.part is None else row.part
        if row.captions:
            home.captions.setdefault(path, []).extend(plain(t, row.where) for t in row.captions)
    for each in classes.values():
        if len(folders := {path.parent.name for path in each.images}) == 1:
            each.aliases |= set(map(printable, folders))
    return list(classes.values())
