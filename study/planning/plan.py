"""From the grid's points to cells, and from cells to the groups that share a search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from analysis.records.manifest import LeftOut, Question
from analysis.wording.phrases import skipped_sentences
from study.file.config import Config
from study.file.space import MethodEntry
from study.planning.axes import ALL, AUTO, TUNED, GridAxis
from study.planning.cell import PlannedCell
from study.planning.data import CellData
from study.planning.grid import Grid, check_size, read_grid
from study.planning.question import ask
from trainables.cache import digest
from trainables.errors import InputError
from trainables.protocols.all_classes import AllClasses
from trainables.protocols.base import SEARCH_SEED, Protocol
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks

MOST_VAL_SHOTS = 4
"""By default a search of all classes gets as many images as the support, up to this, as in CoOp."""


@dataclass(frozen=True, eq=False)
class Group:
    """Cells that share their settings, which are searched in `anchor`."""

    anchor: PlannedCell
    cells: list[PlannedCell]
    budget: int
    search_seeds: Sequence[int]
    """It has a search for each."""
    finalists: int
    reruns: int
    """Of each finalist, on further seeds. A lone finalist needs none."""

    @property
    def search_trials(self) -> int:
        return (self.budget + self.finalists * self.reruns) * len(self.search_seeds)

    def sample(self, search_seed: int) -> int:
        """Which class split a search is of or, with all classes at once, which draw."""
        return self.anchor.data.class_split if search_seed == SEARCH_SEED else search_seed

    def inherits(self, cell: PlannedCell) -> bool:
        """Whether its settings were chosen for another model than its own."""
        tested = dict.fromkeys(["test_ways", "imbalance", *["dataset"] * bool(cell.data.source)])
        trained = (each.axes | tested for each in (cell, self.anchor))
        return bool(self.budget) and next(trained) != next(trained)


@dataclass(frozen=True)
class Plan:
    axes: dict[str, GridAxis]
    data: Sequence[CellData]
    cells: list[PlannedCell]
    groups: list[Group]
    skipped: list[LeftOut]
    seeds: int
    question: Question | None

    @property
    def search_trials(self) -> int:
        return sum(group.search_trials for group in self.groups)

    @property
    def trials(self) -> int:
        return len(self.cells) * self.seeds + self.search_trials


class _CannotRun(Exception):
    """Why a method cannot run a point, as the end of "… is left out"."""


def make_plan(config: Config, data: Sequence[CellData]) -> Plan:
    grid = read_grid(config, data[0].protocol.default_shots)
    placed = {
        (
            each.dataset * bool(config.datasets),
            each.encoder * bool(config.encoders),
            each.class_split,
        ): each
        for each in data
    }
    cells: dict[str, PlannedCell] = {}
    skipped = set()
    for entry, point in grid.points():
        fixed = {name: value for name, value in point.items() if not grid.axes[name].is_setting}
        place = fixed.get("dataset", ""), fixed.get("encoder", ""), fixed.get("class_split", 0)
        try:
            cell = _cell(entry, point, fixed, grid, placed[place], config)
            cells.setdefault(cell.id, cell)
        except _CannotRun as reason:
            skipped.add((entry.label, str(reason)))
        check_size(len(cells) * config.seeds)
    for name in grid.entries.keys() - {entry.name for entry, _ in grid.blocks}:
        skipped.add((grid.entries[name].label, "because no block of the grid names it"))
    left_out = [LeftOut(method=method, reason=reason) for method, reason in sorted(skipped)]
    if not cells:
        reasons = " ".join(skipped_sentences(left_out)[:20])
        raise InputError(f"No method can run any point of the grid. {reasons}")

    order = list(grid.entries)
    ordered = sorted(cells.values(), key=lambda cell: order.index(cell.entry.name))
    carried = {cell.data for cell in ordered}
    used = [each for each in data if each in carried]
    groups = _groups(ordered, grid.axes, config)
    question = ask(config, ordered)
    plan = Plan(grid.axes, used, ordered, groups, left_out, config.seeds, question)
    check_size(plan.trials)
    return plan


def _cell(
    entry: MethodEntry,
    point: Mapping[str, Any],
    fixed: Mapping[str, Any],
    grid: Grid,
    data: CellData,
    config: Config,
) -> PlannedCell:
    """`fixed` is `point` without the method's settings."""
    protocol = _protocol(fixed, data, config, entry.method.transductive)
    on_grid = {
        name: entry.value(name, value, f"grid.{name}")
        for name, value in point.items()
        if name not in fixed
    }
    _check_method(entry, protocol, entry.fewest_shots(on_grid), data, config)
    space = entry.space(protocol.shots, protocol.binary, on_grid)
    if space.pixels and not data.has_pixels:
        network = ", ".join(f"{name} {space.start[name]}" for name in entry.method.architecture)
        raise _CannotRun(f"with {network}, because the data has features and no pixels")
    searched = bool(config.search.trials and space.ranges)
    if isinstance(protocol, AllClasses):
        searched = searched and protocol.val_shots > 0
        protocol = protocol if searched else replace(protocol, val_shots=0)

    values = {name: fixed.get(name) for name in grid.axes}
    for name in (name for name, axis in grid.axes.items() if axis.is_setting):
        value = None if name in space.idle else space.start.get(name)
        values[name] = TUNED if searched and name in space.ranges else value
    if "val_shots" in fixed and not protocol.shots:  # With no support there is nothing to tune.
        values["val_shots"] = None
    use = "never" if entry.method.text_only_if_paired and not data.paired else entry.method.language
    if use == "never":
        values |= {"language": None, "descriptions": None}
    else:
        _check_text(use, fixed["language"], data, config)
        if entry.method.captions_at_test and not all(all(s.texts) for s in data.splits.values()):
            raise _CannotRun(f"{_on(data, config)} because some test classes have no text".lstrip())
    # A narrow column shows only a name's start, and class splits repeat one experiment.
    order = sorted(grid.axes, key=lambda name: name == "class_split")
    labels = (grid.axes[name].describe(values[name]) for name in order)
    return PlannedCell(
        digest(entry.name, {name: value for name, value in values.items() if value is not None}),
        " ".join([entry.label, *filter(None, labels)]),
        entry,
        values,
        space,
        data,
        protocol,
        use,
        searched,
    )


