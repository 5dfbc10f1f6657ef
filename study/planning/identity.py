"""What decides a trial's result, and so its key. Nothing else in the project hashes a trial.

A released key never changes. So every part of one is named here, field by field, and whatever is
added later enters only where it departs from the value that changes nothing. Where a result has to
change, raise the version of the method, the encoder's path or the protocol.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from study.file.config import Config
from study.planning.cell import Cell
from study.planning.plan import Group
from study.planning.preparation import image_encoding, pixel_view, text_encoding
from trainables import encoders
from trainables.cache import digest, remembered
from trainables.data.pool import Split
from trainables.methods.base import Method, Settings, TrainedSettings
from trainables.methods.registry import MethodSource
from trainables.protocols.all_classes import AllClasses
from trainables.protocols.base import Protocol
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks
from trainables.text.ablations import BY_COLOR
from trainables.text.class_text import TextChoice

_TRAIN_KEYS = ("steps", "eval_every", "select", "patience", "precision")
_TRAINED = "scaling lr weight_decay batch train_queries"
_ADAPTED = f"{_TRAINED} hidden width dropout inner_lr inner_steps test_inner_steps first_order"
_DECODING = f"{_TRAINED} backbone dense_width language_weight decoder_width word_width decode_from"
_FORMAT_1_SETTINGS = {
    "protonet": f"{_TRAINED} width",
    "am3": f"{_TRAINED} width hidden dropout",
    "maml": _ADAPTED,
    "anil": _ADAPTED,
    "fumi": f"{_ADAPTED} text_hidden",
    "meta": f"{_TRAINED} backbone dense_width",
    "lsl": _DECODING,
    "l3": f"{_DECODING} candidates",
    "simpleshot": "scaling distance scale",
    "logistic": "scaling c",
    "cross_modal": "scaling c",
    "ridge": f"{_TRAINED} width dropout ridge scale",
    "zero_shot": "scaling scale",
    "text_prior": "scaling power shrinkage amplify ridge text_shots hubness scale",
}
"""These are in a key at any value. Any other setting is, only where it is not at its default."""


class Identity:
    """It loads no encoder."""

    def __init__(self, config: Config) -> None:
        self._train = {key: getattr(config.train, key) for key in _TRAIN_KEYS}
        self._train |= _later(episodes=(config.train.episodes, None))
        self._train |= _later(untrained_checkpoint=(config.search.halving, False))
        self._encoder = functools.cache(encoders.encoder_identity)
        self._image_version = functools.cache(encoders.image_version)
        self._text_version = functools.cache(encoders.text_version)
        self._word_vectors = functools.cache(word_vectors_identity)
        self._texts: dict[tuple[int, int, TextChoice], list[Any]] = {}

    def search_id(self, group: Group, seed: int) -> str:
        anchor, halving = group.anchor, ["halving"] if group.finalists else []
        start = keyed_settings(anchor.entry.source, anchor.space.start)
        experiment = self._experiment(anchor, seed, test=False)
        return digest(experiment, start, anchor.space.ranges, *halving)

    def seed_key(self, cell: Cell, seed: int, settings: Mapping[str, Any]) -> str:
        return self._seed_key(cell, seed, settings, cell.protocol)

    def training_key(self, cell: Cell, seed: int, settings: Mapping[str, Any]) -> str:
        """The key of the trial that trains the same model, and tests it at its own ways."""
        protocol = cell.protocol
        if isinstance(protocol, NWayEpisodes):
            protocol = dataclasses.replace(protocol, test_ways=None)
        return self._seed_key(cell, seed, settings, protocol)

    def versions(self, cell: Cell) -> dict[str, str]:
        """The code that decides the cell's results and has changed since format 1, by name."""
        found = {
            f"the method {name}": str(version)
            for name, version in _raised_versions(cell.entry.method).items()
        }
        found[f"the protocol {cell.protocol.name}"] = str(cell.protocol.version)
        if not (cell.space.pixels or cell.data.own_features):
            images = image_encoding(cell.data.keys)
            found[f"encoding images with {images.name}"] = self._image_version(images)
        if cell.language_use == "always" and not cell.data.own_text_features:
            text = text_encoding(cell.data.keys)
            found[f"encoding text with {text.name}"] = self._text_version(text)
        return {name: version for name, version in found.items() if version != "1"}

    def _seed_key(
        self, cell: Cell, seed: int, settings: Mapping[str, Any], protocol: Protocol
    ) -> str:
        keyed = keyed_settings(cell.entry.source, settings)
        return digest(self._experiment(cell, seed, test=True), keyed, *_test_size(protocol))

    def _experiment(self, cell: Cell, seed: int, test: bool) -> list[Any]:
        protocol = _protocol_fields(cell.protocol)
        protocol |= self._train if cell.entry.method.trains() else {}
        data: dict[str, Any] = {"version": cell.protocol.version}
        for name, split in cell.data.given(cell.protocol, seed, test).items():
            data[name] = self._images(cell, split) | self._language(cell, name, split, seed)
        return [cell.entry.name, method_version(cell.entry.source), protocol, data, seed]

    def _images(self, cell: Cell, split: Split) -> dict[str, Any]:
        found: dict[str, Any] = {"images": split.fingerprint}
        if cell.space.pixels:
            found["pixels"] = list(pixel_view(cell.data.keys))
        elif split.features is None:
            encoding = image_encoding(cell.data.keys)
            found["encoder"] = {
                "name": self._encoder(encoding.name),
                "size": encoding.size,
                "stage": encoding.stage,
                "grid": encoding.grid,
                **_later(precision=(encoding.precision, "float32")),
                **_later(fast_jpeg=(encoding.fast_jpeg, False)),
                **_later(version=(self._image_version(encoding), "1")),
            }
        return found

    def _language(self, cell: Cell, name: str, split: Split, seed: int) -> dict[str, Any]:
        if (choice := cell.text_choice(name, seed)) is None:
            return {}
        if cell.language_use == "training":
            vectors = self._word_vectors(cell.data.keys.word_vectors)
            return {"text": self._text(split, choice), "word_vectors": vectors}
        if split.text_features is not None:
            content = hashlib.sha256(split.text_features.tobytes()).hexdigest()
            return {"text_features": [content, choice.language, choice.seed]}
        encoding = text_encoding(cell.data.keys)
        return {
            "text": self._text(split, choice),
            "text_encoder": self._encoder(encoding.name),
            **_later(text_precision=(encoding.precision, "float32")),
            **_later(text_version=(self._text_version(encoding), "1")),
        }

    def _text(self, split: Split, choice: TextChoice) -> list[Any]:
        # The plan keeps every split alive, so no two share these addresses.
        if (key := (id(split.classes), id(split.texts), choice)) not in self._texts:
            colors = sorted(choice.colors) if choice.language in BY_COLOR else None
            names = [choice.names(split)] if choice.language == "no_names" else []
            pairs = (
                [choice.image_captions(split).tolist()] if choice.language == "per_image" else []
            )
            content = digest(choice.before_ablation(split), *names, *pairs)
            self._texts[key] = [content, choice.language, choice.seed, colors]
        return self._texts[key]


