"""The user's own photos: a folder per class, and a file of descriptions."""

import logging
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from trainables.data.description_files import name_key
from trainables.data.descriptions import (
    check_distinct,
    find_descriptions,
    listed,
    name_as_text,
    read_descriptions,
)
from trainables.data.images import ImageFiles, image_files, is_hidden, is_image
from trainables.data.pool import PARTS, Pool, consecutive
from trainables.errors import InputError

_log = logging.getLogger("trainables")
_SPLIT_OF_FOLDER = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_Classes = dict[str, list[Path]]


@dataclass(frozen=True)
class Options:
    path: Path | None = None
    """Holds `<class>/<image>`, or `{train,val,test}/<class>/<image>` to fix the split."""
    descriptions: Path | None = None
    """A CSV, TSV, xlsx or JSON file. By default, the one named `descriptions` in `path`."""
    min_images: int = field(default=0, metadata={"ge": 0})
    """Classes with fewer images are dropped, before the split."""


def read(options: Options) -> Pool:
    if (root := options.path) is None:
        raise InputError(
            "The data kind folder needs your photos. Give a folder that holds one subfolder of "
            "images per class, as data.path or --data."
        )
    fixed = _fixed_splits(root)
    found = {n: own for split in fixed.values() for n, own in split.items()} or class_folders(root)
    small = [name for name, own in found.items() if len(own) < options.min_images]
    if small:
        _log.warning(
            "Dropped %d class(es) with fewer than %d images (data.min_images): %s.",
            len(small),
            options.min_images,
            listed(small),
        )
    kept = {name: own for name, own in found.items() if len(own) >= options.min_images}
    if not (names := list(kept)):
        raise InputError(f"No class in {root} has so many images. Lower data.min_images.")
    file = options.descriptions or find_descriptions(root)
    return Pool(
        label=root.resolve().name,
        classes=tuple(names),
        members=consecutive([len(paths) for paths in kept.values()]),
        texts=read_descriptions(file, names, unused=small) if file else _name_texts(root, names),
        pictures=ImageFiles.of(kept.values()),
        described=file is not None,
        class_split={
            part: [number for number, name in enumerate(names) if name in classes]
            for part, classes in fixed.items()
        }
        or None,
        advice="Lower data.min_images, or add classes" if small else "Add classes",
    )


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name and the images in and below it, in order of name."""
    subfolders, loose = _entries(folder)
    names = [unicodedata.normalize("NFC", path.name) for path in subfolders]
    found = [(name, image_files(path)) for name, path in zip(names, subfolders, strict=True)]
    check_distinct(name for name, own in found if own)
    if not (classes := {name: own for name, own in found if own}):
        raise InputError(
            f"{folder} has no subfolder of images. Put each class's images in a folder of its "
            f"own, such as {folder / 'robin' / '1.jpg'}."
        )
    if empty := [name for name, own in found if not own]:
        _log.warning("Passed over the folder(s) with no images in %s: %s.", folder, listed(empty))
    if loose:
        _log.warning(
            "Passed over %d image(s) outside the class folders, such as %s.", len(loose), loose[0]
        )
    return classes


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The subfolders of `folder`, and the images directly in it."""
    try:
        visible = [path for path in folder.iterdir() if not is_hidden(path.name)]
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be read: {error.strerror}. Give a folder that holds one "
            "subfolder of images per class."
        ) from None
    visible.sort(key=lambda path: (name_key(path.name), path.name))
    return [p for p in visible if p.is_dir()], [p for p in visible if is_image(p) and p.is_file()]


def _fixed_splits(root: Path) -> dict[str, _Classes]:
    """The classes of `train/`, `val/` and `test/`, or nothing if the subfolders are classes."""
    subfolders, _ = _entries(root)
    named = [p for p in subfolders if p.name.lower() in _SPLIT_OF_FOLDER and _entries(p)[0]]
    others = [path.name for path in subfolders if path not in named]
    if not named or (len(named) == 1 and others):  # A lone "train" among others is a class.
        return {}
    folders = {_SPLIT_OF_FOLDER[path.name.lower()]: path for path in named}
    if not len(named) == len(folders) == len(PARTS):
        raise InputError(
            f"{root} has the split folders {listed(path.name for path in named)}. It needs one "
            "each of train, val and test; or put the class folders directly in it, to have them "
            "split for you."
        )
    if others:
        _log.warning("Passed over the folder(s) beside the splits in %s: %s.", root, listed(others))
    splits = {split: class_folders(folders[split]) for split in PARTS}
    homes: dict[str, str] = {}
    for split, classes in splits.items():
        for name in classes:
            if (home := homes.setdefault(name_key(name), split)) != split:
                raise InputError(
                    f"The class {name!r} is in both {folders[home]} and {folders[split]}. A "
                    "few-shot study tests on classes that it never trained on: keep each class "
                    "in one split, or merge the splits' folders to have the classes split for you."
                )
    return splits


def _name_texts(root: Path, names: list[str]) -> tuple[tuple[str, ...], ...]:
    _log.warning(
        "There is no descriptions.csv in %s, so the class names are used as text. To use "
        "descriptions, add that file (columns class, description) or set data.descriptions.",
        root,
    )
    return tuple((name_as_text(name),) for name in names)