def _protocol(
    point: Mapping[str, Any], data: CellData, config: Config, transductive: bool
) -> Protocol:
    shots, sizes = point["shots"], config.episodes
    if data.protocol is YesNoTasks:
        for axis in point.keys() & {"test_ways", "imbalance"}:
            raise InputError(f"`{axis}` does not apply to yes-or-no tasks. Remove it.")
        return YesNoTasks(shots, sizes.val, sizes.test)
    if data.protocol is AllClasses:
        val_shots = point.get("val_shots", sizes.val_shots)
        if val_shots in (None, AUTO) or not shots:
            val_shots = min(shots, MOST_VAL_SHOTS)
        return AllClasses(shots, val_shots, data.keys.views, data.keys.split_seed)
    ways, classes = point.get("test_ways", sizes.ways), len(data.splits["test"].classes)
    ways = classes if ways == ALL else ways
    if sizes.ways <= classes < ways:
        raise _CannotRun(
            f"at {ways} test ways{_on(data, config)}, with only {classes} test classes"
        )
    test_ways = None if ways == sizes.ways else ways
    tested = point.get("imbalance") or None
    validated = tested if transductive else None  # Any other method is as right, on average.
    counts = sizes.ways, sizes.queries, sizes.val, sizes.test
    return NWayEpisodes(shots, *counts, test_ways, validated, tested)


