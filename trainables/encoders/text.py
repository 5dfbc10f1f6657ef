"""Descriptions to frozen features, through the cache."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

import numpy as np

from trainables.cache import digest
from trainables.encoders import files, loading
from trainables.encoders.download import OnProgress, fetch, no_progress
from trainables.encoders.rows import Block, RowCache
from trainables.encoders.text_network import Recipe, TextEncoding, TextNetwork, read_recipe

TEXT_VERSION = 3
"""Raise it when a text's feature changes."""
_WORDLESS_TOKENIZERS = ("t5", "mt5", "switch_transformers", "deberta-v2", "mbart", "splinter")
"""Version 1 took these models' tokenizers for whole when their files were missing."""


def text_version(encoding: TextEncoding) -> str:
    """Of the code that makes this model's features. It is 1 while the model is not here."""
    if (folder := files.folder_if_any(encoding.name)) is None:
        return "1"
    recipe = read_recipe(encoding.name, folder)
    if recipe != Recipe():  # No other part of a trial's key covers these files.
        layers = [files.checksum(files.matching(path, ["*"])) for _, path in recipe.layers]
        return f"2-{digest(recipe._replace(layers=()), layers)[:8]}"
    had_tokenizer = files.user_folder(encoding.name) and files.matching(
        folder, files.TOKENIZER_FILES
    )
    wordless = files.read_config(folder).get("model_type") in _WORDLESS_TOKENIZERS
    return "2" if wordless and not had_tokenizer else "1"


def class_text_features(
    texts: Sequence[Sequence[str]], encoding: TextEncoding, progress: OnProgress
) -> np.ndarray:
    """`[classes, width]`: the mean feature of each class's descriptions."""
    if not all(texts):
        raise ValueError("every class needs a description")
    fetch(encoding.name, "text", progress)
    ids = {text: digest(text) for text in chain.from_iterable(texts)}
    rows = RowCache(_key(encoding))
    missing = rows.missing(ids.values())
    new = [text for text, name in ids.items() if name in missing]

    def blocks() -> Iterator[Block]:
        what, done = f"Encoding text with {encoding.name}", 0
        progress(what, done, len(new))
        for numbers, block in _network(encoding).encode_batches(new):
            done += len(block)
            progress(what, done, len(new))
            yield [ids[new[number]] for number in numbers], block

    if new:
        rows.add(blocks())
    features = chain.from_iterable(rows.read([ids[text] for text in chain.from_iterable(texts)]))
    means = [np.mean([*islice(features, count)], 0, np.float64) for count in map(len, texts)]
    if len(set(map(tuple, texts))) > 1 and np.allclose(means, means[0], rtol=1e-6, atol=0):
        _warn_of_one_feature(encoding.name)
    return np.stack(means).astype(np.float32)


def encode_texts(
    texts: Sequence[str], name: str, precision: loading.Precision = "float32"
) -> np.ndarray:
    """Float32 `[texts, width]`. Nothing is cached."""
    fetch(name, "text", no_progress)
    return _network(TextEncoding(name, precision)).encode(texts)


def _key(encoding: TextEncoding) -> str:
    content = files.content_key(encoding.name, files.TOKENIZER_FILES)
    return digest("text rows", text_version(encoding), content, encoding.precision)


def _network(encoding: TextEncoding) -> TextNetwork:
    folder = files.local_folder(encoding.name)
    assert folder is not None
    return loading.held(_key(encoding), lambda: TextNetwork(encoding, folder))


@cache
def _warn_of_one_feature(name: str) -> None:
    logging.getLogger("trainables").warning(
        "%s gives every class's text the same feature, so language cannot help. It may not know "
        "the text's words or script: try a multilingual encoder.",
        name,
    )
