"""The arrays that each trial reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from study.planning.cell import PlannedCell
from study.planning.identity import word_vectors_identity
from study.planning.preparation import class_text, image_array, image_encoding, shared_array
from trainables import encoders
from trainables.cache import cached_array, digest
from trainables.data.pool import Split
from trainables.encoders.download import Reads
from trainables.errors import InputError
from trainables.text.class_text import TextChoice
from trainables.text.vocabulary import build_vocabulary, tokenize
from trainables.text.word_vectors import read_word_vectors

Files = dict[str, dict[str, Path]]
"""By split, then by field of `SplitArrays`."""


class Need(NamedTuple):
    """A trial that may yet run."""

    cell: PlannedCell
    seed: int
    test: bool

    @property
    def splits(self) -> dict[str, Split]:
        return self.cell.data.given(self.cell.protocol, self.seed, self.test)


class Inputs:
    def __init__(self, progress: encoders.OnProgress) -> None:
        self._progress = progress
        self._images: dict[tuple[Any, ...], dict[str, Path]] = {}
        self._text: dict[tuple[Any, ...], Path] = {}
        self._captions: dict[tuple[Any, ...], tuple[tuple[str, ...], dict[str, Path]]] = {}

    def fetch_encoders(self, needs: Sequence[Need]) -> None:
        wanted: set[tuple[str, Reads]] = set()
        for cell in {need.cell for need in needs}:
            if not (cell.space.pixels or cell.data.own_features):
                wanted.add((cell.data.keys.image_encoder, "images"))
            if cell.language_use == "always" and not cell.data.own_text_features:
                wanted.add((cell.data.keys.text_encoder, "text"))
        for name, reads in sorted(wanted):
            encoders.fetch(name, reads, self._progress)

    def prepare(self, needs: Sequence[Need]) -> None:
        """Fill the cache, loading each encoder once."""
        try:
            for need in sorted(needs, key=lambda need: repr(image_encoding(need.cell.data.keys))):
                for split in need.splits.values():
                    self._image_files(need.cell, split)
            for need in sorted(needs, key=lambda need: need.cell.data.keys.text_encoder):
                _check_widths(need.cell, self.files(need)["train"])
        finally:
            encoders.release()

    def files(self, need: Need) -> Files:
        cell, files = need.cell, {}
        for name, split in need.splits.items():
            files[name] = dict(self._image_files(cell, split))
            if (choice := cell.text_choice(name, need.seed)) and cell.language_use == "always":
                files[name]["text"] = self._text_file(cell, split, choice)
            elif choice and name == "train":
                files[name] |= self._caption_files(cell, split, choice)[1]
            elif choice:
                tokens = tokenize(choice.texts(split), self.vocabulary(cell, need.seed))
                files[name]["captions"] = shared_array(tokens)
        if "images" not in files["train"]:  # At 0 shots of all classes, only its width matters.
            other = next(fields["images"] for fields in files.values() if "images" in fields)
            files["train"]["images"] = shared_array(np.array(np.load(other, mmap_mode="r")[:0]))
        return files

    def vocabulary(self, cell: PlannedCell, seed: int) -> tuple[str, ...]:
        if cell.language_use != "training" or not (choice := cell.text_choice("train", seed)):
            return ()
        return self._caption_files(cell, cell.data.splits["train"], choice)[0]

    def _image_files(self, cell: PlannedCell, split: Split) -> dict[str, Path]:
        if (key := (cell.data, split.fingerprint, cell.space.pixels)) not in self._images:
            layout = {
                "members": np.concatenate(split.members),
                "offsets": np.cumsum([0, *map(len, split.members)]),
                **({} if split.queries is None else {"queries": split.queries}),
            }
            files = {name: shared_array(array.astype(np.int64)) for name, array in layout.items()}
            if len(split):
                files["images"] = image_array(
                    split, cell.data.keys, cell.space.pixels, self._progress
                )
            self._images[key] = files
        return self._images[key]

    def _text_file(self, cell: PlannedCell, split: Split, choice: TextChoice) -> Path:
        if (key := (cell.data, id(split.classes), choice)) not in self._text:
            self._text[key] = shared_array(
                class_text(split, choice, cell.data.keys, self._progress)
            )
        return self._text[key]

    def _caption_files(
        self, cell: PlannedCell, split: Split, choice: TextChoice
    ) -> tuple[tuple[str, ...], dict[str, Path]]:
        if (key := (cell.data, choice)) not in self._captions:
            texts = choice.texts(split)
            vocabulary = build_vocabulary(texts)
            files = {"captions": shared_array(tokenize(texts, vocabulary))}
            if choice.language == "per_image":
                files["image_captions"] = shared_array(choice.image_captions(split))
            if vectors := cell.data.keys.word_vectors:
                files["word_vectors"] = cached_array(
                    digest(word_vectors_identity(vectors), vocabulary),
                    lambda: read_word_vectors(Path(vectors), vocabulary),
                )
            self._captions[key] = vocabulary, files
        return self._captions[key]


def splits_to_encode(needs: Sequence[Need]) -> Iterator[tuple[encoders.ImageEncoding, Split]]:
    """Each split of pictures that a frozen encoder must see, once."""
    yielded = set()
    for need in needs:
        if not (need.cell.space.pixels or need.cell.data.own_features):
            encoding = image_encoding(need.cell.data.keys)
            for split in need.splits.values():
                if (encoding, split.fingerprint) not in yielded:
                    yielded.add((encoding, split.fingerprint))
                    yield encoding, split


def _check_widths(cell: PlannedCell, train: dict[str, Path]) -> None:
    def width(field: str) -> int:
        return np.load(train[field], mmap_mode="r").shape[1]

    method = cell.entry.method
    if "word_vectors" in train and (setting := method.word_vector_width):
        wide = width("word_vectors")
        if cell.space.start[setting] != wide or setting in cell.space.ranges:
            raise InputError(
                f"data.word_vectors holds vectors {wide} wide. "
                f"Set `methods.{cell.entry.name}.{setting}: {wide}`."
            )
    compares = (method.paired or method.text_only_if_paired) and "text" in train
    if compares and width("images") != width("text"):
        raise InputError(
            f"{cell.entry.label} compares image and text features, but they are {width('images')} "
            f"and {width('text')} wide. Use a paired encoder, without `data.image_stage`."
        )
