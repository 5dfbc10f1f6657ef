"""Finding the file that a table means, however it writes the path."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from trainables.data.layouts.listing import part_in

_Parts = tuple[str, ...]


class ImageIndex:
    """Paths may use backslashes, differ in case, lack a suffix, or start higher or lower."""

    def __init__(self, base: Path, images: Sequence[Path]) -> None:
        self._depth = len(base.parts)
        self._by_name: dict[str, list[tuple[_Parts, Path]]] = {}
        self._by_path: dict[_Parts, list[tuple[_Parts, Path]]] = {}
        for path in images:
            *folders, name = map(_folded, path.parts[self._depth :])
            for spelling in (name, name.rpartition(".")[0]):
                self._by_name.setdefault(spelling, []).append((tuple(folders), path))
                if folders:
                    self._by_path.setdefault((folders[-1], spelling), []).append(
                        (tuple(folders), path)
                    )

    def part(self, path: Path) -> int | None:
        """The split that an image's folder puts it in."""
        return part_in(path.parts[self._depth : -1][:1])

    def find(self, written: str, table: Path, part: int | None) -> list[Path]:
        """The images that fit best. `part` is the split that the row is known to be in."""
        steps = [step for step in written.strip().replace("\\", "/").split("/") if step.strip(".")]
        if not steps:
            return []
        *folders, name = map(_folded, steps)
        near = self._by_path.get((folders[-1], name), []) if folders else []
        fits = [
            path
            for above, path in near or self._by_name.get(name, [])
            if all(a == b for a, b in zip(reversed(above), reversed(folders), strict=False))
        ]
        if part_in([table.parent.name]) is not None and len(table.parts) > self._depth + 1:
            fits = [path for path in fits if path.is_relative_to(table.parent)]
        preferences = (
            lambda path: path == table.parent.joinpath(*steps),
            lambda path: self.part(path) == (part or 0),
            lambda path: path.name == steps[-1],
        )
        for preferred in preferences:
            if len(fits) > 1:
                fits = list(filter(preferred, fits)) or fits
        return fits


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
