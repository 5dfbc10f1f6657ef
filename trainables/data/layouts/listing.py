"""What every layout is read into: classes with their files, before any image is opened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from trainables.data.names import name_key
from trainables.data.pool import PART_OF_NAME, PARTS

_PADDING = re.compile(r"^(seg|images?|img) | ?(set|data|images?|imgs?|labels|split)$")


@dataclass
class ListedClass:
    name: str
    images: dict[Path, int | None] = field(default_factory=dict)
    """Each one's place in `PARTS`, if it was published with one."""
    aliases: set[str] = field(default_factory=set)
    """What else a file may call it, such as its folder."""
    captions: dict[Path, list[str]] = field(default_factory=dict)

    def training_images(self) -> dict[Path, int | None]:
        """Those of the earliest part that it has any in."""
        first = min((part or 0 for part in self.images.values()), default=0)
        return {path: part for path, part in self.images.items() if (part or 0) == first}


@dataclass
class Listing:
    classes: list[ListedClass]
    source: str
    """Where its classes were found, to follow "classes"."""
    fixes: list[str] = field(default_factory=list)
    """Keys that may find more classes, each a phrase."""
    warnings: list[str] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)
    """Folders that would be classes if they held an image."""

    def partition(self) -> set[frozenset[Path]]:
        return {frozenset(each.images) for each in self.classes}


def part_named(name: str) -> int | None:
    """The place in `PARTS` of `valid`, `Train_Images` or `seg_test`."""
    part = PART_OF_NAME.get(_PADDING.sub("", name_key(name.replace("-", " "))))
    return None if part is None else PARTS.index(part)


def part_in(names: Iterable[str]) -> int | None:
    return next((part for part in map(part_named, names) if part is not None), None)
