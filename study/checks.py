"""Whether the data can supply the plan's episodes."""

import logging
from pathlib import Path

from study.config import Config
from study.plan import Cell, Plan
from trainables.data.descriptions import listed
from trainables.data.source import Dataset, Split
from trainables.errors import InputError

log = logging.getLogger(__name__)


def check_data(plan: Plan, config: Config, dataset: Dataset) -> None:
    for name, split in dataset.splits.items():
        if dataset.binary:
            _check_concepts(name, split, max(cell.shots for cell in plan.cells))
        else:
            _check_classes(name, split, plan, config)
    _warn_of_few_descriptions(plan, dataset)
    if config.data.word_vectors and not Path(config.data.word_vectors).is_file():
        raise InputError(
            f"data.word_vectors: there is no file {config.data.word_vectors}. "
            "Name a GloVe text file, or remove the key."
        )


def _check_classes(name: str, split: Split, plan: Plan, config: Config) -> None:
    ways = config.episodes.ways
    if len(split.classes) < ways:
        raise InputError(
            f"The {name} split has {len(split.classes)} classes, too few for {ways}-way episodes. "
            "Add classes, or lower `episodes.ways`."
        )

    def queries(cell: Cell) -> int:
        return cell.space.largest("train_queries") if name == "train" else config.episodes.queries

    cell = max(plan.cells, key=lambda cell: cell.shots + queries(cell))
    need = cell.shots + queries(cell) if queries(cell) else 1
    sizes = zip(split.classes, map(len, split.members), strict=True)
    if small := [f"{own} ({size})" for own, size in sizes if size < need]:
        key = f"methods.{cell.entry.name}.train_queries" if name == "train" else "episodes.queries"
        drop = f", or drop such classes with `data.min_images: {need}`"
        raise InputError(
            f"{cell.name} needs {need} images of each {name} class ({cell.shots} to learn from and "
            f"{queries(cell)} queries). These have fewer: {listed(small)}. "
            f"Lower `{key}` or `grid.shots`{drop if config.data.kind == 'folder' else ''}."
        )


def _check_concepts(name: str, split: Split, shots: int) -> None:
    most = min(map(len, split.members)) - (split.queries is None)
    if shots > most:
        raise InputError(
            f"grid.shots: the {name} split's tasks have at most {most} support scenes, not {shots}."
        )


def _warn_of_few_descriptions(plan: Plan, dataset: Dataset) -> None:
    reads = {cell.entry.method.language for cell in plan.cells if cell.descriptions}
    splits = dataset.splits.values() if "always" in reads else [dataset.splits["train"]]
    wanted = max(cell.descriptions or 0 for cell in plan.cells)
    counts = [len(own) for split in splits for own in split.texts]
    if short := sum(count < wanted for count in counts):
        log.warning(
            "%d classes have fewer than %d descriptions (as few as %d), so D is capped for them.",
            *(short, wanted, min(counts)),
        )
