"""Classes that are folders: perhaps inside wrappers, inside groups, or inside train/val/test."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from trainables.data.images.scanning import Scanner
from trainables.data.layouts.listing import ListedClass, Listing, part_named
from trainables.data.names import NameIndex, check_distinct, listed, name_key, printable
from trainables.data.pool import PART_OF_NAME, PARTS
from trainables.errors import InputError

_NO_CLASS = {"images", "unknown", "unlabeled", "unlabelled", *PART_OF_NAME}
"""What the one subfolder of an unlabelled test folder is called."""

_Groups = dict[tuple[str, ...], list[Path]]
"""By the folders that lead to it, each class's images."""


def wrappers(scanner: Scanner, root: Path) -> list[Path]:
    """`root`, and each folder below it that holds all the other folders of images."""
    chain = [root]
    while len(inner := scanner.image_folders(chain[-1])) == 1 and scanner.image_folders(inner[0]):
        if inner[0].resolve() in [folder.resolve() for folder in chain]:
            break
        chain += inner
    return chain


def list_folders(scanner: Scanner, root: Path, classes_at: str | None) -> Listing:
    """It may hold no class."""
    leaves = classes_at == "leaves"
    base = wrappers(scanner, root)[-1]
    listing = Listing([], f"as folders in {base}")
    if parts := _split_folders(scanner, base, listing):
        listing.source += f" under {listed(folder.name for folder in parts.values())}"
        if not leaves:
            parts = {part: wrappers(scanner, folder)[-1] for part, folder in parts.items()}
    elif all(part_named(path.name) is not None for path in scanner.image_folders(base)):
        return listing
    folders = parts or {None: base}
    find = _leaf_groups if leaves else _top_groups
    groups = {part: find(scanner, folder, listing) for part, folder in folders.items()}
    listing.classes = _joined(_classes(groups))
    if not leaves:
        _note_nesting(next(iter(groups.values())), listing, refuse=classes_at is None)
    return listing


def _split_folders(scanner: Scanner, base: Path, listing: Listing) -> dict[int | None, Path]:
    """The labelled ones of `train/`, `val/` and `test/`; nothing if the subfolders are classes."""
    subfolders = scanner.image_folders(base)
    named = [path for path in subfolders if path.name.lower() in PART_OF_NAME]
    if len(named) < len(PARTS):
        named = [path for path in subfolders if part_named(path.name) is not None]
    labelled = [
        path
        for path in named
        if {inner.name.lower() for inner in scanner.image_folders(wrappers(scanner, path)[-1])}
        - _NO_CLASS
    ]
    others = [path.name for path in subfolders if path not in named]
    if not labelled or (len(labelled) == 1 and others):  # A lone "train" among others is a class.
        return {}
    parts = {part: path for path in labelled if (part := part_named(path.name)) is not None}
    if len(parts) < len(labelled):
        raise InputError(
            f"{base} has several folders for one split: {listed(path.name for path in labelled)}. "
            "Keep one each of train, val and test."
        )
    if unlabelled := [path.name for path in named if path not in labelled]:
        listing.warnings.append(f"Passed over {listed(unlabelled)} in {base}: no class folders.")
    if others:
        listing.warnings.append(
            f"Passed over the folder(s) beside the splits in {base}: {listed(others)}."
        )
    return {part: parts[part] for part in sorted(parts)}


def _top_groups(scanner: Scanner, folder: Path, listing: Listing) -> _Groups:
    filled, contents = scanner.image_folders(folder), scanner.contents(folder)
    listing.empty += sorted(set(contents.folders) - set(filled) - scanner.study_homes)
    _note_loose(contents.images, listing)
    return {(path.name,): scanner.images(path) for path in filled}


def _leaf_groups(scanner: Scanner, folder: Path, listing: Listing) -> _Groups:
    _note_loose(scanner.contents(folder).images, listing)
    groups = {}
    for place in scanner.walk(folder)[1:]:
        if images := scanner.contents(place).images:
            *above, name = place.relative_to(folder).parts
            groups[*(group for group in above if part_named(group) is None), name] = images
    return groups


def _note_loose(images: list[Path], listing: Listing) -> None:
    if images:
        listing.warnings.append(
            f"Passed over {len(images)} image(s) outside the class folders, such as {images[0]}."
        )


def _classes(groups: Mapping[int | None, _Groups]) -> dict[int | None, list[ListedClass]]:
    """A class is named by its folder or, where a split has that name twice, by its whole path."""
    uses: Counter[str] = Counter()
    for found in groups.values():  # Splits may file one class under different groups.
        uses |= Counter(name_key(path[-1]) for path in found)
    classes: dict[int | None, list[ListedClass]] = {}
    for part, found in groups.items():
        classes[part] = []
        for path, images in found.items():
            whole = unicodedata.normalize("NFC", printable("/".join(path)))
            name = whole.rpartition("/")[2] if uses[name_key(path[-1])] == 1 else whole
            classes[part].append(ListedClass(name, dict.fromkeys(images, part), {whole}))
        check_distinct(each.name for each in classes[part])
    return classes


def _joined(classes: Mapping[int | None, list[ListedClass]]) -> list[ListedClass]:
    """A class that several split folders hold is one class."""
    joined, *later = classes.values()
    for found in later:
        index = NameIndex([each.name for each in joined])
        # Only a class that this part lacks can be meant by another spelling.
        spelt = {name_key(each.name) for each in found}
        for each in found:
            number = index.find(each.name)
            if number is None or name_key(joined[number].name) in spelt - {name_key(each.name)}:
                joined.append(each)
            else:
                joined[number].images |= each.images
                joined[number].aliases |= each.aliases
    return joined


def _note_nesting(found: _Groups, listing: Listing, refuse: bool) -> None:
    """A class's images in several folders may be the real classes."""
    inner = {name: sorted({path.parent for path in images}) for (name,), images in found.items()}
    if not (merged := [name for name, folders in inner.items() if len(folders) > 1]):
        return
    count = sum(map(len, inner.values()))
    fix = f"`data.classes_at: leaves` to make each of the {count} folders of images a class"
    listing.fixes.append(f"set {fix}")
    if refuse:
        raise InputError(
            f"The classes may be the folders or their subfolders: {merged[0]!r} holds "
            f"{listed((folder.name for folder in inner[merged[0]]), 3)}. Set {fix}, or "
            "`data.classes_at: top` to merge them."
        )
