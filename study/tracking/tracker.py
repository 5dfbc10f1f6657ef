"""Keeping MLflow up to date from a thread, so that the study never waits on it."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from analysis.records import Point, Trial
from study.execution.schedule import Job
from study.planning.cell import Cell
from study.tracking.mlflow_copy import SQLITE, MlflowCopy, TrialState, database_file
from trainables.errors import InputError

log = logging.getLogger(__name__)

RETRY_SECONDS = 3.0


def tracking_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if file := database_file(uri):
        return f"{SQLITE}{file}"
    if ("://" not in uri and uri != "databricks") or uri.startswith("file:"):
        raise InputError(
            f"The tracking URI {uri!r} is not a server or a database. "
            "Write it as http://HOST:PORT or sqlite:///PATH."
        )
    return uri


def without_password(uri: str) -> str:
    password = urlsplit(uri).password
    return uri.replace(f":{password}@", ":***@") if password else uri


class Tracker:
    def __init__(self, uri: str, name: str, folder: Path) -> None:
        self._target = uri, name, folder
        self._pending: dict[str, Callable[[MlflowCopy], None]] = {}
        """Writes still to make, oldest first. A newer state of a trial replaces an older."""
        self._changed = threading.Condition()
        self._failures = 0
        self._failing = False
        threading.Thread(target=self._work, name="mlflow", daemon=True).start()

    def running(self, job: Job, settings: dict, curve: Sequence[Point]) -> None:
        self._add(job.key, lambda copy: copy.write(TrialState(job, settings, curve)))

    def ended(self, job: Job, trial: Trial) -> None:
        self._add(
            job.key, lambda copy: copy.write(TrialState(job, trial.settings, trial.curve, trial))
        )

    def cell_ended(self, cell: Cell, accuracies: Sequence[float]) -> None:
        self._add(cell.id, lambda copy: copy.write_cell(cell, accuracies))

    def stopped(self) -> None:
        """No trial is running any more, whatever an earlier run left in MLflow."""
        self._add("stopped", MlflowCopy.stop_running)

    def reported(self, report: Path, mark: str) -> None:
        self._add("report", lambda copy: copy.write_report(report, mark))

    def wait(self, seconds: float | None = None) -> bool:
        """Until all is written, or one more attempt has failed. True if all is written."""
        with self._changed:
            failures = self._failures
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._pending or self._failures > failures, seconds)
            return not self._pending

    def _add(self, name: str, write: Callable[[MlflowCopy], None]) -> None:
        with self._changed:
            self._pending[name] = write
            if not self._failing:
                self._changed.notify_all()

    def _work(self) -> None:
        copy = None
        while True:
            try:
                copy = copy or MlflowCopy(*self._target)
                with self._changed:
                    self._changed.wait_for(lambda: self._pending)
                    name, write = next(iter(self._pending.items()))
                write(copy)
            except Exception as error:
                copy = None
                self._failed(error)
                continue
            with self._changed:
                self._failing = False
                if self._pending[name] is write:
                    del self._pending[name]
                self._changed.notify_all()

    def _failed(self, error: Exception) -> None:
        if not self._failures:
            uri = self._target[0]
            reason = str(error).replace(uri, without_password(uri))[:200].partition("\n")[0]
            log.warning(
                "Cannot write to MLflow at %s (%s). The study goes on and loses nothing; "
                "MLflow catches up when it answers, in this run or the next.",
                *(without_password(uri), reason),
            )
        with self._changed:
            self._failures += 1
            self._failing = True
            self._changed.notify_all()
            self._changed.wait(RETRY_SECONDS)
