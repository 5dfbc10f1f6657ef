"""Images to frozen features, through the cache."""

from collections.abc import Iterator, Set
from itertools import islice
from pathlib import Path

import numpy as np

from trainables.cache import cached_rows, digest
from trainables.data.pool import Pictures, Split
from trainables.encoders import files, loading
from trainables.encoders.download import OnProgress, fetch
from trainables.encoders.image_network import ImageEncoding, ImageNetwork
from trainables.encoders.rows import RowCache
from trainables.errors import InputError

IMAGE_VERSION = 1
"""Raise it when an image's feature changes. 2 is taken, as part of some cached rows' key."""


def image_rows(encoding: ImageEncoding) -> RowCache | None:
    """None until the model is on this machine, since its weights are part of the key."""
    if (content := files.content_key(encoding.name, files.PROCESSOR_FILES)) is None:
        return None
    settings = encoding.size, encoding.stage, encoding.grid, encoding.precision, encoding.fast_jpeg
    folder = files.local_folder(encoding.name)
    projected = encoding.tower_projection and folder and files.has_projection(folder)
    kind = "projected image rows" if projected else "image rows"
    return RowCache(digest(kind, str(IMAGE_VERSION), content, settings))


def missing_images(content_ids: Set[str], encoding: ImageEncoding) -> Set[str]:
    """Those that have no row in the cache. It loads no model and downloads nothing."""
    cache = image_rows(encoding)
    return content_ids if cache is None else cache.missing(content_ids)


def without_rows(pictures: Pictures, cache: RowCache, but: Set[str] = frozenset()) -> Pictures:
    """The pictures that the cache lacks, with only one of any copies, and none of these ids."""
    row_of = {name: row for row, name in enumerate(pictures.content_ids())}
    rows = sorted(row_of[name] for name in cache.missing(row_of) - but)
    return pictures.take(np.array(rows, np.int64))


def image_features(split: Split, encoding: ImageEncoding | None, progress: OnProgress) -> Path:
    """The cached `.npy` of the split's features, `[images, width]`.

    A split that brings its own features needs no `encoding`, and ignores one.
    """
    if split.features is not None:
        given = split.features
        key = digest("given features", split.fingerprint)
        return cached_rows(
            key,
            len(given),
            lambda: _counted(given.blocks(), "Reading features", len(given), progress),
        )
    if split.pictures is None or encoding is None:
        raise InputError("This data has no features of its own. Set data.image_encoder.")
    fetch(encoding.name, "images", progress)
    ids, cache = split.pictures.content_ids(), image_rows(encoding)
    assert cache is not None
    if len(new := without_rows(split.pictures, cache)):
        names = iter(new.content_ids())
        blocks = encode_images(new, encoding, progress)
        cache.add((list(islice(names, len(block))), block) for block in blocks)
    return cached_rows(digest(cache.key, list(ids)), len(ids), lambda: cache.read(ids))


def encode_images(
    pictures: Pictures, encoding: ImageEncoding, progress: OnProgress
) -> Iterator[np.ndarray]:
    """Float32 `[rows, width]` blocks that give every picture's features. Nothing is cached."""
    folder = fetch(encoding.name, "images", progress)
    key = encoding, files.content_key(encoding.name, files.PROCESSOR_FILES)
    network = loading.held(repr(key), lambda: ImageNetwork(encoding, folder))
    what = f"Encoding images with {encoding.name}"
    return _counted(network.encode(pictures), what, len(pictures), progress)


def _counted(
    blocks: Iterator[np.ndarray], what: str, total: int, progress: OnProgress
) -> Iterator[np.ndarray]:
    done = 0
    progress(what, done, total)
    for block in blocks:
        done += len(block)
        progress(what, done, total)
        yield block
