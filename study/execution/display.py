"""Progress on stderr: live bars on a terminal, and plain lines anywhere else."""

import logging
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from analysis.records import Point, Trial
from study.execution.schedule import Job, Schedule

SECONDS_BETWEEN_LINES = 15


class Display(logging.Handler):
    """Also the handler of the packages' warnings, so that they print above the bars."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._live = sys.stderr.isatty()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[note]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not self._live,
        )
        self._tasks: dict[str, TaskID] = {}
        self._last_line = -float(SECONDS_BETWEEN_LINES)
        self._failures = 0

    def __enter__(self) -> "Display":
        for package in ("study", "trainables"):
            logging.getLogger(package).addHandler(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()
        for package in ("study", "trainables"):
            logging.getLogger(package).removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.say(f"Warning: {record.getMessage()}")

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        for name in list(self._tasks):
            self._drop(name)
        if self._live:
            self._bars.stop()

    def preparing(self, what: str, done: int, total: int) -> None:
        self._show(what, what, done, total, f"{done:,}/{total:,}")
        if done >= total:
            self._drop(what)
        if not self._live and time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(f"{what}: {done:,}/{total:,}")

    def begin(self, schedule: Schedule, steps: int) -> None:
        self._schedule, self._steps = schedule, steps
        self._began, self._done_before = time.monotonic(), len(schedule.results)
        self._tally()

    def running(self, job: Job, settings: dict, curve: Sequence[Point]) -> None:
        note = f"step {curve[-1].step:,}, validation {curve[-1].val_accuracy:.1%}" if curve else ""
        self._show(job.key, f"  {job.name}", curve[-1].step if curve else 0, self._steps, note)

    def ended(self, job: Job, trial: Trial) -> None:
        self._drop(job.key)
        self._failures += trial.failed
        tally = self._tally()
        if trial.failed:
            self.say(f"[{tally}] {job.name}: {trial.status}: {trial.reason}")
        elif not self._live:
            score = f", validation {trial.best.val_accuracy:.1%}" if trial.best else ""
            self.say(f"[{tally}] {job.name}: {trial.status}{score}")

    def _tally(self) -> str:
        done, total = len(self._schedule.results), self._schedule.total
        tally = f"{done}/{total} trials, {self._failures} failed"
        if self._done_before < done < total:
            pace = (time.monotonic() - self._began) / (done - self._done_before)
            tally += f", about {timedelta(seconds=round(pace * (total - done)))} left"
        self._show("", "Study", done, total, tally)
        return tally

    def _show(self, name: str, label: str, done: int, total: int, note: str) -> None:
        if not self._live:
            return
        self._bars.start()
        if name not in self._tasks:
            self._tasks[name] = self._bars.add_task(label, note=note)
        self._bars.update(self._tasks[name], completed=done, total=total, note=note)

    def _drop(self, name: str) -> None:
        if name in self._tasks:
            self._bars.remove_task(self._tasks.pop(name))
