"""What each trial reads: its identity for the trial's key, and its arrays in the cache."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from study.file.config import Data
from study.planning.plan import Cell
from trainables import encoders
from trainables.cache import cached_array, cached_rows, digest, remembered
from trainables.data.pool import Dataset
from trainables.errors import InputError
from trainables.nn.pixels import stored_side, to_pixels
from trainables.text.ablations import BY_COLOR, COLOR_WORDS, SEEDED, ablate, first_descriptions
from trainables.text.vocabulary import build_vocabulary, tokenize
from trainables.text.word_vectors import read_word_vectors

VERSION = 1
"""Part of every trial's key. Raise it when preparation, sampling or the loop changes results."""

Files = dict[str, dict[str, Path]]
"""By split, then by field of `SplitArrays`."""


@dataclass(frozen=True)
class _Text:
    """One split's descriptions as a cell sees them."""

    split: str
    count: int | None
    language: Any
    seed: int


class Inputs:
    def __init__(self, data: Data, dataset: Dataset, progress: encoders.Progress) -> None:
        self._data, self._dataset, self._progress = data, dataset, progress
        self.side = data.pixels or (64 if data.kind.startswith("shapeworld") else 84)
        # A crop or a flip would change what is true of a drawn scene.
        self.augment = (
            not data.kind.startswith("shapeworld") if data.augment is None else data.augment
        )
        self._encoding = encoders.ImageEncoding(
            data.image_encoder, data.image_size, data.image_stage, data.image_grid
        )
        self._encoder = functools.cache(encoders.encoder_identity)
        self._text_digest = functools.cache(self._hash_texts)
        self._image_files = functools.cache(self._prepare_images)
        self._text_file = functools.cache(self._prepare_text)
        self._caption_files = functools.cache(self._prepare_captions)

    def identity(self, cell: Cell, seed: int, test: bool) -> dict[str, Any]:
        """All about the data that decides a result. It loads no encoder."""
        use = cell.entry.method.language
        identity: dict[str, Any] = {"version": VERSION}
        for name in self._split_names(test):
            split = self._dataset.splits[name]
            own: dict[str, Any] = {"images": split.fingerprint}
            if cell.space.backbone != "frozen":
                own["pixels"] = [self.side, self.augment]
            elif split.features is None:
                own["encoder"] = {
                    **asdict(self._encoding),
                    "name": self._encoder(self._encoding.name),
                }
            if use == "always":
                own["text"] = self._text_identity(_text(cell, name, seed))
                own["text_encoder"] = self._encoder(self._data.text_encoder)
            elif use == "training" and name == "train":
                own["text"] = self._text_identity(_text(cell, name, seed))
                own["word_vectors"] = self._vectors_identity
            identity[name] = own
        return identity

    def prepare(self, wanted: Sequence[tuple[Cell, int, bool]]) -> None:
        """Fill the cache for these cells and seeds, loading each encoder once."""
        try:
            for cell, _, test in wanted:
                for name in self._split_names(test):
                    self._image_files(name, cell.space.backbone != "frozen")
            for cell, seed, test in wanted:
                _check_widths(cell, self.files(cell, seed, test)["train"])
        finally:
            encoders.release()

    def files(self, cell: Cell, seed: int, test: bool) -> Files:
        """A trial's arrays. Without `test`, no test split is among them."""
        use, files = cell.entry.method.language, {}
        for name in self._split_names(test):
            files[name] = dict(self._image_files(name, cell.space.backbone != "frozen"))
            if use == "always":
                files[name]["text"] = self._text_file(_text(cell, name, seed))
            elif use == "training" and name == "train":
                files[name] |= self._caption_files(_text(cell, name, seed))[1]
        return files

    def vocabulary(self, cell: Cell, seed: int) -> tuple[str, ...]:
        if cell.entry.method.language != "training":
            return ()
        return self._caption_files(_text(cell, "train", seed))[0]

    def _split_names(self, test: bool) -> list[str]:
        return [name for name in self._dataset.splits if test or not name.startswith("test")]

    def _hash_texts(self, split: str, count: int | None) -> str:
        return digest(first_descriptions(self._dataset.splits[split].texts, count))

    def _text_identity(self, text: _Text) -> list[Any]:
        colors = (
            sorted(self._data.color_words or COLOR_WORDS) if text.language in BY_COLOR else None
        )
        return [self._text_digest(text.split, text.count), text.language, text.seed, colors]

    def _texts(self, text: _Text) -> list[list[str]]:
        kept = first_descriptions(self._dataset.splits[text.split].texts, text.count)
        return ablate(kept, text.language, text.seed, self._data.color_words or COLOR_WORDS)

    @functools.cached_property
    def _vectors_identity(self) -> str | None:
        if self._data.word_vectors is None:
            return None
        path = Path(self._data.word_vectors)

        def content() -> str:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return remembered("word vectors", [path], content)

    def _prepare_images(self, name: str, pixels: bool) -> dict[str, Path]:
        split = self._dataset.splits[name]
        layout = {
            "members": lambda: np.concatenate(split.members).astype(np.int64),
            "offsets": lambda: np.cumsum([0, *map(len, split.members)]),
        }
        if split.queries is not None:
            layout["queries"] = lambda: np.asarray(split.queries, dtype=np.int64)
        files = {f: cached_array(digest(split.fingerprint, f), make) for f, make in layout.items()}
        if not pixels:
            images = encoders.image_features(split, self._encoding, self._progress)
            return {**files, "images": images}
        pictures, side = split.pictures, stored_side(self.side, self.augment)
        assert pictures is not None

        def blocks() -> Iterator[np.ndarray]:
            for index in range(len(pictures)):
                yield to_pixels(pictures.read(index), side)[None]
                self._progress(f"Reading {name} images", index + 1, len(pictures))

        key = digest(VERSION, split.fingerprint, "pixels", side)
        return {**files, "images": cached_rows(key, len(pictures), blocks)}

    def _prepare_text(self, text: _Text) -> Path:
        name = self._data.text_encoder
        return cached_array(
            digest(VERSION, self._text_identity(text), self._encoder(name)),
            lambda: encoders.class_text_features(self._texts(text), name, self._progress),
        )

    def _prepare_captions(self, text: _Text) -> tuple[tuple[str, ...], dict[str, Path]]:
        texts = self._texts(text)
        vocabulary = build_vocabulary(texts)
        key = digest(VERSION, self._text_identity(text), "captions")
        files = {"captions": cached_array(key, lambda: tokenize(texts, vocabulary))}
        if vectors := self._data.word_vectors:
            files["word_vectors"] = cached_array(
                digest(self._vectors_identity, vocabulary),
                lambda: read_word_vectors(Path(vectors), vocabulary),
            )
        return vocabulary, files


def _text(cell: Cell, split: str, seed: int) -> _Text:
    language = cell.axes["language"]
    return _Text(split, cell.descriptions, language, seed if language in SEEDED else 0)


def _check_widths(cell: Cell, train: dict[str, Path]) -> None:
    def width(field: str) -> int:
        return np.load(train[field], mmap_mode="r").shape[1]

    if "word_vectors" in train and "word_width" in cell.space.start:
        wide = width("word_vectors")
        if cell.space.start["word_width"] != wide or "word_width" in cell.space.ranges:
            raise InputError(
                f"data.word_vectors holds vectors {wide} wide. "
                f"Set `methods.{cell.entry.name}.word_width: {wide}`."
            )
    if cell.entry.method.paired and width("images") != width("text"):
        raise InputError(
            f"{cell.entry.label} compares image and text features, but they are {width('images')} "
            f"and {width('text')} wide. Use a paired encoder, without `data.image_stage`."
        )
