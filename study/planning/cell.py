"""A cell: a method at one point of the grid, with its data and its protocol."""

from dataclasses import dataclass
from typing import Any, Literal

from study.file.space import MethodEntry, Space
from study.planning.data import CellData
from study.planning.preparation import text_choice
from trainables.protocols.base import Protocol
from trainables.text.class_text import TextChoice


@dataclass(frozen=True, eq=False)
class PlannedCell:
    id: str
    name: str
    entry: MethodEntry
    axes: dict[str, Any]
    """An axis that the method ignores is None."""
    space: Space
    data: CellData
    protocol: Protocol
    language_use: Literal["never", "training", "always"]
    searched: bool
    """It has settings to search, and the trials and labels to search them with."""

    def text_choice(self, split: str, seed: int) -> TextChoice | None:
        """How a trial reads this split's descriptions, if it does."""
        at_test = self.language_use == "always" or self.entry.method.captions_at_test
        if self.language_use == "never" or not (at_test or split == "train"):
            return None
        return text_choice(self.axes, self.data.keys, seed, self.data.pool.described)
