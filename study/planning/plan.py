"""From the grid to cells, and from cells to the searches that tune them."""

import itertools
import math
import typing
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from study.file.config import Config, Count, Natural, as_list, checked
from study.file.reading import method_name, unknown
from study.file.space import MethodEntry, Space
from trainables.cache import digest
from trainables.data.pool import Dataset
from trainables.errors import InputError
from trainables.text.ablations import Language

MAX_TRIALS = 100_000
LANGUAGES: tuple[str, ...] = typing.get_args(Language)
BASE_AXES = ("shots", "language", "descriptions")
TUNED = "tuned"
"""A cell's value on a setting's axis where its own block leaves that setting to the search."""


@dataclass(frozen=True, eq=False)
class Cell:
    """A method at one point of the grid. An axis that the method ignores is None."""

    id: str
    entry: MethodEntry
    axes: dict[str, Any]
    space: Space

    @property
    def shots(self) -> int:
        return self.axes["shots"]

    @property
    def descriptions(self) -> int | None:
        """None for all of them."""
        return None if self.axes["descriptions"] == "all" else self.axes["descriptions"]

    @property
    def name(self) -> str:
        parts = [self.entry.label, f"{self.shots}-shot"]
        if self.axes["language"] not in (None, "full"):
            parts.append(self.axes["language"])
        if self.descriptions:
            parts.append(f"D={self.descriptions}")
        others = {k: v for k, v in self.axes.items() if k not in BASE_AXES and v is not None}
        return " ".join([*parts, *(f"{axis}={value}" for axis, value in others.items())])


@dataclass(frozen=True, eq=False)
class Group:
    """Cells that share one search, which runs in `anchor`."""

    anchor: Cell
    cells: list[Cell]
    budget: int


@dataclass(frozen=True)
class Plan:
    axes: list[str]
    cells: list[Cell]
    groups: list[Group]
    skipped: list[str]
    seeds: int

    @property
    def trials(self) -> int:
        return len(self.cells) * self.seeds + sum(group.budget for group in self.groups)


_Block = dict[str, list[Any]]
_Run = tuple[MethodEntry, _Block]


def check_grid(config: Config) -> None:
    """Refuse what is wrong whatever the data, which can take minutes to read the first time."""
    _read_grid(config, binary=False)


def _read_grid(
    config: Config, binary: bool
) -> tuple[dict[str, MethodEntry], list[str], list[_Run]]:
    """The methods, the axes, and each method with each block that it runs."""
    entries = {name: MethodEntry(name, written) for name, written in config.methods.items()}
    blocks = [_block(written, entries, binary) for written in config.grid]
    named = (axis for _, block in blocks for axis in block)
    axes = list(dict.fromkeys([*BASE_AXES, *named]))
    for axis in config.search.per:
        if axis not in ("method", *axes):
            raise unknown("search.per: unknown axis", axis, ["method", *axes])

    runs = [(entries[name], block) for names, block in blocks for name in names]
    counts = [_count(entry, block) for entry, block in runs]
    _check_size(max(config.seeds * max(counts), sum(counts)))
    return entries, axes, runs


def make_plan(config: Config, dataset: Dataset) -> Plan:
    entries, axes, runs = _read_grid(config, dataset.binary)
    cells: dict[str, Cell] = {}
    skipped = set()
    for entry, block in runs:
        for point in _points(entry, block):
            if obstacle := _obstacle(entry, point["shots"], config, dataset):
                skipped.add(f"{entry.label} is left out {obstacle}.")
                continue
            cell = _cell(entry, point, axes, dataset.binary, searched=config.search.trials > 0)
            if cell.space.backbone != "frozen" and dataset.splits["train"].pictures is None:
                skipped.add(
                    f"{entry.label} is left out with backbone {cell.space.backbone}, "
                    "because the data has features and no pixels."
                )
            else:
                cells.setdefault(cell.id, cell)
        _check_size(len(cells) * config.seeds)
    for name in entries.keys() - {entry.name for entry, _ in runs}:
        skipped.add(f"{entries[name].label} is left out: no block of the grid names it.")
    if not cells:
        raise InputError(
            f"No method can run any point of the grid. {' '.join(sorted(skipped)[:20])}"
        )

    ordered = sorted(cells.values(), key=lambda cell: list(entries).index(cell.entry.name))
    groups = _groups(ordered, config, dataset.binary)
    plan = Plan(axes, ordered, groups, sorted(skipped), config.seeds)
    _check_size(plan.trials)
    return plan


