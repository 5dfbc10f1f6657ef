"""What is finished and what can run next, worked out from the trial folders alone."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from analysis.records import Trial
from analysis.store import Store
from study.planning.cell import PlannedCell
from study.planning.identity import Identity
from study.planning.inputs import Need
from study.planning.plan import Plan
from study.search.state import SearchState
from trainables.protocols.base import SEARCH_SEED

BATCH_SECONDS = 0.5
"""Shorter trials go out together, since sending one costs about as much as running it."""


@dataclass(frozen=True)
class Job:
    """One trial of the plan."""

    key: str
    cell: PlannedCell
    kind: Literal["search", "seed"]
    number: int
    """Its place in its search, or its seed."""
    search: SearchState
    """The one that it is part of, or that chose its settings."""

    @property
    def seed(self) -> int:
        return self.number if self.kind == "seed" else self.search.seed_of(self.number)

    @property
    def name(self) -> str:
        if self.kind == "search" and (rerun := self.search.rerun(self.number)):
            return f"{self.cell.name}, finalist {rerun[0]} run {rerun[1]}"
        of = f" of seed {self.seed}" if self.kind == "search" and self.seed != SEARCH_SEED else ""
        return f"{self.cell.name}, {self.kind} {self.number}{of}"

    @property
    def need(self) -> Need:
        return Need(self.cell, self.seed, self.kind == "seed")

    @property
    def likeness(self) -> Hashable:
        """Trials that share it take about as long."""
        cell = self.cell
        return cell.entry.name, self.kind, cell.protocol, cell.data.dataset, cell.data.encoder


class Schedule:
    def __init__(self, plan: Plan, identity: Identity, store: Store, lag: int) -> None:
        self._plan, self._identity, self._store = plan, identity, store
        self.jobs: dict[str, Job] = {}
        """Every trial whose key is known so far."""
        self.results: dict[str, Trial] = {}
        """Those that have finished, and those that crashed in this run."""
        self.total = plan.trials
        self.settings: dict[PlannedCell, dict[int, dict[str, Any]]] = defaultdict(dict)
        self.seed_keys: dict[PlannedCell, dict[int, str]] = defaultdict(dict)
        """By cell and seed, once the search has ended."""
        self._ready: dict[str, deque[Job]] = {"search": deque(), "seed": deque()}
        self._same_training: dict[str, list[str]] = {}
        """For a seed's key, the keys of those that train the same model, itself among them."""
        self._waiting: dict[str, list[Job]] = defaultdict(list)
        self._seconds: dict[Hashable, float] = {}
        """Of the latest trial of each likeness, where the method does not train."""
        self._alone: set[str] = set()
        self.searches = [
            SearchState(group, seed, identity.search_id(group, seed) * bool(group.budget), lag)
            for group in plan.groups
            for seed in group.search_seeds
        ]
        self._by_id: dict[str, list[SearchState]] = defaultdict(list)
        self._closed: set[SearchState] = set()
        for search in self.searches:
            self._by_id[search.id].append(search)
            self._advance(search)

    @property
    def finished(self) -> bool:
        return len(self.results) == len(self.jobs)

    @property
    def complete(self) -> bool:
        """Every cell has a test result for every seed."""
        return self.finished and all(
            len(keys := self.seed_keys[cell].values()) == self._plan.seeds
            and all(self.results[key].tested for key in keys)
            for cell in self._plan.cells
        )

    def take(self, idle: int = 1) -> list[Job]:
        """The next batch for one of so many idle workers. Searches go first: seeds wait on them."""
        ready = self._ready["search"] or self._ready["seed"]
        batch, seconds, share = list[Job](), 0.0, math.ceil(len(ready) / idle)
        while len(batch) < share:
            alone = ready[0].key in self._alone
            seconds += math.inf if alone else self._seconds.get(ready[0].likeness, math.inf)
            if batch and seconds > BATCH_SECONDS:
                break
            batch.append(ready.popleft())
        return batch

    def put_back(self, jobs: Sequence[Job]) -> None:
        """Each then goes out alone, so that a trial which ends its worker can be told."""
        for job in reversed(jobs):
            self._alone.add(job.key)
            self._ready[job.kind].appendleft(job)

    def record(self, job: Job, trial: Trial) -> None:
        self.results[job.key] = trial
        if not job.cell.entry.method.trains():
            self._seconds[job.likeness] = trial.seconds
        self._ready["seed"].extend(self._waiting.pop(job.key, []))
        if job.kind == "search":
            for search in self._by_id[job.search.id]:
                self._advance(search)

    def trained_twin(self, job: Job) -> Trial | None:
        """A complete trial that trained this job's very model, and tested it in another way."""
        keys = self._same_training.get(job.key, [])
        trials = (self.results.get(key) or self._store.trial(key) for key in keys if key != job.key)
        return next((trial for trial in trials if trial and trial.status == "complete"), None)

    def needs(self) -> Iterator[Need]:
        for search in self.searches:
            if not search.ended:
                for rerun in range(1 + search.group.reruns):
                    yield Need(search.group.anchor, search.seed + rerun, False)
            for cell in search.group.cells:
                for seed in self._seeds_of(search):
                    key = self.seed_keys[cell].get(seed)
                    if not search.ended or (key and key not in self.results):
                        yield Need(cell, seed, True)

    def _seeds_of(self, search: SearchState) -> list[int]:
        return list(range(self._plan.seeds)) if search.seed == SEARCH_SEED else [search.seed]

    def _advance(self, search: SearchState) -> None:
        while key := search.next_key(self.results):
            job = Job(key, search.group.anchor, "search", len(search.keys) - 1, search)
            if self._add(job):
                self._ready["search"].append(job)
        if search.ended and search not in self._closed:
            self._closed.add(search)
            unfilled = search.group.finalists - len(search.finalists or ())
            self.total -= unfilled * search.group.reruns
            self._add_seeds(search)

    def _add_seeds(self, search: SearchState) -> None:
        winner, cells, seeds = search.winner, search.group.cells, self._seeds_of(search)
        if search.group.budget and not winner:
            self.total -= len(cells) * len(seeds)
            return
        by_training: dict[str, list[Job]] = defaultdict(list)
        for cell in cells:
            settings = cell.space.with_values(winner.settings if winner else {})
            for seed in seeds:
                key = self._identity.seed_key(cell, seed, settings)
                self.settings[cell][seed], self.seed_keys[cell][seed] = settings, key
                shared = cell.entry.method.trains()
                training = self._identity.training_key(cell, seed, settings) if shared else key
                by_training[training].append(Job(key, cell, "seed", seed, search))
        for training, jobs in by_training.items():
            keys = list(dict.fromkeys([training, *(job.key for job in jobs)]))
            self._same_training.update(dict.fromkeys(keys, keys))
            if pending := [job for job in jobs if self._add(job)]:
                self._ready["seed"].append(pending[0])
                self._waiting[pending[0].key] += pending[1:]

    def _add(self, job: Job) -> bool:
        """True if it is new, and has yet to run."""
        if job.key in self.jobs:  # Two cells can be one experiment, as when D is capped.
            self.total -= 1
            return False
        self.jobs[job.key] = job
        if trial := self._store.trial(job.key):
            self.results[job.key] = trial
        return trial is None
