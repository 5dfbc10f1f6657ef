"""Studies that earlier releases wrote. Never regenerate one: add a folder for each new format."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis import frames
from analysis.records import FORMAT
from analysis.report import write_report
from analysis.store import Store, StoreError
from study.execution.lifecycle import open_study
from study.labelling.stored_model import choose_model
from study.predict import predict
from study.run import parse_arguments
from tests.study.in_process import finish, open_in_process
from tests.trainables.data.layouts import write_folder

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(HERE / "format-1", tmp_path / "format-1"))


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
    assert choose_model(stored, method, 1, {}, 1).trial.seed == 1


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


@pytest.fixture
def with_encoders(tmp_path):
    """A format-1 study beside its own file, its encoders and its own method's source."""
    root = Path(shutil.copytree(HERE / "format-1-encoders", tmp_path / "stored"))
    manifest = root / "study" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"/stored/', f'"{root.as_posix()}/'))
    return root


def test_it_labels_images_as_its_own_release_did(with_encoders, tmp_path):
    photos = write_folder(tmp_path / "photos", classes=3, images=2)
    for method, expected in json.loads((with_encoders / "probabilities.json").read_text()).items():
        frame = predict(with_encoders / "study", method, photos, [photos])
        np.testing.assert_allclose(frame.filter(regex="^p_"), expected, atol=2e-4, err_msg=method)


def test_its_own_file_has_nothing_to_do_and_can_be_extended(with_encoders):
    file, folder = with_encoders / "study.yaml", with_encoders / "study"
    before = frames.seeds(folder)
    assert finish(open_in_process(file, folder)) == []
    assert [job.seed for job in finish(open_in_process(file, folder, "seeds=2"))] == 5 * [1]
    after = frames.seeds(folder).query("seed == 0")
    assert after["accuracy"].tolist() == before["accuracy"].tolist()


def test_its_own_file_gives_its_scores_again(with_encoders, tmp_path):
    driver = open_in_process(with_encoders / "study.yaml", tmp_path / "again")
    assert len(finish(driver)) == 5
    for key, trial in driver.schedule.results.items():
        stored = Store(with_encoders / "study").trial(key)
        assert trial.best.val_loss == pytest.approx(stored.best.val_loss, rel=1e-3)
        assert trial.test["test"].mean == pytest.approx(stored.test["test"].mean)


@pytest.fixture(params=["episodes", "all_classes"])
def format_2(request, tmp_path):
    """A study's folder. Its file and its table lie beside it, with the same name."""
    return Path(shutil.copytree(HERE / "format-2", tmp_path / "stored")) / request.param


def test_format_2_opens_whole_and_has_nothing_to_do(format_2):
    expected, cells = pd.read_csv(format_2.with_suffix(".csv")), frames.cells(format_2)
    for column in ("method", "interval", "class_splits", "mean", "ci95"):
        assert cells[column].tolist() == pytest.approx(expected[column].tolist())
    assert len(frames.confusions(format_2)) and len(frames.searches(format_2))
    assert finish(open_in_process(format_2.with_suffix(".yaml"), format_2)) == []


def test_format_2s_own_file_gives_its_scores_again(format_2, tmp_path):
    driver = open_in_process(format_2.with_suffix(".yaml"), tmp_path / "again")
    finish(driver)
    for key, trial in driver.schedule.results.items():
        stored = Store(format_2).trial(key)
        assert (trial.settings, trial.status) == (stored.settings, stored.status)
        means = [[test.mean for test in each.test.values()] for each in (trial, stored)]
        assert means[0] == pytest.approx(means[1])
