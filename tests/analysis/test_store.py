import json
import tracemalloc

import numpy as np
import pytest

from analysis.store import Store, StoreError
from tests.analysis.stores import stored_episodes


def write(folder, text):
    (folder / "trials/key").mkdir(parents=True)
    (folder / "trials/key/episodes.json").write_text(text)
    return Store(folder)


@pytest.mark.parametrize("indent", [None, 1])
def test_arrays_equal_the_records(tmp_path, indent):
    scores = {
        "classes": [[0, 11], [2, 3]],
        "accuracy": [1e-05, 1.0],
        "class_accuracy": [[0.25, 0], [1, 0.5]],
    }
    later = scores | {"confusions": [[0, 11, 7]], "calibration": []}
    store = write(tmp_path, json.dumps({"test": scores, "test_same": later}, indent=indent))
    with store.episode_arrays("key") as arrays:
        for split, record in stored_episodes(store, "key").items():
            assert arrays[split].accuracy().tolist() == record.accuracy
            np.testing.assert_array_equal(
                arrays[split].class_accuracy(),
                [np.ravel(record.classes), np.ravel(record.class_accuracy)],
            )
            assert list(map(tuple, arrays[split].confusions())) == record.confusions
            assert not len(arrays[split].calibration())


@pytest.mark.parametrize(
    "text", ['{"test": {"accuracy": [0.5, 0.', '{"test": {"accuracy": [1, x]}}', "{}"]
)
def test_a_damaged_file_is_named(tmp_path, text):
    store = write(tmp_path, text)
    with pytest.raises(StoreError, match=r"episodes\.json"), store.episode_arrays("key") as arrays:
        arrays["test"].accuracy()


def test_reading_takes_a_few_times_the_files_size(tmp_path):
    rows = {"classes": [[10, 11, 12, 13, 14]], "class_accuracy": [[0.85] * 5], "accuracy": [0.85]}
    text = json.dumps({"test": {name: row * 20_000 for name, row in rows.items()}})
    store = write(tmp_path, text)
    tracemalloc.start()
    with store.episode_arrays("key") as arrays:
        assert len(arrays["test"].class_accuracy()[1]) == 100_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * len(text)
