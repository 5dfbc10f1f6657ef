"""The tables of a real study of all classes at once, against its stored predictions."""

import json

import numpy as np
import pytest
from scipy import stats

from analysis import exports, frames, tables
from analysis.page.document import save_page
from analysis.stats.results import Study
from tests.study.in_process import run_in_process

TESTED = [30, 10, 5]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("all"), np.random.default_rng(0)
    labels = np.concatenate([np.arange(3).repeat(8), np.arange(3).repeat(TESTED)])
    text = rng.normal(size=(3, 8))
    features = text[labels] + rng.normal(0, 1.5, (len(labels), 8))
    split = ["train"] * 24 + ["test"] * sum(TESTED)
    np.savez(folder / "data.npz", features=features, labels=labels, split=split, text=text)
    study = {
        "name": "all",
        "protocol": "all_classes",
        "data": {"kind": "features", "path": "data.npz", "paired": True},
        "grid": {"shots": [2], "val_shots": [0, 3]},
        "seeds": 3,
        "search": {"trials": 2},
        "methods": ["tip_adapter", "text_gp"],
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return run_in_process(folder / "study.yaml", folder / "out").store.folder


def test_accuracy_its_interval_and_balanced_accuracy_follow_from_the_predictions(folder):
    where = {"method": "text_gp"}
    images = frames.predictions(folder, where=where)
    images["right"] = (images["class"] == images["predicted_class"]).astype(float)
    right = images.pivot(index="seed", columns="image", values="right").to_numpy() * 100
    (row,) = frames.cells(folder, where=where).to_dict("records")
    assert (right.shape, row["mean"]) == ((3, sum(TESTED)), pytest.approx(right.mean()))
    assert row["balanced_accuracy"] == pytest.approx(
        100 * images.groupby("class").right.mean().mean()
    )
    of_seeds = right.mean(1).var(ddof=1) / 3
    of_images = np.cov(right)[np.triu_indices(3, 1)].mean() / sum(TESTED)
    blend = of_seeds * stats.t.ppf(0.975, 2) + of_images * stats.norm.ppf(0.975)
    assert row["ci95"] == pytest.approx(blend / (of_seeds + of_images) ** 0.5)
    assert f"[{row['balanced_accuracy']:.1f}]" in tables.summary(folder)
    counted = images.groupby(["class", "predicted_class"]).size()
    stored = frames.confusions(folder, where=where).groupby(["class", "predicted_class"])
    assert stored["query_count"].sum().to_dict() == counted.to_dict()


def test_labels_used_in_all_and_the_gain_from_tuning(folder):
    cells = frames.cells(folder, against="val_shots=0")
    assert cells["labels_used"].tolist() == [6, 15, 6]
    untuned, tuned, _ = cells["mean"]
    assert cells["difference"][1] == pytest.approx(tuned - untuned)
    printed = " ".join(tables.summary(folder).split())
    assert "Tip-Adapter yes 15 v. 6" in printed.partition("from tuning")[2]
    assert "with a search for each seed" in printed


def test_each_seed_has_its_search_and_the_page_shows_it(folder):
    assert set(frames.searches(folder).query("winner")["seed"]) == {0, 1, 2}
    assert len(exports.cell_scores(folder)) == 3
    page = save_page(Study(folder), [], {}).read_text(encoding="utf-8")
    assert "Tip-Adapter (2-shot, 3 val., seed 2): 2 trials" in page
