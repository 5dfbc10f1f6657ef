"""Warnings of one photo that is in a data set twice. A resized copy is not found."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from trainables.data.images.files import ImageFiles
from trainables.data.pool import Members, Split

_log = logging.getLogger("trainables")


def warn_of_copies(files: ImageFiles, members: Members) -> None:
    pairs = []
    for rows in members:
        first: dict[str, int] = {}
        for row in rows.tolist():
            if (original := first.setdefault(files.hashes[row].pixels, row)) != row:
                pairs.append(f"{files.name(original)} and {files.name(row)}")
    if pairs:
        _log.warning(
            "%d photo(s) are copies of another in their class, so a query can be its own support, "
            "which inflates the results. Remove one of each pair: %s.",
            *(len(pairs), _first_few(pairs, 3)),
        )


def warn_of_shared_photos(splits: Mapping[str, Split]) -> None:
    first: dict[str, tuple[str, Path]] = {}
    pairs = []
    for name, split in splits.items():
        if isinstance(files := split.pictures, ImageFiles):
            for path, hashes in zip(files.paths, files.hashes, strict=True):
                home, original = first.setdefault(hashes.pixels, (name, path))
                if home != name:
                    pairs.append(f"{original} ({home}) and {path} ({name})")
    if pairs:
        _log.warning(
            "%d photo(s) are in two splits, which can inflate the results. Remove one of each "
            "pair: %s.",
            *(len(pairs), _first_few(pairs, 10)),
        )


def _first_few(pairs: Sequence[str], most: int) -> str:
    return "; ".join(pairs[:most]) + ("; ..." if len(pairs) > most else "")
