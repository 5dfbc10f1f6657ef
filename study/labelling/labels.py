"""The images to label, and their rows of labels: a block at a time, so that memory stays flat."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from study.labelling.labeller import Labeller
from study.labelling.sources import Prepared
from trainables.data.images.files import Hashes, ImageFiles, inspect_images
from trainables.data.images.levels import PixelRange, shared_range
from trainables.data.images.scanning import image_files, is_study
from trainables.data.names import printable
from trainables.encoders import OnProgress
from trainables.errors import InputError

log = logging.getLogger(__name__)

BLOCK_IMAGES = 256


@dataclass(frozen=True)
class Columns:
    """What a row holds beyond the label and every class's probability."""

    top: int = 1
    min_probability: float = 0.0

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"--top is {self.top}. Give 1 or more.")
        if not 0 <= self.min_probability <= 1:
            raise InputError(f"--min-probability is {self.min_probability:g}. Give 0 to 1, as 0.8.")


class Block(NamedTuple):
    rows: pd.DataFrame
    pictures: ImageFiles
    """Those that could be read, in the order of their rows."""


def find_images(given: Sequence[Path]) -> list[Path]:
    """The files named, and the images in and below the folders named."""
    found = []
    for path in given:
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"There is no image or folder {path}.")
        if is_study(path):
            raise InputError(f"{path} is a study. Give it first, with --method and no --encoder.")
        paths = image_files(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"The folder {path} holds no images.")
        found += paths
    if not found:
        raise InputError("There are no images to label. Name some files, or a folder of them.")
    return found


def label_blocks(
    prepared: Prepared, paths: Sequence[Path], columns: Columns, progress: OnProgress
) -> Iterator[Block]:
    found: list[Hashes | str] = []
    for start in range(0, len(paths), BLOCK_IMAGES):
        found += inspect_images(paths[start : start + BLOCK_IMAGES])
        progress("Reading images", len(found), len(paths))
    _report_faults(paths, found)
    pixel_range = _pixel_range(prepared.preprocessing.pixel_range, found)
    for start in range(0, len(paths), BLOCK_IMAGES):
        block = list(zip(*(p[start : start + BLOCK_IMAGES] for p in (paths, found)), strict=True))
        sound = [(path, hashes) for path, hashes in block if isinstance(hashes, Hashes)]
        pictures = ImageFiles([path for path, _ in sound], [each for _, each in sound], pixel_range)

        def advance(what: str, done: int, total: int, start: int = start) -> None:
            progress("Labelling images", start + done, len(paths))

        inputs = prepared.preprocessing.rows(pictures, advance) if sound else None
        problems = [fault if isinstance(fault, str) else "" for _, fault in block]
        rows = _rows(prepared.labeller, inputs, np.array([not p for p in problems]), columns)
        rows = {"image": [printable(path) for path, _ in block], **rows, "problem": problems}
        advance("", len(block), len(block))
        yield Block(pd.DataFrame(rows), pictures)


def confidence(rows: pd.DataFrame) -> pd.Series:
    """The label's probability, calibrated where that is known."""
    return rows["calibrated_probability" if "calibrated_probability" in rows else "probability"]


def _report_faults(paths: Sequence[Path], found: Sequence[Hashes | str]) -> None:
    pairs = zip(paths, found, strict=True)
    faults = [f"{printable(path)} {fault}" for path, fault in pairs if isinstance(fault, str)]
    if len(faults) == len(paths):
        raise InputError(f"No image can be labelled: {faults[0]}.")
    if faults:
        log.warning("%d image(s) get no label, and their rows say why: %s.", len(faults), faults[0])


def _pixel_range(known: PixelRange | None, found: Sequence[Hashes | str]) -> PixelRange | None:
    """The examples' scale, or the study's; with neither, the images' own."""
    levels = [each.levels for each in found if isinstance(each, Hashes) and each.levels]
    if known is None:
        return shared_range(levels)
    black, white = known
    if outside := sum(each.high < black or each.low > white for each in levels):
        log.warning(
            "%d image(s) lie wholly outside the values %g to %g that the model was given, so they "
            "read as black or white.",
            *(outside, black, white),
        )
    return known


def _rows(
    labeller: Labeller, inputs: np.ndarray | None, sound: np.ndarray, columns: Columns
) -> dict[str, object]:
    """An image that is not `sound` has no label, and NaN for each probability."""
    count = len(labeller.classes)
    scores, unfamiliar = np.full((len(sound), count), np.nan), np.zeros(len(sound), bool)
    if inputs is not None:
        scores[sound] = labeller.scores(inputs).numpy()
        if labeller.familiarity:
            unfamiliar[sound] = labeller.familiarity.unfamiliar(inputs)
    probabilities = softmax(scores, axis=1)
    calibrated = softmax(scores / (labeller.temperature or 1), axis=1).max(1)
    order = np.argsort(-scores, axis=1, kind="stable")[:, : columns.top]
    names = np.where(sound[:, None], np.array(labeller.classes, object)[order], "")
    ranked = np.take_along_axis(probabilities, order, 1)
    rows: dict[str, object] = {
        "label": np.where(calibrated >= columns.min_probability, names[:, 0], ""),
        "probability": ranked[:, 0],
        **{f"p_{name}": p for name, p in zip(labeller.classes, probabilities.T, strict=True)},
    }
    if labeller.temperature is not None:
        rows["calibrated_probability"] = calibrated
    if columns.top > 1:
        for rank in range(order.shape[1]):
            rows[f"label_{rank + 1}"] = names[:, rank]
            rows[f"probability_{rank + 1}"] = ranked[:, rank]
    return rows | {"unfamiliar": unfamiliar}
