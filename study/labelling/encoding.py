"""From images and text to a model's input, by the steps and the cache that a study uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from study.file.config import DataKeys, EncoderKeys, checked, checked_field, field_names
from study.file.reading import assigned, unknown
from study.labelling.episode import Examples
from study.planning.preparation import class_text, image_array, text_choice
from trainables import encoders
from trainables.data.folder import Options
from trainables.data.images.levels import PixelRange
from trainables.data.pool import Pictures, Pool
from trainables.encoders.files import read_config
from trainables.errors import InputError
from trainables.text.class_text import TextChoice

TEMPLATE = "a photo of a {}."
_ENCODER_KEYS = [
    *(key for key in EncoderKeys.model_fields if key != "image_encoder"),
    *("template", "raw_names"),
]


@dataclass(frozen=True)
class Preprocessing:
    keys: DataKeys
    pixels: bool = False
    pixel_range: PixelRange | None = None

    def rows(self, pictures: Pictures, progress: encoders.OnProgress) -> np.ndarray:
        split = Pool("", ("",), (np.arange(len(pictures)),), ((),), pictures).select([0])
        return np.load(image_array(split, self.keys, self.pixels, progress))

    def examples(
        self, pool: Pool, choice: TextChoice | None, progress: encoders.OnProgress
    ) -> Examples:
        """The pool's images must be numbered class by class."""
        split = pool.select(range(len(pool.classes)))
        text = class_text(split, choice, self.keys, progress) if choice else None
        if split.features is not None and len(split):
            images = np.concatenate(list(split.features.blocks()))
        elif len(split):
            images = np.load(image_array(split, self.keys, self.pixels, progress))
        else:
            images = np.empty((0, 0 if text is None else text.shape[1]), np.float32)
        return Examples(images, np.array(list(map(len, split.members))), text)

    def text_choice(self, described: bool) -> TextChoice:
        """With no study: all the text, as it is."""
        return text_choice({"language": "full", "descriptions": None}, self.keys, 0, described)


def assigned_keys(assignments: Sequence[str]) -> dict[str, Any]:
    """The keys of `data` that `--set` gives."""
    for assignment in assignments:
        if not assignment.strip().startswith("data."):
            raise InputError(f"--set {assignment}: write data.KEY=VALUE, as in data.exclude=misc.")
    return assigned({"data": {}}, assignments)["data"]


def layout_options(data: Mapping[str, Any], with_encoder: bool) -> Options:
    """The keys of `data` that say how the support is laid out. It refuses any unknown key."""
    layout = [key for key in field_names(Options) if key != "path"]
    for key in data:
        if key in _ENCODER_KEYS and not with_encoder:
            raise InputError(f"data.{key} is fixed by the study. Remove it, or use --encoder.")
        if key not in (*layout, *_ENCODER_KEYS):
            raise unknown("data: unknown key", key, [*layout, *_ENCODER_KEYS])
    given = {key: value for key, value in data.items() if key in layout}
    return Options(**{k: checked_field(Options, k, v, f"data.{k}") for k, v in given.items()})


def encoder_keys(name: str, data: Mapping[str, Any], progress: encoders.OnProgress) -> DataKeys:
    """`paired` is settled: unless it is given, it says whether the model has both towers."""
    given = {key: value for key, value in data.items() if key in _ENCODER_KEYS}
    defaults = {"image_encoder": name, "text_encoder": name, "template": TEMPLATE}
    keys = checked(DataKeys, defaults | given, "data")
    config = read_config(encoders.fetch(name, "images", progress))
    if keys.paired is None:
        towers = {"text_config", "vision_config"} <= config.keys()
        pooled = keys.image_stage is None and keys.image_grid == 1
        keys.paired = towers and pooled and keys.text_encoder == name
    return keys
