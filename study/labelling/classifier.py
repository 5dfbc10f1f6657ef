"""A few-shot classifier in scikit-learn's manner, which needs neither it nor a study."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from scipy.special import softmax

from study.file.config import DataKeys
from study.labelling.encoding import Preprocessing, encoder_keys, layout_options
from study.labelling.episode import Examples
from study.labelling.inputs import as_features, as_images, as_pictures, is_features, labelled_pool
from study.labelling.labeller import (
    DEFAULT_METHOD,
    Labeller,
    check_classes,
    fit_labeller,
    untrained_method,
)
from study.labelling.labels import BLOCK_IMAGES
from study.labelling.sources import image_names, reads_text, support_pool
from study.labelling.support import find_support
from study.planning.preparation import image_encoding
from trainables import encoders
from trainables.encoders.download import no_progress
from trainables.errors import InputError

log = logging.getLogger(__name__)

_FORMAT = 1


@dataclass(eq=False)
class FewShotClassifier:
    """Images are paths, PIL images, or rows of features. See docs/predict.md.

    After `fit`, `classes_` are the labels in the order of `predict_proba`'s columns. `assessment_`
    holds the estimated accuracy, confusions and suspect examples, or is None at one shot.
    """

    encoder: str | None = None
    """A Hugging Face name or a folder. Features need none."""
    method: str = DEFAULT_METHOD
    descriptions: Mapping[Any, str | Sequence[str]] | str | Path | None = None
    """By label, or in a file. A paired encoder reads these, or else the labels themselves."""
    data: Mapping[str, Any] | None = None
    """Keys of a study file's `data`, such as `template` and `precision`."""

    def fit(self, X: Any = (), y: Any = None, text: Any = None) -> Self:
        """`X` and `y` are examples and their labels; or `X` alone is a support folder.

        With neither, the classes are those described. `text` is a feature for each class, in the
        images' space: a mapping by label, or rows in the order of the sorted labels.
        """
        method, data = untrained_method(self.method), self.data or {}
        options = layout_options(data, with_encoder=True)
        keys = encoder_keys(str(self.encoder), data, no_progress) if self.encoder else DataKeys()
        with_text = text is None and self.encoder is not None and reads_text(method, keys)
        mapping = isinstance(self.descriptions, Mapping)
        if y is None and (isinstance(X, str | Path) or not (len(X) or mapping or text is not None)):
            if self.encoder is None or mapping or text is not None:
                raise InputError("A folder needs an encoder, and its descriptions in a file.")
            file = Path(str(self.descriptions)) if self.descriptions else options.descriptions
            folder = Path(X) if isinstance(X, str | Path) else None
            found = find_support(replace(options, path=folder, descriptions=file))
            pool = support_pool(method, keys, found)
            classes, names = np.array(pool.classes), image_names(pool)
        else:
            pool, classes, names = labelled_pool(X, y, self.descriptions, text)
            with_text &= pool.described or classes.dtype.kind in "UO"
            with_text |= text is not None and method.language == "always"
            shots = dict(zip(pool.classes, map(len, pool.members), strict=True))
            check_classes(method, shots, with_text)
            if pool.described and not with_text:
                log.warning("The descriptions are not used: that takes a paired encoder.")
        preprocessing = Preprocessing(keys, pixel_range=pool.pixel_range)
        if pool.pictures is not None and len(pool.pictures):
            self._require_encoder()
        choice = preprocessing.text_choice(pool.described) if with_text else None
        examples = preprocessing.examples(pool, choice, no_progress)
        return self._settle(classes, examples, names, preprocessing, self._encoder_state(keys))

    def decision_function(self, X: Any) -> np.ndarray:
        """`[images, classes]`: the logits whose softmax is `predict_proba`."""
        empty = np.empty((0, len(self._fitted().classes)))
        return np.concatenate([empty, *map(self._fitted().scores, self._features(X))])

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.decision_function(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.decision_function(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any) -> float:
        """The accuracy."""
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def unfamiliar(self, X: Any) -> np.ndarray:
        """For each image, whether it is like none of the examples."""
        if (familiarity := self._fitted().familiarity) is None:
            raise InputError("Telling what is unfamiliar takes three different examples.")
        return np.concatenate([np.empty(0, bool), *map(familiarity.unfamiliar, self._features(X))])

    def save(self, path: str | Path) -> None:
        """One safetensors file with the examples' features, and so no code and no photo."""
        self._fitted()
        arrays = {name: array for name, array in vars(self._examples).items() if array is not None}
        facts = {
            "format": _FORMAT,
            "parameters": self.get_params() | {"descriptions": None},
            "classes": self.classes_.tolist(),
            "names": self._names,
            "keys": self._preprocessing.keys.model_dump(mode="json"),
            "pixel_range": self._preprocessing.pixel_range,
            "encoder": self._state,
            "method_version": untrained_method(self.method).version,
        }
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        metadata = {"classifier": json.dumps(facts, default=str)}
        Path(path).write_bytes(safetensors.numpy.save(contiguous, metadata))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """It refuses a file whose encoder has changed since."""
        try:
            with safe_open(path, "numpy") as file:
                facts = json.loads(file.metadata()["classifier"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if facts["format"] > _FORMAT:
                raise InputError(f"A later release saved {path}. Upgrade fewshot-study.")
            loaded = cls(**facts["parameters"])
            examples = Examples(arrays["images"], arrays["shots"], arrays.get("text"))
            keys, limits = DataKeys(**facts["keys"]), facts["pixel_range"]
            classes, names = np.array(facts["classes"]), facts["names"]
            state, version = facts["encoder"], facts["method_version"]
            if not examples.shots.sum() == len(examples.images) == len(names):
                raise ValueError("its arrays differ in length")
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a saved classifier ({error}).") from None
        if state is not None:
            encoders.fetch(keys.image_encoder, "images", no_progress)
            if loaded._encoder_state(keys) != state:
                raise InputError(
                    f"The encoder {keys.image_encoder} has changed since {path} was saved, so new "
                    "features would not match. Put the earlier model back, or fit again."
                )
        if version != untrained_method(loaded.method).version:
            log.warning("%s has changed since %s was saved: labels may too.", loaded.method, path)
        preprocessing = Preprocessing(keys, pixel_range=limits and (limits[0], limits[1]))
        return loaded._settle(classes, examples, names, preprocessing, state)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in self.get_params():
                raise ValueError(f"{name!r} is not one of {list(self.get_params())}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _settle(
        self,
        classes: np.ndarray,
        examples: Examples,
        names: list[str],
        preprocessing: Preprocessing,
        state: list[str] | None,
    ) -> Self:
        method = untrained_method(self.method)
        self._labeller = fit_labeller(method, examples, list(map(str, classes)), names)
        self._examples, self._names = examples, names
        self._preprocessing, self._state = preprocessing, state
        self.classes_, self.assessment_ = classes, self._labeller.assessment
        return self

    def _fitted(self) -> Labeller:
        if not hasattr(self, "classes_"):
            raise InputError("This classifier has no classes yet. Call fit first.")
        return self._labeller

    def _require_encoder(self) -> None:
        if self.encoder is None:
            raise InputError("Images need an encoder. Name one, or give rows of features.")

    def _encoder_state(self, keys: DataKeys) -> list[str] | None:
        """A checksum of its weights, and the version of the code that runs it."""
        state = encoders.model_state(keys.image_encoder) if self.encoder else None
        return state and [state.checksum, encoders.image_version(image_encoding(keys))]

    def _features(self, X: Any) -> Iterator[np.ndarray]:
        width = self._examples.images.shape[1]
        if is_features(X):
            features = as_features(X, "X")
            if features.shape[1] != width:
                raise InputError(f"X is {features.shape[1]} wide, and the examples were {width}.")
            yield from np.split(features, range(BLOCK_IMAGES, len(features), BLOCK_IMAGES))
            return
        images = as_images(X)
        for start in range(0, len(images), BLOCK_IMAGES):
            self._require_encoder()
            block = images[start : start + BLOCK_IMAGES]
            pictures, _ = as_pictures(block, self._preprocessing.pixel_range)
            yield self._preprocessing.rows(pictures, no_progress)
