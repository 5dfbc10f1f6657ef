"""The two ways to get a labeller for a support folder: an encoder alone, or a study's model."""

import logging
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from study.file.config import DataKeys
from study.labelling.encoding import Preprocessing
from study.labelling.episode import check_several, check_shots
from study.labelling.familiarity import Familiarity
from study.labelling.labeller import Labeller, check_classes, fit_labeller
from study.labelling.stored_model import StoredModel
from study.labelling.support import sampled, without_images
from study.planning.preparation import text_choice
from trainables.data.folder import FolderClasses
from trainables.data.names import NameIndex, listed
from trainables.data.pool import Pool
from trainables.encoders import OnProgress
from trainables.errors import InputError
from trainables.methods.base import Method
from trainables.text.class_text import TextChoice
from trainables.training.evaluation import ShapeError

log = logging.getLogger(__name__)

_EXCLUSION = "--set data.exclude=NAME"
_MANY_TIMES_THE_WAYS = 3


@dataclass(frozen=True)
class Prepared:
    labeller: Labeller
    preprocessing: Preprocessing
    support: Pool


def from_encoder(
    method: type[Method], keys: DataKeys, classes: FolderClasses, progress: OnProgress
) -> Prepared:
    pool = support_pool(method, keys, classes)
    preprocessing = Preprocessing(keys, pixel_range=pool.pixel_range)
    choice = preprocessing.text_choice(pool.described) if reads_text(method, keys) else None
    examples = preprocessing.examples(pool, choice, progress)
    labeller = fit_labeller(method, examples, pool.classes, image_names(pool))
    return Prepared(labeller, preprocessing, pool)


def image_names(pool: Pool) -> list[str]:
    assert pool.pictures is not None
    return list(map(pool.pictures.name, range(len(pool.pictures))))


def reads_text(method: type[Method], keys: DataKeys) -> bool:
    return method.language == "always" and bool(keys.paired)


def support_pool(method: type[Method], keys: DataKeys, classes: FolderClasses) -> Pool:
    """The support as this method takes it, with no study."""
    check_several([each.name for each in classes.kept], _advice(classes))
    if method.max_shots == 0:
        classes = _text_alone(classes, method.label)
    classes, with_text = sampled(classes), reads_text(method, keys)
    check_classes(method, {each.name: len(each.images) for each in classes.kept}, with_text)
    if classes.descriptions and not with_text:
        why = (
            "the encoder is not paired" if method.language == "always" else "the method reads none"
        )
        log.warning("The descriptions are not used: %s.", why)
    return classes.pool("", classes.texts(_EXCLUSION) if with_text else None)


def from_study(stored: StoredModel, classes: FolderClasses, progress: OnProgress) -> Prepared:
    model, keys = stored.model, stored.keys
    classes = _usable(stored, classes)
    stored.require_its_encoders(progress)
    texts = classes.texts(_EXCLUSION) if model.task.text_width else None
    choice = _text_choice(stored, classes, described=texts is not None)
    pool = classes.pool("", texts, stored.encoding.pixel_range)
    _warn_of_differences(stored, pool)
    preprocessing = Preprocessing(keys, model.pixels, pool.pixel_range)
    examples = preprocessing.examples(pool, choice, progress)
    if examples.text is not None:
        _check_width(keys.text_encoder, examples.text, model.task.text_width)
    names = [*pool.classes, f"not {pool.classes[0]}"] if model.task.binary else [*pool.classes]

    def scores(rows: np.ndarray) -> Tensor:
        if not model.pixels:
            _check_width(keys.image_encoder, rows, model.task.image_shape[0])
        try:
            if (found := examples.scores(model, rows)).isfinite().all():
                return found.double()
        except ShapeError:
            pass
        raise InputError(
            f"{stored} did not give a finite score for each of {len(names)} classes. It was "
            f"trained on {model.task.ways} classes of {stored.trial.shots} shot(s): give it as "
            "many, or choose another cell or seed."
        )

    # Outside a binary task's concept, an image is rightly like no example.
    comparable = not (model.pixels or model.task.binary)
    familiarity = Familiarity.of(examples.images) if comparable else None
    labeller = Labeller(names, scores, familiarity, temperature=stored.trial.temperature)
    return Prepared(labeller, preprocessing, pool)


def _advice(classes: FolderClasses) -> str:
    return classes.advice and f"Give two or more. {classes.advice}"


def _text_alone(classes: FolderClasses, who: object) -> FolderClasses:
    if any(each.images for each in classes.kept):
        log.warning("%s reads text alone, so the support images are not used.", who)
    return without_images(classes)


def _usable(stored: StoredModel, classes: FolderClasses) -> FolderClasses:
    method, task = stored.model.method, stored.model.task
    shots = {each.name: len(each.images) for each in classes.kept}
    if not task.binary:
        check_several(list(shots), _advice(classes))
    elif len(shots) != 1:
        raise InputError(
            f"This study's tasks are binary: a model learns one concept, and says whether an image "
            f"shows it. Give a support with one class folder, not {len(shots)}."
        )
    if not method.any_ways and len(shots) != task.ways:
        raise InputError(
            f"{stored.label} takes exactly the {task.ways} classes that it was trained for, and "
            f"there are {len(shots)}. Use another method, or a study with "
            f"`episodes.ways: {len(shots)}`."
        )
    if task.shots == 0:
        return _text_alone(classes, stored)
    fewest = max(method.fewest_shots(vars(method.settings)), not task.text_width)
    check_shots(stored.label, shots, int(fewest), method.max_shots)
    if bare := [name for name, count in shots.items() if not count]:
        log.warning("These classes have no images, and are known by text alone: %s.", listed(bare))
    return classes


def _text_choice(stored: StoredModel, classes: FolderClasses, described: bool) -> TextChoice | None:
    if not stored.model.task.text_width:
        if classes.descriptions:
            log.warning("%s reads no text here, so the descriptions are not used.", stored.label)
        return None
    if not described:
        log.warning("There are no descriptions, so the class names are used as text.")
    if (language := stored.cell.axes["language"]) != "full":
        log.warning("This cell's ablation, %s, is applied to the text.", language)
    return text_choice(stored.cell.axes, stored.keys, stored.trial.seed, described)


def _warn_of_differences(stored: StoredModel, support: Pool) -> None:
    """Of what the study's accuracy and calibration do not cover."""
    trained, ways = NameIndex(stored.training_classes), stored.model.task.ways
    if met := [name for name in support.classes if trained.find(name) is not None]:
        log.warning(
            "%d of these classes were among the study's training classes: %s. The model may favour "
            "them, and the study's accuracy is for classes that it never met.",
            *(len(met), listed(met, 5)),
        )
    if len(support.classes) >= _MANY_TIMES_THE_WAYS * ways:
        log.warning(
            "There are %d classes, far more than the %d ways of the study's episodes, so its "
            "accuracy and calibration do not carry over. --encoder estimates both afresh.",
            *(len(support.classes), ways),
        )
    if stored.trial.temperature is None:
        log.warning(
            "This model has no calibration from validation episodes, so `calibrated_probability` "
            "is left out. --encoder calibrates on the examples."
        )


def _check_width(encoder: str, features: np.ndarray, trained: int) -> None:
    if features.shape[1] != trained:
        raise InputError(
            f"The encoder {encoder} gives features {features.shape[1]} wide, and the model was "
            f"trained on {trained}. Put back the encoder that the study used."
        )
