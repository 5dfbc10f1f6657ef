"""What moves a trial's key, and what must not."""

import dataclasses
import json
from dataclasses import dataclass

import pytest

from study.execution.summary import version_changes
from tests.golden import test_keys, test_scores
from tests.study.in_process import finish, open_in_process, run_in_process
from tests.study.study_files import write_study
from tests.trainables.data.layouts import write_inat_anim
from trainables import encoders
from trainables.methods.logistic import Logistic
from trainables.methods.protonet import ProtoNet, ProtoNetSettings
from trainables.methods.simpleshot import SimpleShot
from trainables.protocols.n_way import NWayEpisodes

RELEASED = json.loads((test_keys.HERE / "keys.json").read_text())["every method"]


def moved(folder, *sets):
    """The methods whose keys are not those of format 1."""
    keys = test_keys.study_keys("every method", folder, *sets)
    return {
        name.split(" 0-shot")[0].split(" 1-shot")[0] for name, _ in keys.items() - RELEASED.items()
    }


@dataclass(frozen=True)
class Later(ProtoNetSettings):
    margin: float = 0.0


def test_a_setting_that_is_added_with_a_default_changes_no_key(tmp_path, monkeypatch):
    monkeypatch.setattr(ProtoNet, "Settings", Later)
    assert moved(tmp_path) == moved(tmp_path, "methods.protonet.margin=0") == set()
    assert moved(tmp_path, "methods.protonet.margin=0.5") == {"ProtoNet"}


@pytest.mark.parametrize(
    "neutral",
    [
        *("protocol=episodes", "class_splits=1", "data.template={}", "data.precision=float32"),
        *("data.fast_jpeg=false", "train.time_limit=60", "methods.am3.latex_label=x"),
    ],
)
def test_a_later_key_that_changes_nothing_is_no_part_of_a_key(tmp_path, neutral):
    assert moved(tmp_path, neutral) == set()


def test_changed_arithmetic_fails_a_golden_score(monkeypatch):
    scores = SimpleShot.scores
    monkeypatch.setattr(SimpleShot, "scores", lambda *given: 1.01 * scores(*given))
    with pytest.raises(AssertionError, match="val_loss"):
        test_scores.assert_golden("simpleshot-few_shot")


@pytest.mark.parametrize(
    ("method", "affected"),
    [(Logistic, {"Logistic probe", "Cross-modal probe"}), (ProtoNet, {"ProtoNet", "AM3"})],
)
def test_a_version_reaches_every_method_that_runs_its_code(tmp_path, monkeypatch, method, affected):
    monkeypatch.setattr(method, "version", 2, raising=False)
    assert moved(tmp_path) == affected


def test_an_encoders_version_reaches_the_methods_that_read_its_features(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "text_version", lambda encoding: "2")
    readers = {"AM3", "FuMI", "Zero-shot", "Cross-modal probe", "Text prior", "Gated prototypes"}
    assert moved(tmp_path) == readers
    monkeypatch.setattr(encoders, "image_version", lambda encoding: "2")
    assert {"SimpleShot", "MAML"} < moved(tmp_path) and not moved(tmp_path) & {"Meta", "LSL"}


@pytest.fixture
def animals(tmp_path):
    return write_study(
        tmp_path / "study.yaml",
        data={"kind": "inat_anim", "path": str(write_inat_anim(tmp_path / "data", classes=15))},
        episodes={"ways": 3, "queries": 2, "val": 4, "test": 4},
        seeds=2,
        search={"trials": 1},
        methods=["simpleshot", "logistic"],
    )


@pytest.mark.parametrize(
    ("owner", "name", "trials"),
    [(Logistic, "the method Logistic", 3), (NWayEpisodes, "the protocol episodes", 6)],
)
def test_a_run_says_what_changed_and_how_many_trials_run_again(
    animals, tmp_path, monkeypatch, owner, name, trials
):
    run_in_process(animals, tmp_path / "out")
    assert version_changes(open_in_process(animals, tmp_path / "out")) == []
    monkeypatch.setattr(owner, "version", 2, raising=False)
    driver = open_in_process(animals, tmp_path / "out")
    (sentence,) = version_changes(driver)
    assert f"{name} has changed (version 1, now 2), so {trials} finished" in sentence
    assert len(finish(driver)) == trials
    assert version_changes(open_in_process(animals, tmp_path / "out")) == []


def test_a_trials_record_says_what_it_is_by_itself(animals, tmp_path):
    driver = run_in_process(animals, tmp_path / "out", "class_splits=2", "grid.test_ways=2")
    trial = driver.store.trial(driver.manifest().cells[-1].trials[1])
    text = {"language": None, "descriptions": None}
    assert trial.axes == {"class_split": 1, "shots": 1, **text, "test_ways": 2}
    data = trial.data
    assert (data.dataset, data.protocol, data.encoder) == ("iNat-Anim", "episodes", "own features")
    assert data.fingerprints["test"] == driver.plan.data[1].splits["test"].fingerprint


OWN = """
from dataclasses import dataclass
from trainables.api import Method, Settings

@dataclass(frozen=True)
class Named(Settings):
    backbone: str = "linear"
    batch: int = 1000
    train_queries: int = 1000
    test_ways: int = 1
    encoder: str = "a"

class Mine(Method):
    Settings = Named
    search_space = {"backbone": {"choices": ["linear", "mlp"]}}

    def scores(self, episodes):
        return episodes.query @ episodes.class_means(episodes.support).mT
"""


def test_an_own_methods_settings_mean_nothing_to_the_study_whatever_their_names(animals, tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    method = f"methods={{mine: {{source: '{tmp_path}/mine.py:Mine'}}}}"
    driver = run_in_process(animals, tmp_path / "out", method, "grid={test_ways: 99, encoder: b}")
    (cell,) = driver.plan.cells
    assert driver.schedule.complete and not cell.space.pixels and "backbone" in cell.space.ranges
    assert dataclasses.astuple(cell.protocol) == (1, 3, 2, 4, 4, None)
    assert driver.manifest().setting_axes == ["test_ways", "encoder"]
