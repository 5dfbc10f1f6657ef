"""Running a driver's trials on Ray Tune.

Tune places trials and reuses their workers. It keeps no record that matters: requests, checkpoints
and results all pass through the driver, so no other node needs to see its disk.
"""

import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from study.driver import Batch, Driver
from study.executors.tune.actor import Payload, TrialActor
from study.executors.tune.cluster import Placement
from study.executors.tune.watchdog import Watchdog
from study.executors.worker import map_file

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Halt(BaseException):
    """Leaves Tune at once. On an `Exception` it would wait for the running trials."""


class _Dispatch:
    """Between Tune's trials and the driver's batches."""

    def __init__(self, driver: Driver, slots: int, shared_disk: bool) -> None:
        self._driver, self._slots = driver, slots
        self._running: dict[str, tuple[Batch, Payload]] = {}
        # An object in Ray's store is copied to a node once, and its workers all map that copy.
        self._handle: Callable[[Path], Any] = (
            Path if shared_disk else functools.cache(lambda path: ray.put(map_file(path)[...]))
        )
        self._watchdog = Watchdog(driver.config.train.time_limit)
        self._actors: dict[str, Any] = {}
        """By the key of the first job of the batch that each is running."""
        self._overdue: set[str] = set()
        self.events: list[tuple[str, Any]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ()  # Tune pickles its searcher and callbacks, for a restore that is never used.

    def __deepcopy__(self, memo: object) -> "_Dispatch":
        return self

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if (taken := self._driver.next_batch(max(1, self._slots - len(self._running)))) is None:
            return None if self._running else Searcher.FINISHED
        batch, requests = taken
        payload = Payload([request.with_arrays(self._handle) for request in requests])
        self._running[trial_id] = batch, payload
        return {"requests": payload}

    def started(self, trial: Trial) -> None:
        job = self._running[trial.trial_id][0].jobs[0]
        self._actors[job.key] = trial.temporary_state.ray_actor
        self._watchdog.started(job)

    def deliver(self) -> None:
        """Between Tune's steps, where an error such as a full disk can come straight out."""
        events, self.events = self.events, []
        for trial_id, (event, last) in events:
            if trial_id not in self._running:
                continue
            batch, payload = self._running.pop(trial_id) if last else self._running[trial_id]
            job = batch.jobs[0]
            payload.take()
            if not isinstance(event, str):
                self._watchdog.heard(job)
                self._driver.receive(batch, event)
            elif job.key in self._overdue:
                self._driver.timed_out(batch)
            else:
                self._driver.lost(batch, event)
            if last:
                self._watchdog.ended(job)
                self._actors.pop(job.key, None)
                self._overdue.discard(job.key)
        for job in self._watchdog.check():
            self._watchdog.ended(job)
            self._overdue.add(job.key)
            ray.kill(self._actors[job.key])  # Tune reports that as the trial's error.
        self._driver.tick()
        if self._driver.schedule.finished:
            raise _Halt  # All is stored. Tune would go on to write and read back its own record.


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


def run_trials(driver: Driver, placement: Placement, temp: Path, shared_disk: bool) -> None:
    os.environ.update(TUNE_SETTINGS)
    dispatch = _Dispatch(driver, placement.slots, shared_disk)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        tuner = tune.Tuner(
            tune.with_resources(TrialActor, placement.request),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(dispatch),
                num_samples=-1,
                max_concurrent_trials=placement.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=str(temp / "tune"),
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
