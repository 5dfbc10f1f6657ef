"""The photos to label, and their rows of labels."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from study.labelling.inputs import in_groups
from trainables.data.images.files import Hashes, ImageFiles, inspect_images
from trainables.data.images.levels import PixelRange, shared_range
from trainables.data.images.scanning import image_files, is_study
from trainables.data.names import printable
from trainables.encoders import OnProgress
from trainables.errors import InputError

log = logging.getLogger(__name__)


class Photos(NamedTuple):
    problems: pd.DataFrame
    """Every file's `image` and `problem`, which is empty for those in `pictures`."""
    pictures: ImageFiles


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


def read_photos(paths: Sequence[Path], scale: PixelRange | None, progress: OnProgress) -> Photos:
    """`scale` is the examples', or the study's; with neither, deep images are on their own."""
    found: list[Hashes | str] = []
    for group in in_groups(paths):
        found += inspect_images(group)
        progress("Reading images", len(found), len(paths))
    for row, each in enumerate(found):
        levels = None if isinstance(each, str) else each.levels
        if scale and levels and (levels.high < scale[0] or levels.low > scale[1]):
            found[row] = "reads as all black or white: the model knows {:g} to {:g}".format(*scale)
    names = list(map(printable, paths))
    problems = [fault if isinstance(fault, str) else "" for fault in found]
    faults = [f"{name} {fault}" for name, fault in zip(names, problems, strict=True) if fault]
    if len(faults) == len(paths):
        raise InputError(f"No image can be labelled: {faults[0]}.")
    if faults:
        log.warning("%d image(s) get no label, and their rows say why: %s.", len(faults), faults[0])
    hashes = [each for each in found if isinstance(each, Hashes)]
    sound = [path for path, fault in zip(paths, problems, strict=True) if not fault]
    scale = scale or shared_range(each.levels for each in hashes if each.levels)
    table = pd.DataFrame({"image": names, "problem": problems})
    return Photos(table, ImageFiles(sound, hashes, scale))


def label_table(
    photos: Photos,
    classes: Sequence[str],
    probabilities: np.ndarray,
    unfamiliar: np.ndarray,
    top: int,
    min_probability: float,
) -> pd.DataFrame:
    """A photo with a problem has no label, and NaN for each probability."""
    sound = (photos.problems["problem"] == "").to_numpy()
    every, strange = np.full((len(sound), len(classes)), np.nan), np.zeros(len(sound), bool)
    every[sound], strange[sound] = probabilities, unfamiliar
    order = np.argsort(-every, axis=1, kind="stable")[:, :top]
    names = np.where(sound[:, None], np.array(classes, object)[order], "")
    ranked = np.take_along_axis(every, order, 1)
    columns = {
        "image": photos.problems["image"],
        "label": np.where(ranked[:, 0] >= min_probability, names[:, 0], ""),
        "probability": ranked[:, 0],
        **{f"p_{name}": p for name, p in zip(classes, every.T, strict=True)},
    }
    for rank in range(order.shape[1] if top > 1 else 0):
        columns[f"label_{rank + 1}"] = names[:, rank]
        columns[f"probability_{rank + 1}"] = ranked[:, rank]
    return pd.DataFrame(columns | {"unfamiliar": strange, "problem": photos.problems["problem"]})
