"""Saved classifiers. A release wrote `saved-1/` and what it gave: never regenerate that folder."""

import json
from pathlib import Path

import numpy as np
import pytest

from study.predict import FewShotClassifier

FORMAT_1 = Path(__file__).parent / "saved-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["classifiers"])
def test_format_1_loads_whole_and_labels_as_it_did(name, monkeypatch):
    monkeypatch.chdir(FORMAT_1)
    expected, loaded = EXPECTED["classifiers"][name], FewShotClassifier.load(f"{name}.safetensors")
    queries = ["red.png", "green.png", "blue.png"] if loaded.encoder else EXPECTED["queries"]
    assert expected["parameters"].items() <= loaded.get_params().items()
    assert repr(loaded.classes_.tolist()) == repr(expected["classes"])
    assert loaded.predict(queries).tolist() == expected["labels"]
    np.testing.assert_allclose(loaded.predict_proba(queries), expected["probabilities"], atol=1e-3)
    if assessed := expected["assessment"]:
        assert sorted(map(list, loaded.assessment_.confusions)) == sorted(assessed["confusions"])
        assert loaded.assessment_.examples == assessed["examples"]
    else:
        assert loaded.assessment_ is None
