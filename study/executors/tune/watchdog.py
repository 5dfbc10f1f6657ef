"""Noticing trials that say nothing for long, or pass `train.time_limit`."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from study.scheduling.schedule import Job

log = logging.getLogger(__name__)

QUIET_SECONDS = 60.0
"""A shorter silence gets no notice."""
PATIENCE = 5
"""Nor does one under so many times the method's longest, or the last that got a notice."""


@dataclass
class _Watch:
    job: Job
    started: float
    heard: float
    noticed_after: float = 0.0


class Watchdog:
    def __init__(self, limit: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._clock = limit, clock
        self._watches: dict[str, _Watch] = {}
        self._longest_silence: dict[str, float] = defaultdict(float)

    def started(self, job: Job) -> None:
        self._watches[job.key] = _Watch(job, self._clock(), self._clock())

    def heard(self, job: Job) -> None:
        if watch := self._watches.get(job.key):
            method, silence = job.cell.entry.name, self._clock() - watch.heard
            self._longest_silence[method] = max(self._longest_silence[method], silence)
            watch.heard, watch.noticed_after = self._clock(), 0.0

    def ended(self, job: Job) -> None:
        self._watches.pop(job.key, None)

    def check(self) -> list[Job]:
        """Give the notices that are due, and return the trials that are past the limit."""
        now = self._clock()
        for watch in self._watches.values():
            usual = max(self._longest_silence[watch.job.cell.entry.name], watch.noticed_after)
            if (silence := now - watch.heard) >= max(QUIET_SECONDS, PATIENCE * usual):
                watch.noticed_after = silence
                self._notice(watch.job, silence)
        watches = self._watches.values()
        return [watch.job for watch in watches if self._limit and now - watch.started > self._limit]

    def _notice(self, job: Job, silence: float) -> None:
        log.warning(
            "%s has reported nothing for %s.%s",
            job.name,
            timedelta(seconds=round(silence)),
            "" if self._limit else " `train.time_limit: SECONDS` ends trials that hang.",
        )
