"""One episode made of a user's files, scored by a stored model with its study's preprocessing."""

import logging
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from study.labelling.stored_model import StoredModel
from study.planning.preparation import class_text, image_array, text_choice
from trainables import encoders
from trainables.data.description_files import read_description_rows
from trainables.data.descriptions import (
    find_descriptions,
    listed,
    read_descriptions,
)
from trainables.data.images import ImageFiles, image_files, is_hidden, is_image
from trainables.data.names import NameIndex, check_distinct, name_key
from trainables.data.pool import Pool, Split, consecutive
from trainables.errors import InputError
from trainables.protocols.base import EpisodeSet, SplitArrays
from trainables.protocols.sampler import Draw
from trainables.text.class_text import TextChoice
from trainables.training.evaluation import Evaluator, ShapeError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewClasses:
    examples: dict[str, list[Path]]
    """Each class's support images, which may be none."""
    descriptions: Path | None

    @property
    def shots(self) -> float:
        return sum(map(len, self.examples.values())) / len(self.examples)


def read_classes(support: Path | None, descriptions: Path | None) -> NewClasses:
    """The subfolders of `support` or, where there are none, the classes that are described."""
    examples = {}
    if support is not None:
        examples = _class_folders(support)
        descriptions = descriptions or find_descriptions(support)
    if not examples:
        if descriptions is None:
            raise InputError(
                "There are no classes. Give --support a folder with one subfolder of example "
                "images per class or, for a 0-shot method, give --descriptions."
            )
        names: dict[str, str] = {}
        for entry in read_description_rows(descriptions, NameIndex([])):
            names.setdefault(name_key(entry.name), entry.name.strip())
        if not names:
            raise InputError(f"{descriptions} describes no class. Add a row for each.")
        examples = {name: [] for name in names.values()}
    return NewClasses(examples, descriptions)


def _class_folders(support: Path) -> dict[str, list[Path]]:
    fix = f"Put each class's images in a folder of its own, such as {support / 'robin' / '1.jpg'}."
    if not support.is_dir():
        raise InputError(f"The support {support} is not a folder. {fix}")
    visible = [path for path in support.iterdir() if not is_hidden(path.name)]
    folders = sorted((p for p in visible if p.is_dir()), key=lambda path: name_key(path.name))
    names = [unicodedata.normalize("NFC", _shown(path.name)) for path in folders]
    check_distinct(names)
    if loose := sorted(path for path in visible if is_image(path) and path.is_file()):
        if not folders:
            raise InputError(f"{support} holds images and no class folders. {fix}")
        log.warning(
            "Passed over %d image(s) outside the class folders, such as %s.", len(loose), loose[0]
        )
    return {name: image_files(path) for name, path in zip(names, folders, strict=True)}


def find_images(given: Sequence[Path]) -> list[Path]:
    """The files named, and the images in and below the folders named."""
    found = []
    for path in given:
        if not path.exists():
            raise InputError(f"There is no image or folder {path}.")
        paths = image_files(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"The folder {path} holds no images.")
        found += paths
    if not found:
        raise InputError("There are no images to label. Name some files, or a folder of them.")
    return found


def label_images(
    stored: StoredModel, classes: NewClasses, images: list[Path], progress: encoders.OnProgress
) -> pd.DataFrame:
    examples = _usable_examples(stored, classes.examples)
    choice = _text_choice(stored, classes)
    support = _support(examples, classes.descriptions if choice else None)
    try:
        scores = _scores(stored, support, choice, images, progress)
    except ShapeError:
        scores = torch.empty(0)
    finally:
        encoders.release()
    names = list(examples)
    if stored.model.task.binary:
        names.append(f"not {names[0]}")
    if scores.shape != (1, len(images), len(names)) or not scores.isfinite().all():
        raise InputError(
            f"{stored} did not give a finite score for each of {len(names)} classes. "
            f"It was trained on {stored.model.task.ways} classes of {stored.trial.shots} shot(s): "
            "give it as many, or choose another cell or seed."
        )
    probabilities = scores[0].double().softmax(1).numpy()
    frame = pd.DataFrame(
        {
            "image": [_shown(path) for path in images],
            "label": [names[best] for best in probabilities.argmax(1)],
            "probability": probabilities.max(1),
            **{f"p_{name}": column for name, column in zip(names, probabilities.T, strict=True)},
        }
    )
    frame.attrs = {"method": stored.cell.method, "cell": stored.axes, "seed": stored.trial.seed}
    return frame


