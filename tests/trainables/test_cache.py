import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from trainables.cache import cached_array, cached_file, cached_rows, digest, remembered

ROWS = np.arange(10, dtype=np.float32).reshape(5, 2)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_digest_ignores_the_order_of_keys_and_nothing_else():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    assert len({digest("ab", "c"), digest("a", "bc"), digest("c", "ab"), digest(["ab", "c"])}) == 4


def test_an_entry_is_made_once_however_many_ask(cache):
    made = []

    def make():
        made.append(True)
        return ROWS

    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: cached_array("key", make), range(8)))
    assert len(made) == 1
    assert path.is_relative_to(cache)
    assert np.array_equal(np.load(path), ROWS)


def test_an_interrupted_write_leaves_nothing(cache):
    def write(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_file("entry", write)
    assert {path.name for path in cache.iterdir()} <= {"entry.lock"}
    assert cached_file("entry", lambda path: path.write_text("whole")).read_text() == "whole"


def test_streamed_rows_are_an_array_in_any_memory_order():
    path = cached_rows("key", 5, lambda: [np.asfortranarray(ROWS[:3]), ROWS[3:]])
    assert np.array_equal(np.load(path, mmap_mode="r"), ROWS)


def test_too_few_rows_are_not_kept():
    with pytest.raises(ValueError, match="expected 5 rows and got 3"):
        cached_rows("key", 5, lambda: [ROWS[:3]])
    assert len(np.load(cached_rows("key", 5, lambda: [ROWS]))) == 5


def test_a_memo_lasts_until_its_file_or_purpose_changes(tmp_path):
    file = tmp_path / "data"
    file.write_text("one")
    assert remembered("text", [file], file.read_text) == "one"
    assert remembered("text", [file], lambda: "computed again") == "one"
    assert remembered("other", [file], lambda: "other") == "other"
    file.write_text("two")
    os.utime(file, (0, 0))
    assert remembered("text", [file], file.read_text) == "two"


@pytest.mark.parametrize("kept", [0, 3, -1])
def test_a_truncated_entry_is_made_again(cache, kept):
    def entries():
        with np.load(cached_file("layouts/a.npz", lambda path: np.savez(path, ROWS))) as layout:
            arrays = layout["arr_0"], np.load(cached_array("key", lambda: ROWS))
        return [array.tolist() for array in arrays], remembered("memo", [], lambda: "0123456789")

    whole = entries()
    for file in cache.glob("*/*"):
        file.write_bytes(file.read_bytes()[:kept])
    assert entries() == whole


def test_an_array_with_any_byte_changed_is_made_again():
    path = cached_array("key", lambda: ROWS)
    whole = path.read_bytes()
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        assert cached_array("key", lambda: ROWS).read_bytes() == whole
    assert cached_array("key", None) == path


def test_a_damaged_archive_is_made_again():
    path = cached_file("a.npz", lambda path: np.savez(path, ROWS))
    path.write_bytes(path.read_bytes().replace(ROWS.tobytes(), bytes(ROWS.nbytes)))
    with np.load(cached_file("a.npz", lambda path: np.savez(path, ROWS))) as archive:
        assert np.array_equal(archive["arr_0"], ROWS)