def search_trial_key(search_id: str, number: int, history: str) -> str:
    """It covers the history that chose the settings. So when a crashed trial later succeeds, the
    trials that should have seen it run anew, as if it had never crashed."""
    return digest(search_id, number, history)


def rerun_key(finalist_key: str, seed: int) -> str:
    return digest(finalist_key, "rerun", seed)


def longer_history(history: str, key: str, crashed: bool) -> str:
    return digest(history, key, crashed)


def method_version(source: MethodSource) -> str:
    method = source.load()
    if source.code is None:
        return ", ".join(f"{name} {n}" for name, n in _raised_versions(method).items()) or "1"
    inherited = [vars(base)["version"] for base in method.__mro__ if "version" in vars(base)]
    return digest(source.code, source.class_name, inherited, *source.modules)


def keyed_settings(source: MethodSource, settings: Mapping[str, Any]) -> dict[str, Any]:
    shape = source.load().Settings
    defaults = {field.name: field.default for field in dataclasses.fields(shape)}
    if source.code is None:
        always = set(_FORMAT_1_SETTINGS.get(source.name, "").split())
    else:  # Its source is in the key, so only what it inherits can be added behind its back.
        bases = [base for base in shape.__mro__ if base not in (Settings, TrainedSettings)]
        always = {name for base in bases for name in vars(base).get("__annotations__", {})}
        always |= set(_TRAINED.split())
    return {name: at for name, at in settings.items() if name in always or at != defaults[name]}


def word_vectors_identity(file: str | None) -> str | None:
    def content() -> str:
        with Path(str(file)).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return None if file is None else remembered("word vectors", [Path(file)], content)


def _raised_versions(method: type[Method]) -> dict[str, int]:
    """Of the method, its bases, and those whose code it borrows."""
    lineage = [base for each in (method, *method.borrows_from) for base in each.__mro__]
    versions = {base.__name__: vars(base).get("version", 1) for base in lineage}
    return {name: versions[name] for name in sorted(versions) if versions[name] != 1}


def _protocol_fields(protocol: Protocol) -> dict[str, Any]:
    match protocol:
        case NWayEpisodes(shots, ways, queries, val_episodes):
            sizes = {"binary": False, "ways": ways, "queries": queries}
        case YesNoTasks(shots, val_episodes):
            sizes = {"binary": True, "ways": 1, "queries": 1}
        case AllClasses(shots):  # Its splits' fingerprints say all the rest.
            return {"protocol": protocol.name, "shots": shots}
        case _:
            raise NotImplementedError(protocol.name)
    return {**sizes, "shots": shots, "val_episodes": val_episodes}


def _test_size(protocol: Protocol) -> list[int]:
    if isinstance(protocol, NWayEpisodes) and protocol.test_ways:
        return [protocol.test_episodes, protocol.test_ways]
    return [protocol.test_episodes] if isinstance(protocol, NWayEpisodes | YesNoTasks) else []


def _later(**fields: tuple[Any, Any]) -> dict[str, Any]:
    """Fields added since format 1, each with the value at which it is no part of a key."""
    return {name: value for name, (value, neutral) in fields.items() if value != neutral}
