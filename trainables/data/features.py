"""Features that the user computed: an `.npz` with a row and a label for each image."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trainables.cache import digest
from trainables.data.descriptions import read_descriptions
from trainables.data.names import check_distinct, name_as_text
from trainables.data.pool import PART_OF_NAME, PARTS, Members, Pool, split_of_classes
from trainables.errors import InputError

_BLOCK_ROWS = 2048
_SAVING = "Save it with numpy.savez(file, features=..., labels=...)."


@dataclass(frozen=True)
class Options:
    path: Path | None = None
    """An `.npz` with `features` and `labels`, and perhaps `classes`, `split` and `text`."""
    descriptions: Path | None = None
    """Text for the text encoder, where the file has no `text`."""


@dataclass(frozen=True)
class FeatureRows:
    """Some rows of an array in memory."""

    table: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "FeatureRows":
        return cls(table, np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), _BLOCK_ROWS):
            yield np.ascontiguousarray(self.table[self.rows[start : start + _BLOCK_ROWS]], "<f4")

    def take(self, rows: np.ndarray) -> "FeatureRows":
        return FeatureRows(self.table, self.rows[rows])

    def fingerprint(self, members: Members) -> str:
        content = hashlib.sha256()
        for block in self.blocks():
            content.update(block.data)
        return digest(content.hexdigest(), self.table.shape[1], [m.tolist() for m in members])

    def name(self, index: int) -> str:
        return f"row {self.rows[index]}"


def read(options: Options) -> Pool:
    if (path := options.path) is None:
        raise InputError(
            f"The data kind features needs an .npz file, as data.path or --data. {_SAVING}"
        )
    arrays = _arrays(path)
    features = _matrix(path, arrays, "features")
    text = _matrix(path, arrays, "text").astype(np.float32) if "text" in arrays else None
    labels = _labels(path, arrays, len(features))
    if "classes" in arrays:
        classes = _words(path, arrays, "classes")
        check_distinct(classes)
    elif text is not None:
        classes = [str(number) for number in range(len(text))]
    else:
        numbers, labels = np.unique(labels, return_inverse=True)
        classes = [str(number) for number in numbers]
    if text is not None and len(text) != len(classes):
        raise InputError(
            f"{path}: `text` has {len(text)} rows for {len(classes)} classes. Give one per class."
        )
    if labels.max() >= len(classes):
        raise InputError(
            f"{path}: `labels` goes up to {labels.max()}, and there are {len(classes)} classes. "
            "Number them from 0."
        )
    if options.descriptions and text is not None:
        raise InputError(f"{path} has its own `text`. Remove it, or remove data.descriptions.")
    if options.descriptions:
        texts = read_descriptions(options.descriptions, classes)
    else:
        texts = tuple((name_as_text(name),) if "classes" in arrays else () for name in classes)
    order = np.argsort(labels, kind="stable")
    members = tuple(np.split(order, np.bincount(labels, minlength=len(classes)).cumsum()[:-1]))
    parts = _parts(path, arrays, len(features)) if "split" in arrays else None
    class_split = None if parts is None else split_of_classes(members, parts)
    return Pool(
        label=path.stem,
        classes=tuple(classes),
        members=members,
        texts=texts,
        features=FeatureRows.of(features),
        text_features=text,
        described=bool(options.descriptions) or text is not None,
        class_split=class_split,
        image_split=None if class_split else parts,
    )


def _arrays(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            present = [name.removesuffix(".npy") for name in archive.namelist()]
            for name in {"features", "labels", "classes", "split", "text"}.intersection(present):
                with archive.open(f"{name}.npy") as file:
                    try:
                        arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                    except ValueError as error:
                        raise InputError(
                            f"{path}: `{name}` cannot be read ({error}). Nothing is unpickled, so "
                            "save numbers, or text as numpy.array(names, dtype=str)."
                        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give an .npz file.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise InputError(f"{path} is not a whole .npz file ({error}). {_SAVING}") from None
    for name in ("features", "labels"):
        if name not in arrays:
            raise InputError(f"{path} has no array `{name}`, only {present[:10]}. {_SAVING}")
    return arrays


def _matrix(path: Path, arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    array = arrays[name]
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"{path}: `{name}` must be numbers of shape [rows, width], and is {array.dtype} of "
            f"shape {list(array.shape)}."
        )
    largest = np.finfo(np.float32).max
    if not (finite := (array.max(1) <= largest) & (array.min(1) >= -largest)).all():
        raise InputError(f"{path}: row {finite.argmin()} of `{name}` is not finite. Remove it.")
    return array


def _labels(path: Path, arrays: dict[str, np.ndarray], rows: int) -> np.ndarray:
    labels = arrays["labels"]
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{path}: `labels` has shape {list(labels.shape)}. Give one number for each of the "
            f"{rows:,} rows of `features`."
        )
    if labels.dtype.kind not in "biuf" or not ((labels >= 0) & (labels % 1 == 0)).all():
        raise InputError(
            f"{path}: `labels` must be whole numbers from 0. Put the classes' names in `classes`."
        )
    return labels.ravel().astype(np.int64)


def _words(path: Path, arrays: dict[str, np.ndarray], name: str) -> list[str]:
    if (array := arrays[name]).ndim != 1:
        raise InputError(f"{path}: `{name}` must be a list, and has shape {list(array.shape)}.")
    values = array.tolist()
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


def _parts(path: Path, arrays: dict[str, np.ndarray], rows: int) -> np.ndarray:
    names = [name.strip().lower() for name in _words(path, arrays, "split")]
    if len(names) != rows:
        raise InputError(f"{path}: `split` has {len(names):,} entries for {rows:,} rows.")
    for name in sorted(set(names) - PART_OF_NAME.keys()):
        raise InputError(f"{path}: `split` holds {name!r}. Use train, val and test.")
    return np.array([PARTS.index(PART_OF_NAME[name]) for name in names])
