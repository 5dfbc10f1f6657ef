"""A study in progress: it hands out trials and stores what comes back. It knows nothing of Ray."""

import functools
import time
import typing
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from analysis import records
from analysis.store import Store
from study.execution.requests import make_request
from study.execution.schedule import Job, Schedule
from study.execution.worker import Report, TrialRequest, crash_report
from study.file.config import Config
from study.planning.checks import check_data
from study.planning.data import load_data
from study.planning.grid import read_grid
from study.planning.identity import Identity
from study.planning.inputs import Inputs
from study.planning.plan import make_plan
from study.recording import trial_folder
from study.recording.card import make_cards, save_test_photos
from study.recording.encodings import record_encodings
from study.recording.manifest import make_manifest
from study.search.state import SearchState
from trainables.encoders import OnProgress
from trainables.training.spec import Interim, TrialSpec

RETRIES = 3
"""How often a trial whose worker is lost starts again before it counts as crashed."""


class Observer(typing.Protocol):
    def running(self, job: Job, settings: dict, curve: Sequence[records.Point]) -> None: ...

    def ended(self, job: Job, trial: records.Trial) -> None: ...


class Driver:
    def __init__(self, config: Config, store: Store, command: str, progress: OnProgress) -> None:
        """Read and check the data, and plan. This writes nothing to the study's folder."""
        self.config, self.store, self._command = config, store, command
        read_grid(config)
        self.plan = make_plan(config, load_data(config))
        check_data(self.plan, config)
        self.inputs = Inputs(progress)
        self.observers: list[Observer] = []
        self.schedule: Schedule
        self.earlier: records.Manifest | None
        """The manifest that the study's folder held when it was last surveyed."""
        self._specs: dict[str, TrialSpec] = {}
        self._losses: Counter[str] = Counter()
        self._whole: set[str] = set()
        """The jobs that were sent out with the rest of their search."""
        self._one_by_one: set[SearchState] = set()
        """Searches that lost a worker while it ran them whole, so that no trial could be blamed."""
        self._manifest_due: float | None = None
        self._manifest_seconds = 0.0

    def survey(self) -> None:
        """Find what the study's folder already holds."""
        self.earlier = self.store.manifest() if self.store.has_manifest() else None
        earlier = self.earlier.encodings if self.earlier else []
        self._encodings = record_encodings(self.plan.data, earlier)
        self.identity = Identity(self.config)
        self.schedule = Schedule(self.plan, self.identity, self.store, self.config.search.lag)

    def fetch_encoders(self) -> None:
        """A model that arrives may have changed, or need a later version and so other trials."""
        while self.inputs.fetch_encoders(list(self.schedule.needs())):
            self.survey()

    def prepare(self) -> None:
        """Make the arrays of every trial that may yet run."""
        self.fetch_encoders()
        self.inputs.prepare(list(self.schedule.needs()))
        trial_folder.save_image_names(self.plan.data, self.store)
        save_test_photos(self.plan.data, self.store)

    def next_request(self) -> tuple[Job, TrialRequest] | None:
        job = self.schedule.take()
        if job is None:
            return None
        request = make_request(job, self.config, self.schedule, self.inputs, self.store)
        rest = None if job.search in self._one_by_one else request.rest
        if rest:
            self._whole.add(job.key)
            if limit := self.config.train.time_limit:
                rest = replace(rest, seconds=min(rest.seconds, limit / 2))
        request = replace(request, rest=rest, isolated=job.key in self._losses)
        self._specs[job.key] = request.spec
        for observer in self.observers:
            observer.running(job, request.spec.settings, [])
        return job, request

    def receive(self, job: Job, event: Interim | Report) -> None:
        spec = self._specs[job.key]
        if isinstance(event, Interim):
            if event.checkpoint:
                self.store.save_checkpoint(job.key, event.checkpoint)
            curve = [trial_folder.point(validation) for validation in event.curve]
            for observer in self.observers:
                observer.running(job, spec.settings, curve)
            return
        self._store_trial(job, spec, event)
        del self._specs[job.key]
        self._whole.discard(job.key)
        for number, (settings, report) in enumerate(event.later, job.number + 1):
            later = self.schedule.take_next_of(job.search)
            if later and later.number != number:  # That one was stored by an earlier run.
                self.schedule.put_back(later)
                return
            if later:
                self._store_trial(later, replace(spec, settings=settings), report)

    def lost(self, job: Job, reason: str) -> None:
        if self._split_up(job):
            return
        self._losses[job.key] += 1
        if self._losses[job.key] <= RETRIES:
            self.schedule.put_back(job)
        else:
            reason = f"its worker was lost {RETRIES + 1} times (out of memory?): {reason}"
            self.receive(job, crash_report(reason))

    def timed_out(self, job: Job) -> None:
        if not self._split_up(job):
            limit = self.config.train.time_limit
            self.receive(job, crash_report(f"it ran past train.time_limit, {limit:g} seconds"))

    def tick(self) -> None:
        """Call often while trials run, so that the manifest follows the searches."""
        if self._manifest_due is not None and time.monotonic() >= self._manifest_due:
            self.save_manifest()

    def save_manifest(self) -> None:
        began = time.monotonic()
        self.store.save_manifest(self.manifest())
        self._manifest_due, self._manifest_seconds = None, time.monotonic() - began

    def manifest(self) -> records.Manifest:
        manifest = make_manifest(
            self.config,
            self._command,
            self.plan,
            self.schedule,
            self.identity,
            self._cards,
            self._encodings,
        )
        manifest.first_format = (self.earlier or manifest).first_format
        return manifest

    @functools.cached_property
    def _cards(self) -> dict[str, records.Card]:
        return make_cards(self.plan, self.config)

    def _split_up(self, job: Job) -> bool:
        """If the job went out with the rest of its search, send those again, one by one."""
        if job.key not in self._whole:
            return False
        self._whole.remove(job.key)
        self._one_by_one.add(job.search)
        self.schedule.put_back(job)
        return True

    def _store_trial(self, job: Job, spec: TrialSpec, report: Report) -> None:
        versions = self.identity.versions(job.cell)
        trial = trial_folder.trial_record(job, spec, report, self._encodings, versions)
        self.store.save_trial(trial, trial_folder.trial_files(job, spec, report))
        self.schedule.record(job, trial)
        if job.kind == "search" and self._manifest_due is None:
            # However large the manifest, rewriting it takes a small share of the time.
            self._manifest_due = time.monotonic() + max(0.5, 50 * self._manifest_seconds)
        for observer in self.observers:
            observer.ended(job, trial)
