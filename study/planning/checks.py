"""Whether the data can supply the plan's episodes."""

import logging
import os

from study.file.config import Config
from study.planning.plan import Cell, Plan
from trainables.data.descriptions import listed
from trainables.data.pool import Dataset, Split
from trainables.errors import InputError

log = logging.getLogger(__name__)


def check_data(plan: Plan, config: Config, dataset: Dataset) -> None:
    for name, split in dataset.splits.items():
        if dataset.binary:
            _check_concepts(name, split, max(cell.shots for cell in plan.cells))
        else:
            _check_classes(name, split, plan, config)
    _warn_of_few_descriptions(plan, dataset)
    if config.data.word_vectors and not os.path.isfile(config.data.word_vectors):  # noqa: PTH113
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

    cell = max(plan.cells, key=lambda cell: _images_needed(cell, name, config))
    need = _images_needed(cell, name, config)
    sizes = zip(split.classes, map(len, split.members), strict=True)
    if not (small := [f"{own} ({size})" for own, size in sizes if size < need]):
        return
    if need == 1:
        raise InputError(f"These {name} classes have no images: {listed(small)}. Remove them.")
    key = f"methods.{cell.entry.name}.train_queries" if name == "train" else "episodes.queries"
    # Dropping classes moves others between splits, so the advice must hold for every split.
    most = max(_images_needed(own, at, config) for own in plan.cells for at in ("train", "val"))
    drop = f", or drop such classes with `data.min_images: {most}`"
    raise InputError(
        f"{cell.name} needs {need} images of each {name} class ({cell.shots} to learn from and "
        f"{need - cell.shots} queries). These have fewer: {listed(small)}. "
        f"Lower `{key}` or `grid.shots`{drop if config.data.kind == 'folder' else ''}."
    )


def _images_needed(cell: Cell, split: str, config: Config) -> int:
    queries = cell.space.largest("train_queries") if split == "train" else config.episodes.queries
    return cell.shots + queries if queries else 1  # A method that does not train draws no episode.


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
