import numpy as np
import pytest

from trainables.data import features
from trainables.errors import InputError

ROWS = np.arange(24, dtype=np.float16).reshape(6, 4)
LABELS = np.array([2, 0, 1, 0, 2, 1])


def read(tmp_path, **arrays):
    np.savez(tmp_path / "shop.npz", **{"features": ROWS, "labels": LABELS} | arrays)
    return features.read_features(features.FeaturesOptions(tmp_path / "shop.npz"))


def test_rows_and_labels_are_enough(tmp_path):
    pool = read(tmp_path, labels=LABELS + 1)
    assert (pool.label, pool.classes, pool.texts) == ("shop", ("1", "2", "3"), ((), (), ()))
    [block] = pool.select([2]).features.blocks()
    assert block.dtype == np.float32 and np.array_equal(block, ROWS[[0, 4]])


def test_names_text_and_a_split_of_the_images(tmp_path):
    split = ["train", "train", "train", "test", "Valid", "test"]
    pool = read(tmp_path, classes=[b"red_fox", b"b", b"c"], text=np.eye(3), split=split)
    assert pool.texts[0] == ("red fox",) and pool.class_split is None
    assert pool.image_split.tolist() == [0, 0, 0, 2, 1, 2]
    assert pool.select([2]).text_features.tolist() == [[0, 0, 1]]


def test_a_split_that_keeps_classes_whole_splits_the_classes(tmp_path):
    pool = read(tmp_path, split=np.array(["test", "train", "val"])[LABELS])
    assert pool.class_split == {"train": [1], "val": [2], "test": [0]}
    assert pool.image_split is None


def test_training_classes_validate_where_only_test_classes_were_published(tmp_path):
    pool = read(tmp_path, labels=np.arange(6), split=4 * ["train"] + 2 * ["test"])
    train, val, test = pool.class_split.values()
    assert (sorted(train + val), len(val), test) == ([0, 1, 2, 3], 2, [4, 5])


def test_labels_may_be_as_large_as_hashes(tmp_path):
    assert read(tmp_path, labels=LABELS.astype(np.uint64) + 2**63).classes[1] == str(2**63 + 1)


def test_a_fingerprint_follows_only_its_rows(tmp_path):
    before, after = read(tmp_path), read(tmp_path, features=ROWS + (LABELS == 2)[:, None])
    same = [before.select([c]).fingerprint == after.select([c]).fingerprint for c in range(3)]
    assert same == [True, True, False]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": ROWS.ravel()}, r"shape \[rows, width\]"),
        ({"features": np.where(ROWS == 9, np.nan, ROWS)}, "`features` .* reaches nan, in row 2"),
        ({"features": 0 * ROWS}, "`features` .* is all zero"),
        ({"features": np.float64(1e20) * ROWS}, r"reaches 2.3e\+21"),
        ({"features": np.float64(1e200) * ROWS}, "reaches inf"),
        ({"features": np.float64(1e-30) * ROWS}, "reaches 2.3e-29"),
        ({"text": np.zeros((3, 4))}, "`text` .* is all zero"),
        ({"labels": LABELS + 2.0**64}, "whole numbers from 0"),
        ({"labels": np.full(6, 2**63, np.uint64), "classes": ["a"]}, "goes up to 92"),
        ({"labels": LABELS[:5]}, "each of the 6 rows"),
        ({"labels": LABELS - 1}, "whole numbers from 0"),
        ({"labels": LABELS.astype(str)}, "whole numbers from 0"),
        ({"classes": ["a", "b"]}, "goes up to 2, and there are 2 classes"),
        ({"classes": np.array(["a", "b", "c"], object)}, "Nothing is unpickled"),
        ({"classes": ["a", "b", "c"], "text": np.eye(4)}, "4 rows for 3 classes"),
        ({"split": ["dev"] * 6}, "holds 'dev'"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **arrays)
