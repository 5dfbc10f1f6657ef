"""Each image is encoded once, to the same digits whatever happens around it."""

import os
import signal

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

from trainables.cache import cache_folder
from trainables.data.images.files import ImageFiles
from trainables.data.pool import Pool
from trainables.encoders import ImageEncoding, image_features, missing_images, rows
from trainables.encoders.rows import RowCache


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    paths = [folder / f"{number}.bmp" for number in range(1025)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).save(path)
    return ImageFiles.of([paths])


def encode(photos, numbers, encoding, progress=lambda *_: None):
    """Their features, and how many were encoded."""
    counts = [0]
    split = Pool("", ("a",), (np.array(numbers),), (("a",),), photos).select([0])
    path = image_features(split, encoding, lambda *at: (counts.append(at[1]), progress(at[1])))
    return np.load(path), counts[-1]


def test_adding_25_photos_to_1000_encodes_25(model, photos):
    encoding = ImageEncoding(model("resnet"), 8)
    added = np.arange(3, 1025, 41)
    first = np.setdiff1d(np.arange(1025), added)
    before, encoded = encode(photos, first, encoding)
    assert encoded == 1000
    ids = photos.content_ids()
    assert missing_images(set(ids), encoding) == {ids[number] for number in added}
    after, encoded = encode(photos, range(1025), encoding)
    assert encoded == 25 and np.array_equal(after[first], before)
    other_split, encoded = encode(photos, range(0, 1025, 2), encoding)
    assert encoded == 0 and np.array_equal(other_split, after[::2])


@pytest.mark.parametrize("kind", ["resnet", "dinov2", "siglip"])
def test_a_row_depends_on_neither_its_neighbours_nor_the_cores(
    model, photos, tmp_path, monkeypatch, kind
):
    encoding, cores = ImageEncoding(model(kind)), torch.get_num_threads()
    together, _ = encode(photos, range(21), encoding)
    try:
        for threads, numbers in [(1, [6]), (3, range(1, 21)), (2, range(0, 21, 3))]:
            monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path / str(threads)))
            torch.set_num_threads(threads)
            assert np.array_equal(encode(photos, numbers, encoding)[0], together[list(numbers)])
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(cores)


@pytest.mark.skipif(not hasattr(os, "fork") or torch.cuda.is_available(), reason="it forks")
def test_a_kill_during_encoding_resumes_with_the_same_digits(model, photos, tmp_path, monkeypatch):
    encoding = ImageEncoding(model("resnet"))
    undisturbed, _ = encode(photos, range(50), encoding)
    monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path / "killed"))
    monkeypatch.setattr(rows, "SECONDS_PER_SHARD", 0)
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            encode(
                photos,
                range(1, 50),
                encoding,
                lambda done: done > 20 and os.kill(os.getpid(), signal.SIGKILL),
            )
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    resumed, encoded = encode(photos, range(50), encoding)
    assert encoded == 30 and np.array_equal(resumed, undisturbed)


@pytest.mark.parametrize(("kept", "rest"), [(0, None), (5, None), (-1, None), (-64, 0), (-9, 7)])
def test_a_damaged_shard_or_array_is_made_again(model, photos, kept, rest):
    encoding = ImageEncoding(model("resnet"), 8)
    encode(photos, range(6), encoding)
    [shard] = cache_folder().glob("rows/*/*")
    whole, _ = encode(photos, range(10), encoding)
    for file in [shard, *cache_folder().glob("arrays/*.npy")]:
        file.write_bytes(
            file.read_bytes()[:kept] + (b"" if rest is None else bytes([rest]) * -kept)
        )
    again, encoded = encode(photos, range(10), encoding)
    assert encoded == 6 and np.array_equal(again, whole)


def test_rows_with_no_checksum_are_used_unless_a_block_of_them_is_blank():
    (folder := cache_folder() / "rows" / "key").mkdir(parents=True)
    for number, name in enumerate("ab"):
        features = np.ones((1, 3000), np.float32)
        features[0, 100 : 1000 * (1 + number)] = 0
        save_file({"rows": features}, folder / f"{number}.safetensors", {"ids": f'["{name}"]'})
    assert RowCache("key").missing("ab") == {"b"}


def test_writers_that_overlap_lose_nothing_and_the_older_row_counts():
    first, second = RowCache("key"), RowCache("key")

    def blocks():
        yield ["a", "b"], np.array([[1.0], [2.0]])
        second.add([(["b", "c"], np.array([[3.0], [4.0]]))])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        first.add(blocks())
    assert second.missing("abcd") == {"d"}
    assert np.concatenate([*first.read("cabc")]).ravel().tolist() == [4, 1, 3, 4]
