"""Whether the data can supply what the plan asks of it."""

import itertools
import logging
import os
from collections import defaultdict

from study.file.config import Config
from study.planning.cell import PlannedCell
from study.planning.data import CellData
from study.planning.plan import Plan
from trainables.data.pool import Pool, Split
from trainables.errors import InputError
from trainables.protocols.n_way import NWayEpisodes
from trainables.text.ablations import name_pattern
from trainables.text.class_text import TextChoice

log = logging.getLogger(__name__)


def check_data(plan: Plan, config: Config) -> None:
    warned = set()
    by_data = defaultdict(list)
    for cell in plan.cells:
        by_data[cell.data].append(cell)
    for data in plan.data:
        cells = by_data[data]
        where = f"datasets.{data.dataset}: " if config.datasets else ""
        if (
            problem := _too_few_classes(data, config)
            or _too_few_images(data, cells)
            or _one_text(data, cells)
        ):
            raise InputError(f"{where}{problem}.")
        if data.keys.word_vectors and not os.path.isfile(data.keys.word_vectors):  # noqa: PTH113
            raise InputError(
                f"{where}data.word_vectors: there is no file {data.keys.word_vectors}. "
                "Name a GloVe text file, or remove the key."
            )
        if data.dataset not in warned:
            warned.add(data.dataset)
            _warn_of_names_in_descriptions(data, cells, where)


def _too_few_classes(data: CellData, config: Config) -> str | None:
    if not isinstance(pool := data.pool, Pool):
        return None
    count, ways = len(pool.classes), config.episodes.ways
    if data.protocol is not NWayEpisodes:
        return f"{pool.label} has one class, and needs two. {pool.advice}" if count < 2 else None
    for name, split in data.splits.items():
        if len(split.classes) < ways:
            fixes = ["lower `episodes.ways`", "use `protocol: all_classes`"]
            if count >= 3 * ways:
                fixes.insert(0, f"set `data.split: [{count - 2 * ways}, {ways}, {ways}]`")
            return (
                f"The {name} split has {len(split.classes)} classes, too few for {ways}-way "
                f"episodes: {pool.label} has {count} in all. {pool.advice}; "
                f"or {', or '.join(fixes)}"
            )
    return None


def _too_few_images(data: CellData, cells: list[PlannedCell]) -> str | None:
    """It names the cell that needs the most."""
    needs = {(cell.protocol, _train_queries(cell)): cell for cell in reversed(cells)}
    ordered = sorted(needs, key=lambda need: -need[0].shots - need[1])
    for splits, (protocol, queries) in itertools.product(_checked_apart(data), ordered):
        if problem := protocol.check(splits, queries):
            if data.keys.kind == "folder" and isinstance(protocol, NWayEpisodes):
                # Dropping classes moves others between splits, so the advice must hold for all.
                most = max(need.shots + max(asked, protocol.queries) for need, asked in needs)
                problem += f", or drop such classes with `data.min_images: {most}`"
            if data.keys.caption_photos and "train" not in splits:
                problem += (
                    f", or `data.caption_photos`, which holds back {data.keys.caption_photos}"
                )
            cell = needs[protocol, queries]
            setting = f"`methods.{cell.entry.name}.train_queries`"
            return f"{cell.name} {problem.replace('its `train_queries`', setting)}"
    return None


def _one_text(data: CellData, cells: list[PlannedCell]) -> str | None:
    """Any verdict on language would be about nothing."""
    reader = next((cell for cell in cells if cell.axes["language"] not in (None, "names")), None)
    splits = data.splits.values()
    if data.own_text_features:
        texts = {row.tobytes() for split in splits for row in split.text_features}  # type: ignore[union-attr]
    else:
        texts = {frozenset(texts) for split in splits for texts in split.texts}
    if reader is None or len(texts) > 1:
        return None
    return (
        f"Every class of {data.pool.label} has the same text, so {reader.entry.label} has no "
        "language to learn from. Give each class its own, or run only methods that read none"
    )


def _checked_apart(data: CellData) -> list[dict[str, Split]]:
    """Splits of classes are checked in turn, so that training's needs are named first."""
    if data.protocol.has_training_classes:
        return [{name: split} for name, split in data.splits.items()]
    return [data.splits]


def _train_queries(cell: PlannedCell) -> int:
    method = cell.entry.method
    return method.Settings(**cell.space.largest()).train_queries if method.trains() else 0


def _warn_of_names_in_descriptions(data: CellData, cells: list[PlannedCell], where: str) -> None:
    languages = {cell.axes["language"] for cell in cells if cell.language_use == "always"}
    if "full" not in languages or languages & {"names", "no_names"}:
        return
    if not data.pool.described or data.pool.generated or data.own_text_features:
        return
    split = data.splits["train"]
    patterns = map(name_pattern, TextChoice().names(split))
    found = [
        bool(pattern.search(text))
        for pattern, texts in zip(patterns, split.texts, strict=True)
        for text in texts
    ]
    if 2 * sum(found) > len(found):
        log.warning(
            "%s%.0f%% of the descriptions hold their class's name, so a gain from them may be the "
            "name's. To tell, set `grid.language: [full, names, no_names]`.",
            *(where, 100 * sum(found) / len(found)),
        )
