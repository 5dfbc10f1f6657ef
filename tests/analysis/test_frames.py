import io

import pandas as pd
import pytest

from analysis import frames, tables
from tests.analysis.stores import cell, edit_trial, write_study


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cells = [cell("maml", 1, [60.0, 62.0, 61.0]), cell("fumi", 1, [70.0, "diverged", "pending"])]
    return write_study(tmp_path_factory.mktemp("study"), cells, budget=4)


def test_cells_are_the_csv(folder, capsys):
    tables.main([str(folder), "--format", "csv", "--against", "maml"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype_backend="numpy_nullable")
    found = frames.cells(str(folder), against="maml")
    assert list(found.columns) == list(printed.columns)
    assert found["mean"].tolist() == pytest.approx(printed["mean"].tolist())
    assert found["ci95"].isna().tolist() == [False, True]
    assert found["descriptions"].tolist()[1] == 20


def test_seeds_include_the_missing(folder):
    found = frames.seeds(folder)
    assert found["status"].tolist() == ["complete"] * 4 + ["diverged", "pending"]
    assert found["accuracy"].dropna().tolist() == pytest.approx([60, 62, 61, 70])


def test_curves_classes_and_searches(folder):
    assert frames.curves(folder).groupby(["method", "seed"]).size().tolist() == [6] * 4
    by_class = frames.classes(folder).groupby("class")["accuracy"].mean()
    assert by_class.tolist() == pytest.approx(range(30, 94, 8))
    trials = frames.searches(folder).query("method == 'maml' and setting == 'lr'")
    assert trials["status"].tolist() == ["complete", "complete", "pruned", "diverged"]
    assert trials["winner"].sum() == 1


def test_an_empty_frame_keeps_its_columns(tmp_path, folder):
    write_study(tmp_path, [cell("maml", 1, ["pending"])])
    for frame in (frames.curves, frames.classes, frames.searches):
        assert frame(tmp_path).empty
        assert list(frame(tmp_path).columns) == list(frame(folder).columns)


def test_a_misspelt_interval_is_refused(folder):
    with pytest.raises(ValueError, match="'seeds' or 'episodes'"):
        frames.cells(folder, interval="seed")


def test_logged_numbers(tmp_path):
    write_study(tmp_path, [cell("maml", 1, [60.0, 61.0])])
    before = frames.metrics(tmp_path)
    logged = [
        {"name": "gate", "phase": "train", "step": s, "value": v} for s, v in ((1, 0.5), (2, None))
    ]
    edit_trial(tmp_path, "cell0-2", logged=logged)
    found = frames.metrics(tmp_path)
    assert before.empty and list(before) == list(found)
    assert found[["seed", "name", "step"]].to_numpy().tolist() == [[2, "gate", 1], [2, "gate", 2]]
    assert found["value"].fillna(-1).tolist() == [0.5, -1]


def test_a_class_with_no_query_in_an_episode_is_passed_over(tmp_path):
    write_study(tmp_path, [cell("maml", 1, [60.0])])
    file = tmp_path / "trials/cell0-1/episodes.json"
    file.write_text(file.read_text().replace("[[0.3,", "[[null,"))
    assert frames.classes(tmp_path)["accuracy"].tolist() == pytest.approx(range(30, 94, 8))
