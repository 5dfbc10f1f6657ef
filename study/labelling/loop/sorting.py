"""Copying photos into a folder for each label. No file is moved or replaced."""

import filecmp
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from trainables.cache import digest
from trainables.data.images.files import ImageFiles
from trainables.encoders import OnProgress

log = logging.getLogger(__name__)

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_NAME_BYTES = 200


def sort_photos(
    folder: Path, photos: ImageFiles, labels: Sequence[str], progress: OnProgress
) -> int:
    """Those with a label, and how many they are. One that is there already is not copied again."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier: dict[str, list[Path]] = {}
    for path in folder.glob("*/*"):
        earlier.setdefault(path.name, []).append(path)
    strays = []
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for row, (source, label) in enumerate(zip(photos.paths, labels, strict=True)):
            progress("Copying images", row + 1, len(labels))
            home, mark = folder / _folder_name(label), photos.hashes[row].file[:8]
            names = (source.name, next(_other_names(source, mark)))
            older = (path for name in names for path in earlier.get(name, ()))
            strays += [path for path in older if path.parent != home and _same(source, path)]
            if label:
                _copy(source, home, mark, Path(scratch))
    if strays:
        log.warning(
            "%d photo(s) also lie in %s under a label that they no longer have, such as %s. Delete "
            "those, or sort into a new folder.",
            *(len(strays), folder, strays[0]),
        )
    return sum(map(bool, labels))


def _folder_name(label: str) -> str:
    """The label itself, if every system takes it as one folder's name."""
    safe = _UNSAFE.sub("_", label).encode()[:_NAME_BYTES].decode(errors="ignore")
    if _DEVICES.match(safe):
        safe = f"_{safe}"
    return label if safe == label else f"{safe}-{digest(label)[:6]}"


def _other_names(source: Path, mark: str) -> Iterator[str]:
    stem = source.stem[: _NAME_BYTES // 4]
    yield f"{stem}-{mark}{source.suffix}"
    yield from (f"{stem}-{mark}-{number}{source.suffix}" for number in count(2))


def _same(source: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(source, other, shallow=False)


def _copy(source: Path, home: Path, mark: str, scratch: Path) -> None:
    home.mkdir(exist_ok=True)
    target, others = home / source.name, _other_names(source, mark)
    while target.exists() or target.is_symlink():
        if _same(source, target):
            return
        target = home / next(others)
    shutil.copy2(source, scratch / "partial")  # So that a kill leaves no half of a photo.
    (scratch / "partial").rename(target)
