"""Word vectors from a GloVe text file."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from trainables.errors import InputError

_LAYOUT = "Word vectors must be unzipped UTF-8 text: on each line a word, then its numbers."


def read_word_vectors(path: Path | str, vocabulary: Sequence[str]) -> np.ndarray:
    """Float32 `[len(vocabulary), width]`, with a row of NaN for each word that the file lacks.

    A word takes its first entry in lower case or, failing that, its first in any case.
    """
    wanted = set(vocabulary)
    exact: dict[str, np.ndarray] = {}
    other_case: dict[str, np.ndarray] = {}
    for line, word, fields in _entries(Path(path)):
        if word.lower() in wanted:
            if not all(map(_is_number, fields)):
                raise InputError(f"{path}, line {line}: a value is not a number. {_LAYOUT}")
            found = exact if word in wanted else other_case
            found.setdefault(word.lower(), np.array([float(field) for field in fields], np.float32))
    known = other_case | exact
    if not known:
        raise InputError(f"{path} holds no word of the training descriptions. {_LAYOUT}")
    missing = np.full_like(next(iter(known.values())), np.nan)
    return np.stack([known.get(word, missing) for word in vocabulary])


def _entries(path: Path) -> Iterator[tuple[int, str, list[bytes]]]:
    """Each line's number, word and values. The header or the first line sets the width."""
    width = 0
    for line, fields in _lines(path):
        if not width and len(fields) == 2 and all(field.isdigit() for field in fields):
            width = int(fields[1])
            continue
        width = width or len(list(takewhile(_is_number, reversed(fields[1:]))))
        if not width:
            raise InputError(f"{path}, line {line}: found no numbers. {_LAYOUT}")
        word = fields[:-width]
        # A word may hold spaces, as "route 66" does, but "cat 0.25" is a value too many.
        if not word or (len(word) > 1 and _is_number(word[-1]) and not word[-1].isdigit()):
            raise InputError(
                f"{path}, line {line}: expected a word and {width} numbers, as on the first line, "
                f"but found {len(fields) - 1} values. {_LAYOUT}"
            )
        yield line, b" ".join(word).decode(errors="replace"), fields[-width:]


def _lines(path: Path) -> Iterator[tuple[int, list[bytes]]]:
    # Bytes split at ASCII spaces only; GloVe has words that hold other kinds.
    try:
        with path.open("rb") as file:
            for line, text in enumerate(file, 1):
                if fields := text.removeprefix(BOM_UTF8).split():
                    yield line, fields
    except OSError as error:
        raise InputError(f"Cannot read the word vectors {path}: {error.strerror}.") from None


def _is_number(field: bytes) -> bool:
    try:
        return abs(float(field)) < 1e38
    except ValueError:
        return False
