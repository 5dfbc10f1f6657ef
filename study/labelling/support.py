"""The classes to label with, from a folder in any layout that a study reads, or from text alone."""

import logging
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainables.data.description_files import read_description_rows
from trainables.data.descriptions import find_descriptions
from trainables.data.folder import FolderClasses, Options, find_classes
from trainables.data.images.scanning import Scanner
from trainables.data.layouts.listing import ListedClass
from trainables.data.names import NameIndex, check_distinct, name_key, printable
from trainables.errors import InputError
from trainables.protocols.sampler import shuffled

log = logging.getLogger(__name__)

MOST_EXAMPLES = 5000
"""With no study. A fit takes time in the cube of their number, and there are eleven."""


def find_support(options: Options) -> FolderClasses:
    """A class may have no images. Of a published split, only the training images are examples."""
    if (folder := options.path) is None:
        return _by_text([], options.descriptions)
    fix = f"Put each class's images in a folder of its own, such as {folder / 'robin' / '1.jpg'}."
    if not folder.is_dir():
        raise InputError(f"The support {folder} is not a folder. {fix}")
    scanner = Scanner()
    if not any(scanner.contents(place).images for place in scanner.walk(folder)):
        with scanner:
            names = [printable(path.name) for path in scanner.contents(folder).folders]
        return _by_text(names, options.descriptions or find_descriptions(folder))
    found = find_classes(folder, options, keep_empty=True)
    kept = [replace(each, images=each.training_images()) for each in found.kept]
    if spare := _count(found.kept) - _count(kept):
        log.warning("%s has a split, so its %d val and test images are no examples.", folder, spare)
    return replace(found, kept=kept)


def mean_shots(classes: FolderClasses) -> float:
    return _count(classes.kept) / len(classes.kept)


def without_images(classes: FolderClasses) -> FolderClasses:
    return replace(classes, kept=[replace(each, images={}) for each in classes.kept])


def sampled(classes: FolderClasses) -> FolderClasses:
    """At most `MOST_EXAMPLES` in all, by thinning the largest classes."""
    sizes = np.array([len(each.images) for each in classes.kept])
    if sizes.sum() <= MOST_EXAMPLES:
        return classes
    most = 1
    while np.minimum(sizes, most + 1).sum() <= MOST_EXAMPLES:
        most += 1
    log.warning("Of the %d examples, a fixed sample of %d a class is used.", sizes.sum(), most)
    kept = []
    for each in classes.kept:
        images = list(each.images.items())
        rows = shuffled(np.arange(len(images)), f"sample/{name_key(each.name)}")[:most]
        kept.append(replace(each, images=dict(images[row] for row in sorted(rows))))
    return replace(classes, kept=kept)


def _count(classes: list[ListedClass]) -> int:
    return sum(len(each.images) for each in classes)


def _by_text(folders: list[str], descriptions: Path | None) -> FolderClasses:
    """Empty folders or, where there are none, the classes that are described."""
    names = sorted((unicodedata.normalize("NFC", name) for name in folders), key=name_key)
    if not names:
        if descriptions is None:
            raise InputError(
                "There are no classes. Give --support a folder with one subfolder of example "
                "images per class or, to label by text alone, give --descriptions."
            )
        spellings: dict[str, str] = {}
        for row in read_description_rows(descriptions, NameIndex([])):
            spellings.setdefault(name_key(row.name), row.name.strip())
        if not (names := list(spellings.values())):
            raise InputError(f"{descriptions} describes no class. Add a row for each.")
    check_distinct(names)
    return FolderClasses(list(map(ListedClass, names)), [], descriptions, "")