def _check_size(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise InputError(
            f"The plan has {min(trials, 10**12):,} trials or more, and the limit is "
            f"{MAX_TRIALS:,}. Lower `seeds` or `search.trials`, or shrink `grid`."
        )


def _block(
    written: dict[str, Any], entries: dict[str, MethodEntry], binary: bool
) -> tuple[list[str], _Block]:
    """A block's methods, and its values on each axis."""
    defaults = {"shots": 4 if binary else 1, "language": "full", "descriptions": "all"}
    block = {axis: as_list(values) for axis, values in {**defaults, **written}.items()}
    settings = dict.fromkeys(name for entry in entries.values() for name in entry.settings)
    for axis, values in block.items():
        if axis not in ("method", *BASE_AXES, *settings):
            raise unknown("grid: unknown axis", axis, ["method", *BASE_AXES, *settings])
        if not values or any(isinstance(value, dict | list) for value in values):
            raise InputError(f"grid.{axis}: give a value, or a list of values.")
    names = [method_name(name) for name in block.pop("method", entries)]
    for name in names:
        if name not in entries:
            raise unknown("grid.method: `methods` does not list", name, entries)
    for language in block["language"]:
        if language not in LANGUAGES:
            raise unknown("grid.language: unknown ablation", language, LANGUAGES)
    block["shots"] = checked(list[Natural], block["shots"], "grid.shots")
    block["descriptions"] = [
        count if count == "all" else checked(Count, count, "grid.descriptions")
        for count in block["descriptions"]
    ]
    return names, block


def _heeded(entry: MethodEntry, block: _Block) -> _Block:
    heeded = ["shots"] if entry.method.language == "never" else BASE_AXES
    return {axis: own for axis, own in block.items() if axis in (*heeded, *entry.settings)}


def _count(entry: MethodEntry, block: _Block) -> int:
    heeded = _heeded(entry, block)
    return math.prod(len(set(values)) for values in heeded.values())


def _points(entry: MethodEntry, block: _Block) -> Iterator[dict[str, Any]]:
    heeded = _heeded(entry, block)
    for values in itertools.product(*map(dict.fromkeys, heeded.values())):
        yield dict(zip(heeded, values, strict=True))


def _cell(
    entry: MethodEntry, point: dict[str, Any], axes: list[str], binary: bool, searched: bool
) -> Cell:
    on_grid = {
        axis: entry.value(axis, value, f"grid.{axis}")
        for axis, value in point.items()
        if axis not in BASE_AXES
    }
    space = entry.space(point["shots"], binary, on_grid)
    values = {axis: point.get(axis) for axis in BASE_AXES}
    for axis in axes[len(BASE_AXES) :]:
        fixed = None if axis in space.idle else space.start.get(axis)
        values[axis] = TUNED if searched and axis in space.ranges else fixed
    heeded = {axis: value for axis, value in values.items() if value is not None}
    return Cell(digest(entry.name, heeded), entry, values, space)


def _obstacle(entry: MethodEntry, shots: int, config: Config, dataset: Dataset) -> str | None:
    method, train = entry.method, dataset.splits["train"]
    if dataset.binary and not method.binary:
        return "because it cannot run binary tasks"
    if method.paired and (
        config.data.image_encoder != config.data.text_encoder or train.pictures is None
    ):
        return "because it needs one paired model, such as SigLIP, as image and text encoder"
    if shots < method.min_shots or (method.max_shots is not None and shots > method.max_shots):
        return f"at {shots} shot{'s' * (shots != 1)}, which it cannot run"
    return None


def _groups(cells: list[Cell], config: Config, binary: bool) -> list[Group]:
    members = defaultdict(list)
    for cell in cells:
        per = [cell.axes[axis] for axis in config.search.per if axis != "method"]
        members[cell.entry.name, cell.space.backbone, cell.shots == 0, *per].append(cell)
    groups = []
    for own in members.values():
        while own:
            anchor = min(own, key=lambda cell: _anchor_rank(cell, binary))
            # A cell cannot inherit a setting that the anchor fixes, or searches over another range.
            heirs = [
                cell for cell in own if cell.space.ranges.items() <= anchor.space.ranges.items()
            ]
            groups.append(Group(anchor, heirs, config.search.trials if anchor.space.ranges else 0))
            placed = set(heirs)
            own = [cell for cell in own if cell not in placed]
    return groups


def _anchor_rank(cell: Cell, binary: bool) -> tuple[Any, ...]:
    """Full language, the largest D, the fewest shots; then the most searched and most default."""
    defaults = cell.entry.defaults(cell.shots, binary)
    return (
        LANGUAGES.index(cell.axes["language"] or "full"),
        -(cell.descriptions or math.inf),
        cell.shots,
        -len(cell.space.ranges),
        sum(cell.space.start[axis] != defaults[axis] for axis in cell.axes if axis in defaults),
        cell.id,
    )
