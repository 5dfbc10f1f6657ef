"""One episode made of a user's files, scored by a stored model with its study's preprocessing."""

import logging
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from study.labelling.stored_model import StoredModel
from study.planning.inputs import Inputs
from trainables import encoders
from trainables.data.description_files import name_key, read_entries
from trainables.data.descriptions import (
    check_distinct,
    find_descriptions,
    listed,
    name_as_text,
    read_descriptions,
)
from trainables.data.images import ImageFiles, image_files, is_hidden, is_image, read_image
from trainables.data.pool import Dataset
from trainables.errors import InputError
from trainables.nn.pixels import stored_side, to_pixels
from trainables.task import Episodes
from trainables.text.ablations import COLOR_WORDS, ablate, first_descriptions

PICTURES_AT_ONCE = 16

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
        for entry in read_entries(descriptions, set()):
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
        own = image_files(path) if path.is_dir() else [path]
        if not own:
            raise InputError(f"The folder {path} holds no images.")
        found += own
    if not found:
        raise InputError("There are no images to label. Name some files, or a folder of them.")
    return found


def label_images(
    stored: StoredModel, classes: NewClasses, images: list[Path], progress: encoders.Progress
) -> pd.DataFrame:
    examples = _usable_examples(stored, classes.examples)
    try:
        text = _text_features(stored, classes, progress)
        scores = _scores(stored, examples, text, images, progress)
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
    chances = scores[0].double().softmax(1).numpy()
    frame = pd.DataFrame(
        {
            "image": [_shown(path) for path in images],
            "label": [names[best] for best in chances.argmax(1)],
            "probability": chances.max(1),
            **{f"p_{name}": column for name, column in zip(names, chances.T, strict=True)},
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
    if few := [name for name, own in examples.items() if len(own) < method.min_shots]:
        raise InputError(
            f"{stored.label} needs at least {method.min_shots} example image(s) of each class in "
            f"--support. These have fewer: {listed(few)}."
        )
    most = method.max_shots
    if most is not None and (many := [name for name, own in examples.items() if len(own) > most]):
        raise InputError(
            f"{stored.label} takes at most {most} example image(s) of each class. "
            f"These have more: {listed(many)}."
        )
    if bare := [name for name, own in examples.items() if not own]:
        log.warning("These classes have no images, and are known by text alone: %s.", listed(bare))
    return examples


def _text_features(
    stored: StoredModel, classes: NewClasses, progress: encoders.Progress
) -> Tensor | None:
    data, names = stored.data, list(classes.examples)
    if stored.model.method.language != "always":
        if classes.descriptions:
            log.warning("%s reads no text here, so the descriptions are not used.", stored.label)
        return None
    if classes.descriptions:
        texts = read_descriptions(classes.descriptions, names)
    else:
        log.warning("There are no descriptions, so the class names are used as text.")
        texts = tuple((name_as_text(name),) for name in names)
    count = stored.cell.axes["descriptions"]
    language: Any = stored.cell.axes["language"]
    if language != "full":
        log.warning("This cell's ablation, %s, is applied to the text.", language)
    kept = first_descriptions(texts, count if isinstance(count, int) else None)
    seen = ablate(kept, language, stored.trial.seed, data.color_words or COLOR_WORDS)
    features = encoders.class_text_features(seen, data.text_encoder, progress)
    _check_width(data.text_encoder, features, stored.model.task.text_width)
    return torch.from_numpy(features)[None]


@torch.no_grad()
def _scores(
    stored: StoredModel,
    examples: dict[str, list[Path]],
    text: Tensor | None,
    images: list[Path],
    progress: encoders.Progress,
) -> Tensor:
    model, method = stored.model, stored.model.method
    support = [path for own in examples.values() for path in own]
    embedded, kept = [], []
    for block in _stored_images(stored, [*support, *images], progress):
        inputs = model.inputs(torch.from_numpy(block), torch.arange(len(block)))
        embedded.append(method.embed(inputs))
        if method.keeps_inputs:
            kept.append(inputs)

    def parts(blocks: list[Tensor]) -> Sequence[Tensor]:
        return torch.cat(blocks)[None].split([len(support), len(images)], 1)

    shots = torch.tensor([len(own) for own in examples.values()])
    labels = torch.arange(len(examples)).repeat_interleave(shots)
    known, unknown = parts(embedded)
    support_inputs, query_inputs = parts(kept) if kept else (None, None)
    return method.scores(
        Episodes(
            len(examples),
            known,
            labels,
            unknown,
            text=text,
            support_inputs=support_inputs,
            query_inputs=query_inputs,
        )
    )


def _stored_images(
    stored: StoredModel, paths: list[Path], progress: encoders.Progress
) -> Iterator[np.ndarray]:
    """Blocks of features or pixels, as the study's cache would hold them."""
    data = stored.data
    if stored.model.pixels:
        inputs = Inputs(data, Dataset("", {}), progress)
        side = stored_side(inputs.side, inputs.augment)
        for start in range(0, len(paths), PICTURES_AT_ONCE):
            own = paths[start : start + PICTURES_AT_ONCE]
            yield np.stack([to_pixels(read_image(path), side) for path in own])
            progress("Reading images", start + len(own), len(paths))
        return
    encoding = encoders.ImageEncoding(
        data.image_encoder, data.image_size, data.image_stage, data.image_grid
    )
    for block in encoders.encode_images(ImageFiles(paths), encoding, progress):
        _check_width(data.image_encoder, block, stored.model.task.image_shape[0])
        yield block


def _check_width(encoder: str, features: np.ndarray, trained: int) -> None:
    if features.shape[1] != trained:
        raise InputError(
            f"The encoder {encoder} gives features {features.shape[1]} wide, and the model was "
            f"trained on {trained}. Put back the encoder that the study used."
        )
