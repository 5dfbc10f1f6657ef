"""A user's method that imports modules from beside its file."""

import pickle
import shutil
import sys
from pathlib import Path

import pytest

import trainables
from trainables.errors import InputError
from trainables.methods.local_modules import find_modules
from trainables.methods.registry import MethodSource

METHOD = """
from trainables.api import Method
{}

class Mine(Method):
    def scores(self, episodes):
        return {}
"""
BESIDE = {
    "layers.py": "from parts.deep import DEPTH\nVALUE = DEPTH + 1",
    "parts/__init__.py": "",
    "parts/deep.py": "from .deeper import BASE\nDEPTH = BASE + 1",
    "parts/deeper.py": "BASE = 5",
    "loose/one.py": "VALUE = 7",
    "unused.py": "raise ValueError",
    "random.py": "raise ValueError",
}


def source_in(folder, imports, value, **changes):
    for path, text in {**BESIDE, "mine.py": METHOD.format(imports, value), **changes}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8-sig")
    return MethodSource.from_file("mine", folder / "mine.py", "Mine")


def value_of(source):
    return source.load().scores(None, None)


@pytest.mark.parametrize(
    ("imports", "value", "files"),
    [
        ("import layers", "layers.VALUE", 4),
        ("from layers import *", "VALUE", 4),
        ("from . import layers as other", "other.VALUE", 4),
        ("import parts.deep", "parts.deep.DEPTH + 1", 3),
        ("from parts import deeper", "deeper.BASE + 2", 2),
        ("import loose.one as one", "one.VALUE", 1),
        ("def late():\n    import layers\n    return layers.VALUE", "late()", 4),
        ("import random, numpy", "random.randint(7, 7)", 0),
    ],
)
def test_what_it_imports_travels_with_it(tmp_path, imports, value, files):
    source = source_in(tmp_path / "code", imports, value)
    shutil.rmtree(tmp_path / "code")
    assert len(source.modules) == files
    assert value_of(pickle.loads(pickle.dumps(source))) == 7
    assert not {"layers", "parts", "loose"} & sys.modules.keys()

    for name, content in source.files().items():
        (tmp_path / name).write_bytes(content)
    assert MethodSource.stored("mine", "gone.py:Mine", tmp_path) == source


def test_two_versions_of_a_module_do_not_meet(tmp_path):
    first = source_in(tmp_path, "import layers", "layers.VALUE")
    edited = source_in(tmp_path, "import layers", "layers.VALUE", **{"parts/deeper.py": "BASE = 0"})
    assert [value_of(source) for source in (first, edited, first)] == [7, 2, 7]


def test_a_module_still_finds_its_own_data(tmp_path):
    reads = "import pathlib\nVALUE = pathlib.Path(__file__).with_name('n.txt').read_text()[-1]"
    source = source_in(
        tmp_path, "import layers", "layers.VALUE", **{"layers.py": reads, "n.txt": "7"}
    )
    assert value_of(source) == "7"


def test_a_method_beside_the_product_does_not_carry_it():
    assert find_modules(METHOD.format("", 0), Path(trainables.__file__).parents[1]) == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n1 / 0", r"ZeroDivisionError.*\(layers.py, line 2\)"),
        ("import sys\nsys.exit(3)", r"SystemExit: 3 \(layers.py, line 2\)"),
        ("def (", r"SyntaxError: .*layers.py, line 1"),
    ],
)
def test_a_broken_module_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        source_in(tmp_path, "import layers", "0", **{"layers.py": text}).load()
