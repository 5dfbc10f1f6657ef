"""Writing a study into MLflow. Every write can be repeated, so a copy can stop at any moment."""

import contextlib
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.records import Point, Trial
from study.execution.schedule import Job
from study.planning.cell import Cell

QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
IMPATIENT_MLFLOW = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}
KEY, KIND, STATUS, FOLDER, COPIED = (
    f"fewshot.{tag}" for tag in ("key", "kind", "status", "folder", "copied")
)
SQLITE = "sqlite:///"


@dataclass(frozen=True)
class TrialState:
    """A trial as it stands. `trial` is None while it runs."""

    job: Job
    settings: dict[str, Any]
    curve: Sequence[Point]
    trial: Trial | None = None


@dataclass
class _Run:
    id: str
    start: int
    state: str
    status: str | None
    params: dict[str, str]
    last_step: int = -1


def database_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)).absolute() if uri.startswith(SQLITE) else None


def already_copied(uri: str, mark: str) -> bool:
    """Whether a SQLite store holds this very state of the study, found without importing MLflow."""
    file = database_file(uri)
    if file is None:
        return False
    query = """SELECT 1 FROM tags JOIN runs USING (run_uuid)
               WHERE key = ? AND value = ? AND lifecycle_stage = 'active'"""
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query, (COPIED, mark)).fetchone() is not None
    except sqlite3.Error:
        return False


