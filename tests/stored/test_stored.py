"""Studies that earlier releases wrote. Never regenerate one: add a folder for each new format."""

import html
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from analysis import frames
from analysis.records import FORMAT
from analysis.report import write_report
from analysis.store import Store, StoreError
from study.lifecycle import open_study
from study.run import parse_arguments
from study.stored_model import load_model

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return Path(
        shutil.copytree(HERE / f"format-{request.param}", tmp_path / f"format-{request.param}")
    )


def test_its_results_are_unchanged(stored):
    expected = pd.read_csv(HERE / f"{stored.name}.csv")
    cells = frames.cells(stored)
    for column in ("method", "language", "shots", "seeds"):
        assert cells[column].tolist() == expected[column].tolist()
    for column in ("mean", "ci95"):
        assert cells[column].tolist() == pytest.approx(expected[column].tolist())


def test_its_report_shows_its_decoded_descriptions(stored):
    store = Store(stored)
    (cell,) = (cell for cell in store.manifest().cells if cell.method == "lsl")
    said = [store.decoded(key)[0].text for key in cell.trials.values()]
    page = write_report(stored).read_text(encoding="utf-8")
    assert all(said)
    assert any(html.escape(text) in page for text in said)
    assert len(store.episodes(cell.trials[0])["test"].accuracy) == 6


@pytest.mark.parametrize("method", ["am3", "lsl"])
def test_its_models_load(stored, method):
    assert load_model(stored, method, 1, {}, 1).trial.seed == 1


def test_running_it_again_repeats_nothing(stored):
    file = stored / "study.yaml"
    file.write_text(json.dumps(Store(stored).manifest().config))
    assert open_study(
        parse_arguments([f"--space={file}", f"--out={stored}"]), print
    ).schedule.complete


def test_a_later_format_is_refused(stored):
    file = stored / "manifest.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "format": FORMAT + 1}))
    with pytest.raises(StoreError, match="Upgrade fewshot-study"):
        Store(stored).manifest()
