"""Progress on stderr: live bars on a terminal, and plain lines anywhere else."""

import logging
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from analysis.records import Point, Trial
from study.file.config import Config
from study.progress.forecast import Forecast
from study.scheduling.schedule import Job, Schedule

SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_FORECASTS = 1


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
        self._leaking: set[str] = set()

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

    def begin(self, schedule: Schedule, config: Config, slots: int) -> None:
        self._schedule, self._train = schedule, config.train
        self._forecast = Forecast(schedule, config, slots)
        self._forecast_due, self._left = 0.0, ""
        self._tally()

    def running(self, job: Job, settings: dict, curve: Sequence[Point]) -> None:
        note = f"step {curve[-1].step:,}, validation {curve[-1].val_accuracy:.1%}" if curve else ""
        steps, _ = self._train.length(settings["batch"] if job.cell.entry.method.trains() else 1)
        self._show(job.key, f"  {job.name}", curve[-1].step if curve else 0, steps, note)

    def ended(self, job: Job, trial: Trial) -> None:
        self._drop(job.key)
        self._failures += trial.failed
        self._forecast.record(job, trial)
        tally = self._tally()
        if trial.failed:
            self.say(f"[{tally}] {job.name}: {trial.status}: {trial.reason}")
        elif not self._live and (line := _progress_line(job, trial)):
            self.say(f"[{tally}] {line}")
        if trial.leak and trial.method not in self._leaking:
            self._leaking.add(trial.method)
            self.say(
                f"Warning: {job.cell.entry.label}: {trial.leak.rstrip('.')}. That can inflate its "
                "accuracy, so it is left out of ranks and tests. Score each query by itself."
            )

    def _tally(self) -> str:
        done, total = len(self._schedule.results), self._schedule.total
        if time.monotonic() >= self._forecast_due:
            self._forecast_due = time.monotonic() + SECONDS_BETWEEN_FORECASTS
            seconds = round(self._forecast.seconds_left() or 0)
            self._left = f", about {timedelta(seconds=seconds)} left" if seconds else ""
        tally = f"{done}/{total} trials, {self._failures} failed{self._left * (done < total)}"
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


def _progress_line(job: Job, trial: Trial) -> str | None:
    """A search whose trials take milliseconds gets one line in all."""
    if job.kind == "search" and job.search.brief:
        winner = job.search.winner
        if not (winner and winner.best):
            return None
        score = f"best validation {winner.best.val_accuracy:.1%}"
        return f"{job.cell.name}, search of seed {job.seed}: complete, {score}"
    score = f", validation {trial.best.val_accuracy:.1%}" if trial.best else ""
    return f"{job.name}: {trial.status}{score}"
