"""A few-shot classifier for scikit-learn, from an encoder alone or from a study's model."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from study.file.config import DataKeys
from study.labelling.assessment import assess
from study.labelling.encoding import Preprocessing, layout_options
from study.labelling.examples import Examples, Scorer, adapted
from study.labelling.familiarity import Familiarity
from study.labelling.inputs import as_images, as_pictures
from study.labelling.learner import DEFAULT_METHOD, Learner, untrained_method
from study.labelling.stored_model import StoredModel, choose_model
from study.labelling.support import Support, read_support
from trainables import encoders
from trainables.data.names import printable
from trainables.encoders.download import OnProgress, no_progress
from trainables.errors import InputError

log = logging.getLogger(__name__)

_FORMAT = 1


@dataclass(eq=False, repr=False)
class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Images are paths, PIL images, or rows of features. See docs/predict.md.

    After `fit`, `classes_` are the labels in the order of `predict_proba`'s columns. `assessment_`
    holds the estimated accuracy, confusions and suspect examples, or is None at one shot.
    """

    encoder: str | Path | None = None
    """A Hugging Face name or a folder. Features need none."""
    method: str = DEFAULT_METHOD
    descriptions: Mapping[Any, str | Sequence[str]] | str | Path | None = None
    """By label, or in a file. A paired encoder reads these, or else the labels themselves."""
    data: Mapping[str, Any] | None = None
    """Keys of a study file's `data`, such as `template` and `precision`."""
    study: str | Path | None = None
    """A study's folder, in place of `encoder`. `cell` and `seed` choose among its models."""
    cell: Mapping[str, object] | None = None
    seed: int | None = None

    def fit(
        self, X: Any = (), y: Any = None, text: Any = None, *, progress: OnProgress = no_progress
    ) -> Self:
        """`X` and `y` are examples and their labels; or `X` alone is a support folder.

        With neither, the classes are those described. `text` is a feature for each class, in the
        images' space: a mapping by label, or rows in the order of the sorted labels.
        """
        options = layout_options(self.data or {}, with_encoder=self.study is None)
        support = read_support(X, y, self.descriptions, text, options)
        stored, learner, steps = self._choose(support, progress)
        worded = support.descriptions is not None or support.classes.dtype.kind in "UO"
        has_text = text is not None or (steps.text_encoding is not None and worded)
        has_text &= learner.method.language == "always"
        support = learner.usable(support, has_text)
        read, features = "no text", None
        if has_text and text is not None:
            read, features = "their text's features", support.text_features(text)
        elif has_text:
            read = "their descriptions" if (texts := support.texts()) else "their names"
            features = steps.text(list(support.shots), texts, progress)
        elif support.descriptions:
            log.warning("%s reads no text here, so the descriptions are not used.", learner.label)

        kept, given = support.sample(), support.images
        names, pictures = [f"X[{row}]" for row in kept], None
        if isinstance(given, np.ndarray):
            images = given[kept]
        elif given:
            pictures, scale = as_pictures([given[row] for row in kept], steps.pixel_range)
            steps = replace(steps, pixel_range=scale)
            images = np.array(steps.rows(pictures, progress))
            if isinstance(given[0], str | Path):
                names = [printable(given[row]) for row in kept]
        else:
            images = np.empty((0, 0 if features is None else features.shape[1]), np.float32)
        shots = np.bincount(support.labels[kept], minlength=len(support.classes))
        self._settle(learner, stored, support.classes, Examples(images, shots, features), names)
        self.preprocessing_, self.pictures_, self.text_read_ = steps, pictures, read
        self._checksum = self._encoder_checksum()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """`[images, classes]`: the logits whose softmax is `predict_proba`."""
        return self.logits(self._rows(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.decision_function(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.decision_function(X).argmax(1)
        return self.classes_[best]

    def unfamiliar(self, X: Any) -> np.ndarray:
        """For each image, whether it is like none of the examples."""
        rows = self._rows(X)
        if self.familiarity_ is None:
            raise InputError("Telling what is unfamiliar takes three different examples.")
        return self.familiarity_.unfamiliar(rows)

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """Calibrated, of what `preprocessing_` gives."""
        expected = len(rows), len(self.classes_)
        scores = self._scorer(rows) if len(rows) else np.empty(expected)
        if scores.shape != expected or not np.isfinite(scores).all():
            raise InputError(
                f"{self.stored_ or self.method} did not give a finite score for each of "
                f"{len(self.classes_)} classes. Use another model, or as many classes and examples "
                "as it was made for."
            )
        return scores / self.temperature_

    def save(self, path: str | Path) -> None:
        """One safetensors file with the examples' features, and so no code and no photo."""
        self._require_fitted()
        if self.stored_:
            raise InputError("A study's model is kept in the study's folder. Fit it from there.")
        arrays = {name: array for name, array in vars(self.examples_).items() if array is not None}
        facts = {
            "format": _FORMAT,
            "parameters": self.get_params() | {"descriptions": None},
            "classes": self.classes_.tolist(),
            "names": self.example_names_,
            "keys": (self.preprocessing_.keys or DataKeys()).model_dump(mode="json"),
            "pixel_range": self.preprocessing_.pixel_range,
            "encoder": self._checksum and [self._checksum],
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
        scale = limits and (limits[0], limits[1])
        loaded.preprocessing_ = Preprocessing(keys if state else None, pixel_range=scale)
        loaded._checksum = loaded._encoder_checksum()
        if state and loaded._checksum != state[0]:
            raise InputError(
                f"The encoder {keys.image_encoder} has changed since {path} was saved, so new "
                "features would not match. Put the earlier model back, or fit again."
            )
        if version != (method := untrained_method(loaded.method)).version:
            log.warning("%s has changed since %s was saved: labels may too.", loaded.method, path)
        loaded._settle(Learner(method), None, classes, examples, names)
        return loaded

    def _choose(
        self, support: Support, progress: OnProgress
    ) -> tuple[StoredModel | None, Learner, Preprocessing]:
        if self.study is None:
            if self.cell or self.seed is not None:
                raise InputError("--cell and --seed choose among a study's models. Remove them.")
            learner = Learner(untrained_method(self.method))
            return None, learner, Preprocessing.of_encoder(self.encoder, self.data or {}, progress)
        shots = len(support.images) / len(support.classes)
        stored = choose_model(Path(self.study), self.method, shots, self.cell or {}, self.seed)
        learner = Learner(type(stored.model.method), stored.model)
        return stored, learner, stored.preprocessing(progress)

    def _settle(
        self,
        learner: Learner,
        stored: StoredModel | None,
        classes: np.ndarray,
        examples: Examples,
        names: list[str],
    ) -> None:
        def fit(examples: Examples) -> Scorer:
            return adapted(learner.model(examples), examples)

        model = learner.model(examples)
        assessment = None if stored else assess(examples, list(map(str, classes)), names, fit)
        calibrated = stored.trial if stored else assessment
        self._scorer, self._shape = adapted(model, examples), model.task.image_shape
        self.temperature_ = (calibrated and calibrated.temperature) or 1.0
        # Outside a binary task's concept, an image is rightly like no example.
        comparable = not (model.pixels or model.task.binary)
        self.familiarity_ = Familiarity.of(examples.images) if comparable else None
        self.classes_ = np.append(classes, f"not {classes[0]}") if model.task.binary else classes
        self.examples_, self.example_names_ = examples, names
        self.assessment_, self.stored_ = assessment, stored

    def _require_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise InputError("This classifier has no classes yet. Call fit first.")

    def _encoder_checksum(self) -> str | None:
        if self.study or (keys := self.preprocessing_.keys) is None:
            return None
        encoders.fetch(keys.image_encoder, "images", no_progress)
        state = encoders.model_state(keys.image_encoder)
        return state and state.checksum

    def _rows(self, X: Any) -> np.ndarray:
        self._require_fitted()
        steps, width = self.preprocessing_, self._shape[0]
        if isinstance(images := as_images(X), np.ndarray):
            if images.shape[1:] != self._shape:
                raise InputError(f"X is {images.shape[1]} wide, and the examples were {width}.")
            return images
        if not images:
            return np.empty((0, width), np.float32)
        return steps.rows(as_pictures(images, steps.pixel_range)[0], no_progress)
