"""The copy in MLflow, against a real SQLite store."""

import shutil
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from analysis.records import Point, Summary, Trial
from study.execution.schedule import Job
from study.tracking.mlflow_copy import MlflowCopy, TrialState, already_copied
from study.tracking.tracker import tracking_uri, without_password
from trainables.errors import InputError

NAME = 'birds\' % "study"'
CELL = SimpleNamespace(
    id="cell", name="AM3 1-shot", entry=SimpleNamespace(name="am3"), axes={"shots": 1}
)
JOB = Job("key", CELL, "seed", 0, search=None)
CURVE = [Point(step=n, train_loss=1 / n, val_loss=1.0, val_accuracy=n / 4) for n in (1, 2, 3)]
TRIAL = Trial(
    key="key",
    kind="seed",
    status="complete",
    method="am3",
    shots=1,
    seed=0,
    settings={"lr": 0.1},
    curve=CURVE,
    best=CURVE[-1],
    test={
        "test": Summary(mean=0.5, sd=0.1, episodes=2),
        "test_same": Summary(mean=0.75, sd=0.1, episodes=2),
    },
)
FINISHED = TrialState(JOB, TRIAL.settings, CURVE, TRIAL)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    MlflowCopy(f"sqlite:///{folder}/mlflow.db", "another", folder)
    return folder / "mlflow.db"


@pytest.fixture
def uri(empty, tmp_path):
    return f"sqlite:///{shutil.copy(empty, tmp_path)}"


def trial_runs(uri):
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(NAME).experiment_id
    return client.search_runs([experiment], "tags.`fewshot.kind` = 'seed'")


def test_a_resumed_trial_keeps_its_run_and_repeats_no_point(uri, tmp_path):
    MlflowCopy(uri, NAME, tmp_path).write(TrialState(JOB, TRIAL.settings, CURVE[:2]))
    assert [run.info.status for run in trial_runs(uri)] == ["RUNNING"]
    for _ in range(2):
        MlflowCopy(uri, NAME, tmp_path).write(FINISHED)
    (run,) = trial_runs(uri)
    history = MlflowClient(uri).get_metric_history(run.info.run_id, "val_accuracy")
    assert sorted((point.step, point.value) for point in history) == [
        (1, 0.25),
        (2, 0.5),
        (3, 0.75),
    ]
    assert run.info.status == "FINISHED"
    assert run.data.metrics["test_accuracy"] == 0.625
    assert run.data.metrics["accuracy_on_test_same"] == 0.75


def test_a_crash_shows_as_failed_until_it_succeeds(uri, tmp_path):
    crash = TRIAL.model_copy(update={"status": "crashed", "reason": "boom", "best": None})
    MlflowCopy(uri, NAME, tmp_path).write(TrialState(JOB, TRIAL.settings, [], crash))
    (run,) = trial_runs(uri)
    assert (run.info.status, run.data.tags["fewshot.reason"]) == ("FAILED", "boom")
    MlflowCopy(uri, NAME, tmp_path).write(FINISHED)
    (run,) = trial_runs(uri)
    assert (run.info.status, run.data.tags["fewshot.reason"]) == ("FINISHED", "")


def test_a_run_with_other_parameters_is_replaced(uri, tmp_path):
    MlflowCopy(uri, NAME, tmp_path).write(TrialState(JOB, {"lr": 0.2}, []))
    MlflowCopy(uri, NAME, tmp_path).write(FINISHED)
    assert [run.data.params["lr"] for run in trial_runs(uri)] == ["0.1"]


def test_only_this_folders_runs_are_stopped(uri, tmp_path):
    MlflowCopy(uri, NAME, tmp_path).write(TrialState(JOB, TRIAL.settings, []))
    MlflowCopy(uri, NAME, tmp_path / "other").stop_running()
    assert trial_runs(uri)[0].info.status == "RUNNING"
    MlflowCopy(uri, NAME, tmp_path).stop_running()
    assert trial_runs(uri)[0].info.status == "KILLED"


def test_a_deleted_experiment_is_copied_again(uri, tmp_path):
    report = tmp_path / "report.html"
    report.write_text("report")
    MlflowCopy(uri, NAME, tmp_path).write_report(report, "mark")
    assert already_copied(uri, "mark")
    assert not already_copied(uri, "another mark")

    client = MlflowClient(uri)
    client.delete_experiment(client.get_experiment_by_name(NAME).experiment_id)
    assert not already_copied(uri, "mark")
    MlflowCopy(uri, NAME, tmp_path).write(FINISHED)
    assert len(trial_runs(uri)) == 1


def test_the_flag_beats_the_variable_which_beats_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tracking_uri(None) == f"sqlite:///{tmp_path}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert tracking_uri(None) == "http://127.0.0.1:1"
    assert tracking_uri("sqlite:///a.db") == f"sqlite:///{tmp_path}/a.db"


@pytest.mark.parametrize("given", ["mlruns", "file:///mlruns", "localhost:5000"])
def test_a_file_store_is_refused(given):
    with pytest.raises(InputError, match="http://HOST:PORT or sqlite:///PATH"):
        tracking_uri(given)


def test_messages_hide_a_password():
    assert without_password("postgresql://me:secret@db/runs") == "postgresql://me:***@db/runs"
