"""Running a driver's trials on Ray Tune.

Tune places trials and reuses their workers. It keeps no record that matters: requests, checkpoints
and results all pass through the driver, so no other node needs to see its disk.
"""

import functools
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.air._internal import usage
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from study.driver import Batch, Driver
from study.executors.placement import Placement
from study.executors.tune.actor import Payload, TrialActor
from study.executors.tune.cluster import Cluster
from study.executors.tune.watchdog import Watchdog
from study.scheduling.messages import map_file

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Halt(BaseException):
    """Leaves Tune at once. On an `Exception` it would wait for the running trials."""


@dataclass
class _Sent:
    batch: Batch
    payload: Payload
    gpu: float
    actor: Any = None
    overdue: bool = False


class _Dispatch:
    """Between Tune's trials and the driver's batches."""

    def __init__(self, driver: Driver, placement: Placement, shared_disk: bool) -> None:
        self._driver, self._placement = driver, placement
        self._running: dict[str, _Sent] = {}
        # An object in Ray's store is copied to a node once, and its workers all map that copy.
        self._handle: Callable[[Path], Any] = (
            Path if shared_disk else functools.cache(lambda path: ray.put(map_file(path)[...]))
        )
        self._watchdog = Watchdog(driver.config.train.time_limit)
        self.events: list[tuple[str, Any]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ()  # Tune pickles its searcher and callbacks, for a restore that is never used.

    def __deepcopy__(self, memo: object) -> "_Dispatch":
        return self

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        placement, running = self._placement, self._running.values()
        free = placement.cards - sum(sent.gpu for sent in running) + 1e-6
        idle = max(1, placement.slots - len(running))
        if not (
            taken := self._driver.next_batch(idle, lambda job: placement.share(job.cell) <= free)
        ):
            return None if running else Searcher.FINISHED
        batch, requests = taken
        payload = Payload([request.with_files(self._handle) for request in requests])
        sent = self._running[trial_id] = _Sent(batch, payload, placement.share(batch.jobs[0].cell))
        return {"requests": payload, "resources": {"CPU": placement.cpu, "GPU": sent.gpu}}

    def started(self, trial: Trial) -> None:
        sent = self._running[trial.trial_id]
        sent.actor = trial.temporary_state.ray_actor
        self._watchdog.started(sent.batch.jobs[0])

    def deliver(self) -> None:
        """Between Tune's steps, where an error such as a full disk can come straight out."""
        events, self.events = self.events, []
        for trial_id, (event, last) in events:
            if sent := self._running.get(trial_id):
                self._deliver(sent, event)
                if last:
                    self._watchdog.ended(self._running.pop(trial_id).batch.jobs[0])
        for job in self._watchdog.check():
            self._watchdog.ended(job)
            sent = next(sent for sent in self._running.values() if sent.batch.jobs[0] is job)
            sent.overdue = True
            ray.kill(sent.actor)  # Tune reports that as the trial's error.
        self._driver.tick()
        if self._driver.schedule.finished:
            raise _Halt  # All is stored. Tune would go on to write and read back its own record.

    def _deliver(self, sent: _Sent, event: Any) -> None:
        batch, driver = sent.batch, self._driver
        sent.payload.take()
        if isinstance(event, str):
            return driver.timed_out(batch) if sent.overdue else driver.lost(batch, event)
        self._watchdog.heard(batch.jobs[0])
        reasons = (
            [str(report.outcome.reason) for report in event] if isinstance(event, list) else []
        )
        cramped = any("out of memory" in reason for reason in reasons)
        if cramped and self._placement.enlarge(batch.jobs[0].cell, sent.gpu):
            return driver.schedule.put_back(batch.jobs)
        return driver.receive(batch, event)


class _Searcher(Searcher):
    def __init__(self, dispatch: _Dispatch) -> None:
        super().__init__()
        self._dispatch = dispatch

    def suggest(self, trial_id: str) -> Any:
        return self._dispatch.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The callback hears of it."""

    def save(self, checkpoint_path: str) -> None:
        """The trial folders are the only state."""


class _Callback(tune.Callback):
    def __init__(self, dispatch: _Dispatch) -> None:
        self._dispatch = dispatch

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._dispatch.started(trial)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        self._dispatch.events.append((trial.trial_id, (result["event"].take(), result["done"])))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        lines = str(
            trial.get_pickled_error() or trial.get_error() or "no reason given"
        ).splitlines()
        self._dispatch.events.append((trial.trial_id, (lines[-1].strip()[:500], True)))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        try:
            self._dispatch.deliver()
        except Exception as error:
            raise _Halt from error


def run_on_tune(driver: Driver, placement: Placement, cluster: Cluster) -> None:
    os.environ.update(TUNE_SETTINGS)
    dispatch = _Dispatch(driver, placement, cluster.shared_disk)
    with (
        warnings.catch_warnings(),
        # With a variable of its own, an actor could not take a worker that has loaded torch.
        mock.patch.multiple(class_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=()),
        # This would import MLflow, for statistics that are off.
        mock.patch.object(usage, "tag_callbacks"),
    ):
        warnings.filterwarnings("ignore", module="ray")
        tuner = tune.Tuner(
            TrialActor,
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(dispatch),
                num_samples=-1,
                max_concurrent_trials=placement.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=str(cluster.temp / "tune"),
                callbacks=[_Callback(dispatch)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        try:
            tuner.fit()
        except _Halt as halt:
            if halt.__cause__:
                raise halt.__cause__ from None
