"""Keeping MLflow up to date from a thread, so that the study never waits on it."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from analysis.records import Point, Trial
from study.scheduling.schedule import Job
from study.tracking.experiment import Destination
from study.tracking.location import without_password
from study.tracking.mlflow_copy import MlflowCopy
from study.tracking.runs import MlflowRun, ended_run, running_run

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""At a write that MLflow rejects; and, once the study waits, at reaching MLflow."""
PAUSE_SECONDS = 0.5
OUTAGE_PAUSE_SECONDS = 3.0
STALLED_SECONDS = 30.0
"""The study stops waiting when writes have done nothing but fail for this long."""


@dataclass
class _Write:
    call: Callable[[MlflowCopy], None]
    rejections: int = 0


class Tracker:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._pending: dict[str, _Write] = {}
        """Oldest first. A newer state of a run replaces an older."""
        self._abandoned: set[str] = set()
        self._changed = threading.Condition()
        self._waiting = threading.Event()
        self._outages = 0
        self._failing_since: float | None = None
        self._warnings: set[str] = set()
        threading.Thread(target=self._work, name="mlflow", daemon=True).start()

    def running(self, job: Job, settings: dict, curve: Sequence[Point]) -> None:
        if not job.search.brief:  # Such trials end before anyone could look.
            self.write(running_run(job, settings, curve))

    def ended(self, job: Job, trial: Trial) -> None:
        if run := ended_run(job, trial):
            self.write(run)

    def write(self, run: MlflowRun) -> None:
        self.add(run.key, lambda copy: copy.write(run))

    def stopped(self) -> None:
        """No trial is running any more, whatever an earlier run left in MLflow."""
        self.add("stopped", MlflowCopy.stop_running)

    def add(self, name: str, call: Callable[[MlflowCopy], None]) -> None:
        with self._changed:
            self._pending[name] = _Write(call)
            self._abandoned.discard(name)
            self._changed.notify_all()

    def wait(self, seconds: float | None = None) -> bool:
        """Until all is written, or what is left has failed enough. True if all is written."""
        began = time.monotonic()
        with self._changed:
            outages = self._outages

            def settled() -> bool:
                since = self._failing_since
                stalled = since and time.monotonic() - max(since, began) >= STALLED_SECONDS
                return not self._pending or bool(stalled) or self._outages >= outages + ATTEMPTS

            self._waiting.set()
            self._changed.wait_for(settled, seconds)
            self._waiting.clear()
            return not (self._pending or self._abandoned)

    def _work(self) -> None:
        while True:
            try:
                copy = MlflowCopy(self._destination)
                while True:
                    self._write_next(copy)
            except Exception as error:
                self._warn(
                    "Cannot write to MLflow at %s (%s). The study goes on and loses nothing; "
                    "MLflow catches up when it answers, in this run or the next.",
                    error,
                )
            with self._changed:
                self._outages += 1
                self._failing_since = self._failing_since or time.monotonic()
                self._changed.notify_all()
            time.sleep(PAUSE_SECONDS)
            self._waiting.wait(OUTAGE_PAUSE_SECONDS)

    def _write_next(self, copy: MlflowCopy) -> None:
        """It raises only if MLflow cannot be reached."""
        with self._changed:
            self._changed.wait_for(lambda: self._pending)
            name, write = next(iter(self._pending.items()))
        if write.rejections and self._failing_since:
            time.sleep(PAUSE_SECONDS)
        rejected = False
        try:
            write.call(copy)
        except Exception as error:
            copy.recover()
            rejected, write.rejections = True, write.rejections + 1
            if write.rejections == ATTEMPTS:
                self._warn(
                    "MLflow at %s rejects part of the study (%s). The rest is copied, and the "
                    "study's folder has it all.",
                    error,
                )
        with self._changed:
            self._failing_since = (self._failing_since or time.monotonic()) if rejected else None
            if self._pending[name] is write:
                del self._pending[name]
                if rejected and write.rejections < ATTEMPTS:
                    self._pending[name] = write  # Behind the others.
                elif rejected:
                    self._abandoned.add(name)
            self._changed.notify_all()

    def _warn(self, message: str, error: Exception) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            uri = self._destination.uri
            reason = str(error).replace(uri, without_password(uri))[:200].partition("\n")[0]
            log.warning(message, without_password(uri), reason)