def _shown(path: str | Path) -> str:
    """A file name that is not UTF-8 can be neither printed nor put in a data frame."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _usable_examples(stored: StoredModel, examples: dict[str, list[Path]]) -> dict[str, list[Path]]:
    method, task, count = stored.model.method, stored.model.task, len(examples)
    if task.binary and count != 1:
        raise InputError(
            f"This study's tasks are binary: a model learns one concept, and says whether an image "
            f"shows it. Give a support with one class folder, not {count}."
        )
    if not task.binary and count < 2:
        raise InputError(f"There is only one class, {listed(examples)}. Give two or more.")
    if not method.any_ways and count != task.ways:
        raise InputError(
            f"{stored.label} takes exactly the {task.ways} classes that it was trained for, and "
            f"there are {count}. Use another method, or a study with `episodes.ways: {count}`."
        )
    if task.shots == 0:
        if any(examples.values()):
            log.warning("%s reads text alone, so the support images are not used.", stored)
        return {name: [] for name in examples}
    if few := [name for name, paths in examples.items() if len(paths) < method.min_shots]:
        raise InputError(
            f"{stored.label} needs at least {method.min_shots} example image(s) of each class in "
            f"--support. These have fewer: {listed(few)}."
        )
    most = method.max_shots
    if most is not None and (
        many := [name for name, paths in examples.items() if len(paths) > most]
    ):
        raise InputError(
            f"{stored.label} takes at most {most} example image(s) of each class. "
            f"These have more: {listed(many)}."
        )
    if bare := [name for name, paths in examples.items() if not paths]:
        log.warning("These classes have no images, and are known by text alone: %s.", listed(bare))
    return examples


def _support(examples: dict[str, list[Path]], descriptions: Path | None) -> Split:
    names, sizes = tuple(examples), [len(paths) for paths in examples.values()]
    texts = read_descriptions(descriptions, names) if descriptions else ((),) * len(names)
    pool = Pool("", names, consecutive(sizes), texts, ImageFiles.of(examples.values()))
    return pool.select(range(len(names)))


def _text_choice(stored: StoredModel, classes: NewClasses) -> TextChoice | None:
    if not stored.model.task.text_width:
        if classes.descriptions:
            log.warning("%s reads no text here, so the descriptions are not used.", stored.label)
        return None
    if not classes.descriptions:
        log.warning("There are no descriptions, so the class names are used as text.")
    if (language := stored.cell.axes["language"]) != "full":
        log.warning("This cell's ablation, %s, is applied to the text.", language)
    described = classes.descriptions is not None
    return text_choice(stored.cell.axes, stored.keys, stored.trial.seed, described)


def _scores(
    stored: StoredModel,
    support: Split,
    choice: TextChoice | None,
    images: list[Path],
    progress: encoders.OnProgress,
) -> Tensor:
    model, keys, text = stored.model, stored.keys, None
    if choice:
        text = class_text(support, choice, keys, progress)
        _check_width(keys.text_encoder, text, model.task.text_width)

    def arrays(split: Split) -> SplitArrays:
        rows = np.load(image_array(split, keys, model.pixels, progress), mmap_mode="r")
        if not model.pixels:
            _check_width(keys.image_encoder, rows, model.task.image_shape[0])
        return SplitArrays(rows, np.arange(len(rows)), np.array([0, len(rows)]), text=text)

    queries = arrays(_support({"": images}, None))
    known = arrays(support) if len(support) else queries
    rows = np.arange(len(images))[None]
    draw = Draw(
        np.arange(len(support.classes))[None], np.arange(len(support))[None], rows, 0 * rows
    )
    shots = np.array([len(members) for members in support.members])
    episode = EpisodeSet(1, lambda _: draw, queries, known, shots=shots)
    return Evaluator(episode, torch.device("cpu")).scores(model)


def _check_width(encoder: str, features: np.ndarray, trained: int) -> None:
    if features.shape[1] != trained:
        raise InputError(
            f"The encoder {encoder} gives features {features.shape[1]} wide, and the model was "
            f"trained on {trained}. Put back the encoder that the study used."
        )
