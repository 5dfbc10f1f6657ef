"""Features that the user computed: an `.npz` with a row and a label for each image."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainables.cache import digest
from trainables.data.copies import without_copies
from trainables.data.descriptions import read_descriptions
from trainables.data.names import check_distinct, name_as_text
from trainables.data.pool import PART_OF_NAME, PARTS, Members, Pool, with_published_split
from trainables.errors import InputError

_BLOCK_ROWS = 2048
_LARGEST = 1e8
"""Methods raise features to the fourth power, in float32."""
_SAVING = "Save it with numpy.savez(file, features=..., labels=...)."


@dataclass(frozen=True)
class FeaturesOptions:
    path: Path | None = None
    """An `.npz` with `features` and `labels`, and perhaps `classes`, `split` and `text`."""
    descriptions: Path | None = None
    """Text for the text encoder, where the file has no `text`."""


@dataclass(frozen=True)
class FeatureRows:
    """Some rows of an array, in memory or on disk."""

    table: Any
    rows: np.ndarray
    ids: Sequence[str]
    """A hash of every row of `table`."""

    @classmethod
    def of(cls, table: Any, checked_as: str = "") -> "FeatureRows":
        """Given what to call the table, it refuses values that no method could compute with."""
        ids: list[str] = []
        peaks: list[float] = []
        for block in cls(table, np.arange(len(table)), ()).blocks():
            ids += (hashlib.sha256(row).hexdigest()[:20] for row in block + 0)  # -0.0 + 0 is 0.0.
            peaks += np.abs(block).max(1).tolist()
        if checked_as and not 1 / _LARGEST <= peaks[row := np.argmax(peaks)] <= _LARGEST:
            found = f"reaches {peaks[row]:.3g}, in row {row}" if peaks[row] else "is all zero"
            raise InputError(
                f"{checked_as} {found}. Its largest value must be finite, and from "
                f"{1 / _LARGEST:g} to {_LARGEST:g} in size. Compute or scale the features anew."
            )
        return cls(table, np.arange(len(table)), ids)

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), _BLOCK_ROWS):
            yield np.ascontiguousarray(self.table[self.rows[start : start + _BLOCK_ROWS]], "<f4")

    def take(self, rows: np.ndarray) -> "FeatureRows":
        return FeatureRows(self.table, self.rows[rows], self.ids)

    def fingerprint(self, members: Members) -> str:
        return digest([self.ids[row] for row in self.rows], [rows.tolist() for rows in members])

    def name(self, index: int) -> str:
        return f"row {self.rows[index]}"


def read_features(options: FeaturesOptions) -> Pool:
    if (path := options.path) is None:
        raise InputError(
            f"The data kind features needs an .npz file, as data.path or --data. {_SAVING}"
        )
    arrays = _arrays(path)
    features = _rows(path, arrays, "features")
    text = _rows(path, arrays, "text").table.astype(np.float32) if "text" in arrays else None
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
    labels = labels.astype(np.int64)
    order = np.argsort(labels, kind="stable")
    members = tuple(np.split(order, np.bincount(labels, minlength=len(classes)).cumsum()[:-1]))
    pool = Pool(
        label=path.stem,
        classes=tuple(classes),
        members=members,
        texts=texts,
        features=features,
        text_features=text,
        described=bool(options.descriptions) or text is not None,
    )
    if "split" in arrays:
        pool = with_published_split(pool, _parts(path, arrays, len(features)))
    return without_copies(pool, features.ids)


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


@np.errstate(over="ignore")
def _rows(path: Path, arrays: dict[str, np.ndarray], name: str) -> FeatureRows:
    array = arrays[name]
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"{path}: `{name}` must be numbers of shape [rows, width], and is {array.dtype} of "
            f"shape {list(array.shape)}."
        )
    return FeatureRows.of(array, f"`{name}` in {path}")


@np.errstate(invalid="ignore")
def _labels(path: Path, arrays: dict[str, np.ndarray], rows: int) -> np.ndarray:
    labels = arrays["labels"]
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{path}: `labels` has shape {list(labels.shape)}. Give one number for each of the "
            f"{rows:,} rows of `features`."
        )
    if labels.dtype.kind not in "biuf" or not (labels.astype(np.uint64) == labels).all():
        raise InputError(
            f"{path}: `labels` must be whole numbers from 0. Put the classes' names in `classes`."
        )
    return labels.ravel().astype(np.uint64)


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