class MlflowCopy:
    """One connection. After any error, make another: it reads back what really arrived."""

    def __init__(self, uri: str, name: str, folder: Path) -> None:
        os.environ.update({**IMPATIENT_MLFLOW, **os.environ, **QUIET_MLFLOW})
        import mlflow  # It sets up its telemetry on import.

        for noisy in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(noisy).setLevel(logging.CRITICAL)
        self._entities, self._folder = mlflow.entities, str(folder)
        file = database_file(uri)
        if file and not file.exists():
            # A kill during MLflow's migrations would leave a database that never opens again.
            with tempfile.TemporaryDirectory() as scratch:
                mlflow.MlflowClient(f"{SQLITE}{scratch}/new.db").search_experiments()
                file.parent.mkdir(parents=True, exist_ok=True)
                partial = shutil.copy(f"{scratch}/new.db", f"{file}-{os.getpid()}")
            Path(partial).unlink() if file.exists() else Path(partial).rename(file)
        self._client = mlflow.MlflowClient(uri)
        self._experiment = self._find_experiment(name, file)
        self._runs: dict[str, _Run] = {}
        self._read_back()

    def write(self, update: TrialState) -> None:
        job, trial = update.job, update.trial
        state = "RUNNING" if trial is None else "FAILED" if trial.failed else "FINISHED"
        status = trial.status if trial else "running"
        run = self._runs.get(job.key)
        if trial and run and (run.state, run.status) == (state, status):
            return
        params = {**_params(job.cell), "seed": str(job.seed)}
        params |= {name: str(value) for name, value in update.settings.items()}
        if run and run.params and run.params != params:  # MLflow's parameters cannot change.
            self._client.delete_run(self._runs.pop(job.key).id)
        parent = {"mlflow.parentRunId": self._cell_run(job.cell).id}
        run = self._run(job.key, job.name, job.kind, parent, trial.started if trial else None)

        metrics = [
            (name, value, point.step)
            for point in update.curve
            if point.step > run.last_step
            for name, value in point.model_dump(exclude={"step"}, exclude_none=True).items()
        ]
        tags: dict[str, str] = {STATUS: status}
        if trial:
            metrics += _final_metrics(trial)
            tags |= {"fewshot.device": trial.device, "fewshot.reason": trial.reason or ""}
        self._log(run, metrics, params, tags)
        run.last_step, run.status = update.curve[-1].step if update.curve else -1, status
        self._set_state(run, state)

    def write_cell(self, cell: Cell, accuracies: Sequence[float]) -> None:
        """The mean test accuracy of a cell's complete seeds."""
        mean = sum(accuracies) / len(accuracies)
        run = self._cell_run(cell)
        self._client.log_metric(run.id, "mean_test_accuracy", mean)
        self._client.log_metric(run.id, "seeds", len(accuracies))

    def write_report(self, report: Path, mark: str) -> None:
        run = self._run("report", "Report", "report", {})
        self._client.log_artifact(run.id, str(report))
        self._set_state(run, "FINISHED")
        self._client.set_tag(run.id, COPIED, mark)

    def stop_running(self) -> None:
        for run in self._runs.values():
            if run.state == "RUNNING":
                self._set_state(run, "KILLED")

    def _find_experiment(self, name: str, file: Path | None) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            artifacts = (file.parent / "mlruns").as_uri() if file else None
            # Without the tag, MLflow's UI opens on its pages for language-model traces.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, artifacts, tags)
        if found.lifecycle_stage != "active":  # A deleted experiment's name stays taken.
            self._client.restore_experiment(found.experiment_id)
        return found.experiment_id

    def _read_back(self) -> None:
        token = None
        while True:
            page = self._client.search_runs([self._experiment], page_token=token)
            for found in page:
                info, tags = found.info, found.data.tags
                # What another folder's study of this name is running now is not ours to stop.
                foreign = info.status == "RUNNING" and tags.get(FOLDER) != self._folder
                if KEY in tags:
                    state = "ELSEWHERE" if foreign else info.status
                    self._runs[tags[KEY]] = _Run(
                        info.run_id, info.start_time, state, tags.get(STATUS), found.data.params
                    )
            if not (token := page.token):
                return

    def _cell_run(self, cell: Cell) -> _Run:
        run = self._run(cell.id, cell.name, "cell", {})
        if run.state != "FINISHED":
            self._log(run, [], _params(cell), {})
            self._set_state(run, "FINISHED")
        return run

    def _run(
        self, key: str, name: str, kind: str, tags: dict[str, str], started: float | None = None
    ) -> _Run:
        if key not in self._runs:
            tags = {KEY: key, KIND: kind, FOLDER: self._folder, **tags}
            start = int(started * 1000) if started else None
            info = self._client.create_run(self._experiment, start, tags, name[:250]).info
            self._runs[key] = _Run(info.run_id, info.start_time, "RUNNING", None, {})
        return self._runs[key]

    def _log(
        self,
        run: _Run,
        metrics: list[tuple[str, float, int]],
        params: dict[str, str],
        tags: dict[str, str],
    ) -> None:
        kinds = self._entities
        self._client.log_batch(
            run.id,
            # MLflow drops a repeated metric only if its timestamp is the same too.
            [kinds.Metric(name, value, run.start + step, step) for name, value, step in metrics],
            [kinds.Param(name, value) for name, value in params.items() if name not in run.params],
            [kinds.RunTag(name, value) for name, value in tags.items()],
        )
        run.params = params

    def _set_state(self, run: _Run, state: str) -> None:
        if state != run.state:
            if state == "RUNNING":
                self._client.update_run(run.id, state)
            else:
                self._client.set_terminated(run.id, state)
            run.state = state


def _params(cell: Cell) -> dict[str, str]:
    axes = {axis: str(value) for axis, value in cell.axes.items() if value is not None}
    return {"method": cell.entry.name, **axes}


def mean_test_accuracy(trial: Trial) -> float:
    return sum(summary.mean for summary in trial.test.values()) / len(trial.test)


def _final_metrics(trial: Trial) -> list[tuple[str, float, int]]:
    metrics = {"best_val_accuracy": trial.best.val_accuracy} if trial.best else {}
    if trial.test:
        metrics["test_accuracy"] = mean_test_accuracy(trial)
    if len(trial.test) > 1:
        metrics |= {f"accuracy_on_{split}": own.mean for split, own in trial.test.items()}
    return [(name, value, trial.best.step if trial.best else 0) for name, value in metrics.items()]