def _check_method(
    entry: MethodEntry, protocol: Protocol, fewest_shots: int, data: CellData, config: Config
) -> None:
    method, shots = entry.method, protocol.shots
    if protocol.binary and not method.binary:
        raise _CannotRun("because it cannot run yes-or-no tasks")
    if method.needs_training_classes() and not protocol.has_training_classes:
        raise _CannotRun("because it needs training classes, and all classes are tested at once")
    if method.paired and not data.paired:
        raise _CannotRun(
            f"{_on(data, config)} because it needs one paired model, such as SigLIP, as image and "
            "text encoder".lstrip()
        )
    if shots < fewest_shots or (method.max_shots is not None and shots > method.max_shots):
        raise _CannotRun(f"at {shots} shot{'s' * (shots != 1)}, which it cannot run")
    if isinstance(protocol, AllClasses) and method.max_support:
        rows = len(data.splits["train"].classes) * shots * (1 + protocol.views)
        if rows > method.max_support:
            raise _CannotRun(
                f"at {shots} shots{_on(data, config)}, where its support of {rows:,} images is "
                f"over its limit of {method.max_support:,}"
            )
    if method.text_only_if_paired and not (shots or data.paired):
        raise _CannotRun(f"at 0 shots{_on(data, config)}, which needs a paired encoder")
    if isinstance(protocol, NWayEpisodes) and protocol.test_ways and not method.any_ways:
        raise _CannotRun("at other test ways than `episodes.ways`, the size of its head")


def _check_text(use: str, language: str, data: CellData, config: Config) -> None:
    on = _on(data, config)
    if data.own_text_features and use == "always":
        if language not in ("full", "shuffled_captions"):
            raise _CannotRun(f"with {language}{on}, because the data has text features and no text")
    elif not any(data.splits["train"].texts) and data.splits["train"].classes:
        raise _CannotRun(f"{on} because the data has no text and no class names".lstrip())
    elif language == "per_image" and use == "always":
        raise _CannotRun("with per_image, because it reads one text feature for a whole class")
    elif language == "per_image" and data.splits["train"].captioned is None:
        raise _CannotRun(f"with per_image{on}, because the text describes classes and not photos")
    elif language == "no_names" and not data.pool.described:
        raise _CannotRun(f"with no_names{on}, because the classes' names are their only text")


def _on(data: CellData, config: Config) -> str:
    dataset = f" on {data.dataset}" if config.datasets else ""
    return dataset + (f" with {data.encoder}" if config.encoders else "")


def _groups(cells: list[PlannedCell], axes: Mapping[str, GridAxis], config: Config) -> list[Group]:
    members = defaultdict(list)
    for cell in cells:
        per = [cell.axes[name] for name in config.search.per if name != "method"]
        apart = [axis.separates(cell.axes[name]) for name, axis in axes.items()]
        apart.append(getattr(cell.protocol, "val_imbalance", None))
        members[cell.network, *apart, *per].append(cell)
    by_priority = sorted(axes.values(), key=lambda axis: -axis.anchor_priority)
    groups, search = [], config.search
    for left in members.values():
        while left:
            anchor = min(left, key=lambda cell: _anchor_rank(cell, by_priority))
            # A cell cannot inherit a setting that the anchor fixes, or searches over another range.
            heirs = [c for c in left if c.space.ranges.items() <= anchor.space.ranges.items()]
            each_seed = anchor.protocol.searches_each_seed
            seeds = range(config.seeds) if each_seed else [SEARCH_SEED]
            budget = search.trials * anchor.searched
            # A seed's own search has no further seeds, and no fresh images, to try finalists on.
            finalists = min(1 if each_seed else search.finalists, budget)
            reruns = search.reruns * (finalists > 1)
            groups.append(Group(anchor, heirs, budget, seeds, finalists, reruns))
            placed = set(heirs)
            left = [cell for cell in left if cell not in placed]
    return groups


def _anchor_rank(cell: PlannedCell, axes: Sequence[GridAxis]) -> tuple[Any, ...]:
    """As the axes prefer; then the most searched, and the most at their defaults."""
    defaults = cell.entry.defaults(cell.protocol.shots, cell.protocol.binary, cell.space.pixels)
    return (
        *(axis.anchor_rank(cell.axes[axis.name]) for axis in axes),
        -len(cell.space.ranges),
        sum(cell.space.start[name] != defaults[name] for name in cell.axes if name in defaults),
        cell.id,
    )
