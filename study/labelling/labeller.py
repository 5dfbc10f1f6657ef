"""A model with its examples: from rows of features or pixels to scores."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from study.file.reading import method_name, unknown
from study.labelling.assessment import Assessment, assess
from study.labelling.episode import Examples, check_several, check_shots
from study.labelling.familiarity import Familiarity
from trainables.data.names import listed
from trainables.errors import InputError
from trainables.methods import BUILT_IN
from trainables.methods.base import Method
from trainables.methods.registry import MethodSource
from trainables.methods.text_gp import Posterior, TextGP
from trainables.task import Task
from trainables.training.model import Model

log = logging.getLogger(__name__)

DEFAULT_METHOD = "text_gp"


@dataclass(frozen=True)
class Labeller:
    classes: list[str]
    scores: Callable[[np.ndarray], Tensor]
    """Float64 `[rows, classes]`, whose softmax is the `probability`."""
    familiarity: Familiarity | None
    assessment: Assessment | None = None
    temperature: float | None = None
    """A study's, which calibrates the scores."""


def untrained_method(name: str) -> type[Method]:
    """A built-in method that needs no study."""
    if (name := method_name(name)) not in BUILT_IN:
        raise unknown("There is no built-in method", name, BUILT_IN)
    if (method := MethodSource(name).load()).needs_training_classes():
        usable = [n for n in BUILT_IN if not MethodSource(n).load().needs_training_classes()]
        raise InputError(
            f"{name} learns from other classes, so it needs a study's folder. With an encoder "
            f"alone, use one of {', '.join(usable)}."
        )
    return method


def check_classes(method: type[Method], shots: dict[str, int], has_text: bool) -> None:
    """Refuse what `fit_labeller` could not fit, before any image is encoded."""
    check_several(list(shots))
    label = method.label or method.__name__
    if method.language == "always" and not (has_text or method.text_only_if_paired):
        raise InputError(
            f"{label} needs a paired encoder, such as google/siglip-base-patch16-224. Use one, or "
            f"use {DEFAULT_METHOD}."
        )
    bare = [name for name, count in shots.items() if not count]
    if bare and not has_text:
        raise InputError(
            f"These classes have no example images: {listed(bare)}. Add some. To be known by text "
            f"alone they need {DEFAULT_METHOD}, and a paired encoder such as "
            "google/siglip-base-patch16-224."
        )
    check_shots(label, shots, method.min_shots, method.max_shots)
    if bare and len(bare) < len(shots):
        log.warning("These classes have no images, and are known by text alone: %s.", listed(bare))


def fit_labeller(
    method: type[Method], examples: Examples, classes: Sequence[str], names: Sequence[str]
) -> Labeller:
    """The method at its default settings, calibrated on the examples. `names` are theirs."""
    width = examples.images.shape[1]
    if examples.text is not None and examples.text.shape[1] != width:
        raise InputError(
            f"The image and text features are {width} and {examples.text.shape[1]} wide, so they "
            "cannot be compared. Use a paired encoder, without `data.image_stage`."
        )
    assessment = assess(examples, classes, names, lambda rest, held: _fit(method, rest)(held))
    score, temperature = _fit(method, examples), assessment.temperature if assessment else 1.0
    return Labeller(
        list(classes),
        lambda rows: score(rows).double() / temperature,
        Familiarity.of(examples.images),
        assessment,
    )


def _fit(method: type[Method], examples: Examples) -> Callable[[np.ndarray], Tensor]:
    if method is TextGP:  # The evaluator would fit it again for every block of images.
        posterior = Posterior.fit(examples.batch())
        return lambda rows: posterior.scores(torch.tensor(rows)[None])[0]
    shots = round(examples.shots.mean())
    text_width = 0 if examples.text is None else examples.text.shape[1]
    task = Task(len(examples.shots), shots, examples.images.shape[1:], text_width, all_classes=True)
    model = Model(method, method.Settings(**method.defaults(shots, False)), task)
    model.fit_scaling(torch.tensor(examples.images))
    return partial(examples.scores, model)
