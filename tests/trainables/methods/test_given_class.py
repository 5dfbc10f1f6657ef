"""A method given as a class is known by all the user's code and values that it can reach."""

import pickle
import sys
from types import ModuleType

import pytest

from trainables.methods.registry import MethodSource

CELL = """
from dataclasses import dataclass
import functools, torch
from trainables.api import Method, Settings, bounded

SCALE, WEIGHTS = 2, torch.ones(2)

@torch.no_grad()
def helper(x, power=1):
    return SCALE * x**power * WEIGHTS[0].item() * helper.gain

helper.gain = 1

@dataclass(frozen=True)
class MineSettings(Settings):
    knob: float = bounded(0.5, ge=0)

class Base(Method):
    @staticmethod
    def shift():
        return 0

def make(offset):
    class Mine(Base):
        Settings = MineSettings

        def scores(self, episodes):
            return [helper(x) + offset + Base.shift() for x in (1,)][0]

    return Mine

Mine = make(10)
"""


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Runs a cell as a notebook does: under a new file's name each time, in a module of its own."""

    def run(text, on_disk=True):
        file = tmp_path / f"cell{len(list(tmp_path.iterdir()))}.py"
        file.write_text(text if on_disk else "")
        monkeypatch.setitem(sys.modules, "notebook", module := ModuleType("notebook"))
        module.__file__ = str(file)
        exec(compile(text, str(file), "exec"), vars(module))
        return MethodSource.from_class("mine", module.Mine)

    return run


def test_the_same_code_run_again_or_moved_down_is_the_same_method(define):
    assert define(CELL).fingerprint == define(f"\n# A comment.\nUNUSED = 1\n{CELL}").fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE, WEIGHTS = 2,", "SCALE, WEIGHTS = 3,"),
        ("torch.ones(2)", "torch.zeros(2)"),
        ("power=1", "power=2"),
        ("SCALE * x", "SCALE + x"),
        ("return 0", "return 1"),
        ("helper.gain = 1", "helper.gain = 2"),
        ("make(10)", "make(11)"),
        ("(1,)", "(2,)"),
        ("bounded(0.5", "bounded(0.6"),
    ],
)
def test_any_change_that_it_can_reach_makes_another(define, old, new):
    assert define(CELL).fingerprint != define(CELL.replace(old, new)).fingerprint


def test_a_cached_helpers_body_counts(define):
    cell = f"{CELL}\n@functools.cache\ndef gain():\n    return 7\nMine.gain = staticmethod(gain)"
    assert define(cell).fingerprint == define(cell).fingerprint
    assert define(cell).fingerprint != define(cell.replace("return 7", "return 8")).fingerprint


def test_a_class_whose_source_cannot_be_found_is_new_each_time(define):
    assert define(CELL, on_disk=False).fingerprint != define(CELL, on_disk=False).fingerprint


def test_it_travels_to_where_its_module_is_unknown(define, monkeypatch):
    source = define(CELL)
    content = pickle.dumps(source)
    monkeypatch.delitem(sys.modules, "notebook")
    arrived = pickle.loads(content)
    assert arrived.load().scores.__code__.co_filename.endswith("cell0.py")
    assert arrived.load().scores(None, None) == 12 and arrived.fingerprint == source.fingerprint
