"""A study in progress: it hands out trials and stores what comes back. It knows nothing of Ray."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import study
from analysis import records
from analysis.store import Store
from study.execution.schedule import Job, Schedule
from study.execution.worker import Order, Report
from study.file.config import Config
from study.planning.checks import check_data
from study.planning.inputs import Inputs
from study.planning.plan import check_grid, make_plan
from study.recording import trial_folder as recording
from study.recording.card import make_card
from trainables.encoders import Progress as EncodingProgress
from trainables.training.spec import Outcome, Progress, TrialSpec

RETRIES = 3
"""How often a trial whose worker is lost starts again before it counts as crashed."""


class Observer(Protocol):
    def running(self, job: Job, settings: dict, curve: Sequence[records.Point]) -> None: ...

    def ended(self, job: Job, trial: records.Trial) -> None: ...


class Driver:
    def __init__(
        self, config: Config, store: Store, command: str, progress: EncodingProgress
    ) -> None:
        """Read and check the data, and plan. This writes nothing to the study's folder."""
        self.config, self.store, self._command = config, store, command
        check_grid(config)
        self.dataset = config.data.read()
        self.plan = make_plan(config, self.dataset)
        check_data(self.plan, config, self.dataset)
        self.inputs = Inputs(config.data, self.dataset, progress)
        self.observers: list[Observer] = []
        self.schedule: Schedule
        self._specs: dict[str, TrialSpec] = {}
        self._losses: Counter[str] = Counter()
        self._card: records.Card | None = None
        self._manifest_due: float | None = None
        self._manifest_seconds = 0.0

    def survey(self) -> None:
        """Find what the study's folder already holds."""
        self.schedule = Schedule(
            self.config, self.plan, self.inputs, self.store, self.dataset.binary
        )

    def prepare(self) -> None:
        self.inputs.prepare(list(self.schedule.wanted()))

    def next_order(self) -> tuple[Job, Order] | None:
        job = self.schedule.take()
        if job is None:
            return None
        spec = self._specs[job.key] = self.schedule.spec(job)
        files = self.inputs.files(job.cell, job.seed, test=job.kind == "seed")
        for observer in self.observers:
            observer.running(job, spec.settings, [])
        threads = max(1, int(self.config.resources.cpu))
        return job, Order(spec, dict(files), self.store.checkpoint(job.key), threads)

    def receive(self, job: Job, event: Progress | Report) -> None:
        spec = self._specs[job.key]
        if isinstance(event, Progress):
            if event.checkpoint:
                self.store.save_checkpoint(job.key, event.checkpoint)
            for observer in self.observers:
                observer.running(job, spec.settings, [recording.point(p) for p in event.curve])
            return
        trial = recording.trial_record(job, spec, event)
        self.store.save_trial(trial, recording.trial_files(spec, event, self.dataset.splits["val"]))
        del self._specs[job.key]
        self.schedule.record(job, trial)
        if job.kind == "search" and self._manifest_due is None:
            # However large the manifest, rewriting it takes a small share of the time.
            self._manifest_due = time.monotonic() + max(0.5, 50 * self._manifest_seconds)
        for observer in self.observers:
            observer.ended(job, trial)

    def lost(self, job: Job, reason: str) -> None:
        self._losses[job.key] += 1
        if self._losses[job.key] <= RETRIES:
            self.schedule.put_back(job)
        else:
            reason = f"its worker was lost {RETRIES + 1} times (out of memory?): {reason}"
            self.receive(job, Report(Outcome("crashed", reason), started=time.time()))

    def tick(self) -> None:
        """Call often while trials run, so that the manifest follows the searches."""
        if self._manifest_due is not None and time.monotonic() >= self._manifest_due:
            self.save_manifest()

    def save_manifest(self) -> None:
        began = time.monotonic()
        self.store.save_manifest(self.manifest())
        self._manifest_due, self._manifest_seconds = None, time.monotonic() - began

    def manifest(self) -> records.Manifest:
        config = self.config
        self._card = self._card or make_card(self.dataset, config.data.kind, config.episodes.ways)
        entries = {cell.entry.name: cell.entry for cell in self.plan.cells}
        return records.Manifest(
            name=config.name,
            version=study.__version__,
            command=self._command,
            config=config.model_dump(mode="json"),
            card=self._card,
            axes=self.plan.axes,
            seeds=list(range(config.seeds)),
            methods={
                name: records.MethodInfo(label=entry.label, language=entry.method.language)
                for name, entry in entries.items()
            },
            cells=self.schedule.stored_cells(),
            searches=self.schedule.stored_searches(),
            skipped=self.plan.skipped,
        )
