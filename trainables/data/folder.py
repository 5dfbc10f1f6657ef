"""The user's own photos: a folder per class, and a file of descriptions."""

import logging
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from trainables.cache import digest
from trainables.data.description_files import name_key
from trainables.data.descriptions import (
    check_distinct,
    find_descriptions,
    listed,
    name_as_text,
    read_descriptions,
)
from trainables.data.images import (
    Hashes,
    image_files,
    image_hashes,
    is_hidden,
    is_image,
    split_of_files,
)
from trainables.data.pool import Dataset
from trainables.errors import InputError

_log = logging.getLogger("trainables")
_SPLITS = ("train", "val", "test")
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
    split_seed: int = field(default=0, metadata={"ge": 0})
    min_images: int = field(default=0, metadata={"ge": 0})
    """Classes with fewer images are dropped, before the split."""


def read(options: Options) -> Dataset:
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
    splits = {
        split: {name: own for name, own in classes.items() if name in kept}
        for split, classes in (fixed or _shuffled_splits(kept, options.split_seed)).items()
    }
    if empty := [split for split in _SPLITS if not splits[split]]:
        fix = "Lower data.min_images, or add classes" if small else "Add classes"
        raise InputError(
            f"{root} has {len(kept)} usable class(es), which leaves none for {empty[0]}. {fix}: "
            "each of train, val and test needs as many as episodes.ways."
        )
    texts = _texts(root, options.descriptions, list(kept), small)
    hashes = {name: image_hashes(own) for name, own in kept.items()}
    _report_shared_photos(splits, hashes)
    return Dataset(
        label=root.resolve().name,
        splits={
            split: split_of_files(classes, hashes, [texts[name] for name in classes])
            for split, classes in splits.items()
        },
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
    if not len(named) == len(folders) == len(_SPLITS):
        raise InputError(
            f"{root} has the split folders {listed(path.name for path in named)}. It needs one "
            "each of train, val and test; or put the class folders directly in it, to have them "
            "split for you."
        )
    if others:
        _log.warning("Passed over the folder(s) beside the splits in %s: %s.", root, listed(others))
    splits = {split: class_folders(folders[split]) for split in _SPLITS}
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


def _shuffled_splits(classes: _Classes, seed: int) -> dict[str, _Classes]:
    # Ordered by a hash of the name, so that adding a class moves few others to another split.
    order = sorted(classes, key=lambda name: digest(seed, name_key(name)))
    fifth = round(len(order) / 5)
    chosen = {"train": order[2 * fifth :], "val": order[fifth : 2 * fifth], "test": order[:fifth]}
    return {
        split: {name: classes[name] for name in sorted(names, key=name_key)}
        for split, names in chosen.items()
    }


def _texts(
    root: Path, file: Path | None, names: list[str], dropped: list[str]
) -> dict[str, tuple[str, ...]]:
    if file := file or find_descriptions(root):
        return dict(zip(names, read_descriptions(file, names, unused=dropped), strict=True))
    _log.warning(
        "There is no descriptions.csv in %s, so the class names are used as text. To use "
        "descriptions, add that file (columns class, description) or set data.descriptions.",
        root,
    )
    return {name: (name_as_text(name),) for name in names}


def _report_shared_photos(splits: dict[str, _Classes], hashes: dict[str, list[Hashes]]) -> None:
    first: dict[str, tuple[str, Path]] = {}
    shared = []
    for split, classes in splits.items():
        for name, paths in classes.items():
            for path, image in zip(paths, hashes[name], strict=True):
                home, original = first.setdefault(image.pixels, (split, path))
                if home != split:
                    shared.append(f"{original} ({home}) and {path} ({split})")
    if shared:
        _log.warning(
            "%d photo(s) are in two splits, which can inflate the results. Remove one of each "
            "pair: %s%s.",
            len(shared),
            "; ".join(shared[:10]),
            "; ..." if len(shared) > 10 else "",
        )
