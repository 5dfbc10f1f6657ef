"""Words as numbers, for the methods that learn to write descriptions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

PAD, START, END, UNKNOWN = range(4)
UNKNOWN_WORD = "<unk>"
SPECIAL = ("<pad>", "<start>", "<end>", UNKNOWN_WORD)
MAX_WORDS = 32
"""A decoder learns a caption's first words only."""
MAX_VOCABULARY = 10_000

_WORD = re.compile(rf"{UNKNOWN_WORD}|[^\W_]+(?:['’][^\W_]+)?")

Texts = Sequence[Sequence[str]]
"""For each class, its descriptions."""


def words(text: str) -> list[str]:
    """Lower-case words. Punctuation and hyphens only separate them."""
    return _WORD.findall(text.lower())


def build_vocabulary(texts: Texts) -> tuple[str, ...]:
    """The special tokens, then the words of `texts`, commonest first."""
    counts = Counter(
        word for descriptions in texts for text in descriptions for word in words(text)[:MAX_WORDS]
    )
    ranked = sorted(counts.keys() - set(SPECIAL), key=lambda word: (-counts[word], word))
    return (*SPECIAL, *ranked[:MAX_VOCABULARY])


def tokenize(texts: Texts, vocabulary: Sequence[str]) -> np.ndarray:
    """`[classes, descriptions, length]`. A class with fewer descriptions ends in rows of PAD."""
    number = {word: index for index, word in enumerate(vocabulary)}
    captions = [
        [
            [number.get(word, UNKNOWN) for word in words(text)[:MAX_WORDS]] or [UNKNOWN]
            for text in descriptions
        ]
        for descriptions in texts
    ]
    length = max(len(caption) for descriptions in captions for caption in descriptions) + 2
    tokens = np.full((len(texts), max(map(len, texts)), length), PAD, dtype=np.int64)
    for row, descriptions in enumerate(captions):
        for column, caption in enumerate(descriptions):
            tokens[row, column, : len(caption) + 2] = [START, *caption, END]
    return tokens


def spell(tokens: Iterable[int], vocabulary: Sequence[str]) -> str:
    """The words of one caption, up to its END."""
    spelt = []
    for token in tokens:
        if token == END:
            break
        if token not in (PAD, START):
            spelt.append(vocabulary[token])
    return " ".join(spelt)
