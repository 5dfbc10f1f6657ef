import numpy as np
import pytest

from trainables.errors import InputError
from trainables.text.word_vectors import read_word_vectors

CLEAN = "red 0.5 -1\nthe 3 4\ncafé 1e-1 2.0\n"


def read(tmp_path, content):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_word_vectors(path, ("<pad>", "café", "red"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        "3 2\n" + CLEAN,
        "\ufeff" + CLEAN,
        "\ufeff3 2\r\n" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace(" ", "\t"),
        ". . . 7.0 7.0\nred kite 7.0 7.0\nred\xa0 7.0 7.0\nred 66 7.0 7.0\n" + CLEAN,
        "1 7.0 7.0\n" + CLEAN,
        "Red 7.0 7.0\n" + CLEAN + "red 7.0 7.0\n",
        CLEAN.upper(),
    ],
)
def test_files_as_people_have_them(tmp_path, content):
    vectors = read(tmp_path, content)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [[np.nan, np.nan], [0.1, 2], [0.5, -1]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "dog 1.0\n", "line 4: expected a word and 2 numbers.*found 1"),
        (CLEAN + "dog 1.0 2.0 3.0\n", "line 4: expected a word and 2 numbers.*found 3"),
        ("3 5\n" + CLEAN, "line 2: expected a word and 5"),
        ("the 1 2\nred 1 x\n", "line 2: a value is not a number"),
        ("the 1 2\nred 1 nan\n", "line 2: a value is not a number"),
        ("red,0.5,1\n", "line 1: found no numbers"),
        (b"PK\x03\x04\xff\xfe\n", "line 1: found no numbers"),
        (CLEAN.encode("utf-16"), "line 1: found no numbers.*UTF-8"),
        ("", "holds no word"),
        ("dog 1 2\n", "holds no word"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt: No such file"):
        read_word_vectors(tmp_path / "absent.txt", ["red"])
