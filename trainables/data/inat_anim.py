"""iNat-Anim (Jackson et al. 2022), read from the image features that it is published with."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trainables.cache import digest, remembered
from trainables.data.descriptions import tidy
from trainables.data.pool import Members, Pool
from trainables.errors import InputError

_SOURCE = "The data set is at https://doi.org/10.5281/zenodo.6703088."
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Options:
    path: Path | None = None
    """The folder that holds `inat_anim.json` and the features, or `iNat-Anim/` with them in it."""
    text: Literal["description", "name", "common_name"] = "description"
    features: Literal["resnet-152", "resnet-34"] = "resnet-152"


@dataclass(frozen=True)
class _Rows:
    """Some rows of a features file."""

    file: Path
    chosen: np.ndarray
    """For every row of the file, whether it is one of them."""

    def __len__(self) -> int:
        return int(self.chosen.sum())

    def blocks(self) -> Iterator[np.ndarray]:
        for rows, block in _blocks(self.file, len(self.chosen)):
            if self.chosen[rows].any():
                yield block[self.chosen[rows]]

    def take(self, rows: np.ndarray) -> "_Rows":
        chosen = np.zeros_like(self.chosen)
        chosen[self._numbers[rows]] = True
        return _Rows(self.file, chosen)

    def name(self, index: int) -> str:
        return f"image {self._numbers[index]}"

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.flatnonzero(self.chosen)

    def fingerprint(self, members: Members) -> str:
        def compute() -> str:
            content = hashlib.sha256()
            for block in self.blocks():
                content.update(block.data)
            return content.hexdigest()

        purpose = ("inat_anim rows", hashlib.sha256(self.chosen.tobytes()).hexdigest())
        content = remembered(purpose, [self.file], compute)
        return digest(content, [images.tolist() for images in members])


def read(options: Options) -> Pool:
    index = _find(options.path, "inat_anim.json")
    file = _find(options.path, f"image_embeddings_{options.features}.hdf5")
    summary = json.loads(remembered("inat_anim index", [index], lambda: _summarise(index)))
    categories, labels = summary["categories"], np.array(summary["labels"], dtype=np.int64)
    texts = tuple((_text(index, category, options.text),) for category in categories)
    remembered("inat_anim check", [index, file], lambda: _check_finite(file, len(labels)))
    return Pool(
        label="iNat-Anim",
        classes=tuple(category["name"] for category in categories),
        members=tuple(np.flatnonzero(labels == number) for number in range(len(categories))),
        texts=texts,
        features=_Rows(file, np.ones(len(labels), dtype=bool)),
        class_split=_authors_split(len(categories)),
    )


def _authors_split(classes: int) -> dict[str, list[int]]:
    order = np.random.RandomState(0).permutation(classes)
    train, val, test = np.split(order, [classes * 3 // 5, classes * 4 // 5])
    return {"train": train.tolist(), "val": val.tolist(), "test": test.tolist()}


def _find(folder: Path | None, name: str) -> Path:
    fix = "Give the folder of the unpacked data set as data.path or --data."
    if folder is None:
        raise InputError(f"The data kind inat_anim needs its files. {fix} {_SOURCE}")
    for file in (folder / name, folder / "iNat-Anim" / name):
        if file.is_file():
            return file
    raise InputError(f"There is no {name} in {folder}. {fix} {_SOURCE}")


def _summarise(index: Path) -> str:
    """The categories and each image's category, which load much faster than the whole index."""
    try:
        document = json.loads(index.read_bytes())
        categories = sorted(document["categories"], key=lambda category: category["id"])
        position = {category["id"]: number for number, category in enumerate(categories)}
        label = {
            note["image_id"]: position[note["category_id"]] for note in document["annotations"]
        }
        labels = [label[image] for image in range(len(document["images"]))]
        categories = [{**category, "name": str(category["name"])} for category in categories]
    except (OSError, ValueError, TypeError, KeyError) as error:
        reason = f"it lacks the key or id {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{index} is not iNat-Anim's index: {reason}. {_SOURCE}") from None
    return json.dumps({"categories": categories, "labels": labels})


def _text(index: Path, category: dict[str, Any], key: str) -> str:
    where = f"{index}, class {category['name']!r}"
    if not isinstance(text := category.get(key), str) or not text.strip():
        raise InputError(f"{where}: there is no {key}. Add it, or set data.text to another field.")
    return tidy(text, where)


def _blocks(file: Path, images: int) -> Iterator[tuple[slice, np.ndarray]]:
    import h5py

    try:
        with h5py.File(file, "r") as opened:
            table = opened.get("images")
            shape: tuple[int, ...] = getattr(table, "shape", None) or ()
            if len(shape) != 2 or shape[0] != images:
                raise InputError(
                    f"{file} should hold a dataset 'images' with a row for each of the {images:,} "
                    f"images in inat_anim.json, and holds {shape or 'none'}. {_SOURCE}"
                )
            for start in range(0, images, _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                yield rows, np.asarray(table[rows], dtype=np.float32)
    except (OSError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Download it again. {_SOURCE}") from None


def _check_finite(file: Path, images: int) -> str:
    for rows, block in _blocks(file, images):
        if not (finite := np.isfinite(block).all(1)).all():
            raise InputError(
                f"{file}: the features of image {rows.start + finite.argmin()} are not finite. "
                f"Download it again. {_SOURCE}"
            )
    return "finite"
