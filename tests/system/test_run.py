"""The command from start to end, on real Ray and a real MLflow store."""

import re
import shutil

import pytest

from analysis.exports import answer
from analysis.store import Store


def test_it_ends_with_the_table_the_next_commands_and_the_answer(undisturbed):
    assert re.search(r"FuMI +yes +\d+\.\d ± \d+\.\d", undisturbed.output)
    assert "[13/13 trials, 0 failed]" in undisturbed.errors
    assert "python -m analysis.tables runs/small" in undisturbed.errors
    assert len(undisturbed.trials()) == 13
    assert undisturbed.output.endswith("\n\n".join(answer(undisturbed.study)) + "\n")


def test_stderr_holds_nothing_of_rays(undisturbed):
    ours = r"$|\[\d+/13 trials|small: |Labels|Split|Encoding|Running|Writing|The report|  \w"
    assert [line for line in undisturbed.errors.splitlines() if not re.match(ours, line)] == []


def test_mlflow_shows_each_trial_under_its_cell(undisturbed):
    undisturbed.assert_one_run_per_trial()
    client, runs = undisturbed.mlflow_runs()
    cells = {run.info.run_id: run for run in runs["cell"]}
    assert {run.info.run_name for run in runs["cell"]} == {"FuMI 1-shot", "probe 1-shot"}
    for run in runs["seed"]:
        trial = Store(undisturbed.study).trial(run.data.tags["fewshot.key"])
        cell = cells[run.data.tags["mlflow.parentRunId"]]
        assert run.info.run_name == f"seed {trial.seed}, {cell.info.run_name}"
        assert run.data.params["lr"] == str(trial.settings["lr"])
        assert run.data.metrics["test_accuracy"] == pytest.approx(trial.test["test"].mean)
    assert all("test_accuracy" not in run.data.metrics for run in runs["search"])
    (report,) = runs["report"]

    def artifacts(folder=None):
        return {file.path for file in client.list_artifacts(report.info.run_id, folder)}

    assert artifacts() == {"report.html", "study.yaml", "tables", "figures"}
    assert artifacts("tables") == {"tables/results.csv", "tables/results.tex"}
    figures = {f"figures/{file.name}" for file in (undisturbed.study / "figures").iterdir()}
    assert artifacts("figures") == figures
    assert {name.rpartition(".")[2] for name in figures} >= {"pdf", "png"}


def test_a_finished_study_starts_nothing(undisturbed, space):
    output, errors = undisturbed.run(space, python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in errors.splitlines()}
    assert "torch" in imported
    assert not imported & {"ray", "transformers", "mlflow", "optuna", "matplotlib"}
    assert output == undisturbed.output


@pytest.mark.slow
def test_a_deleted_database_is_rebuilt_from_the_trial_folders(undisturbed, space):
    (undisturbed.folder / "mlflow.db").unlink()
    _, errors = undisturbed.run(space)
    assert "Running" not in errors and "Writing" not in errors
    # Under another name, since this process may hold the deleted file open.
    copy = shutil.copy(undisturbed.folder / "mlflow.db", undisturbed.signals)
    undisturbed.assert_one_run_per_trial(f"sqlite:///{copy}")
