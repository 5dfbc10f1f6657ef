"""What is finished and what can run next, worked out from the trial folders alone."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from analysis import records
from analysis.records import Trial
from analysis.store import Store
from study.file.config import Config
from study.planning.inputs import Inputs
from study.planning.plan import Cell, Group, Plan
from study.search import sampling as search
from trainables.cache import digest
from trainables.methods.base import TrainedSettings
from trainables.training.spec import SEARCH_SEED, TrialSpec


@dataclass(frozen=True)
class Job:
    """One trial of the plan."""

    key: str
    cell: Cell
    kind: Literal["search", "seed"]
    number: int
    """Its place in its search, or its seed."""

    @property
    def seed(self) -> int:
        return self.number if self.kind == "seed" else SEARCH_SEED

    @property
    def name(self) -> str:
        return f"{self.cell.name}, {self.kind} {self.number}"


@dataclass
class _Search:
    group: Group
    id: str
    keys: list[str] = field(default_factory=list)
    finished: list[Trial] = field(default_factory=list)
    """The unbroken run of finished trials from the first."""
    chain: list[str] = field(default_factory=lambda: [""])
    """`chain[n]` is a hash of how the first n trials came out."""
    closed: bool = False
    winner: Trial | None = None


class Schedule:
    def __init__(
        self, config: Config, plan: Plan, inputs: Inputs, store: Store, binary: bool
    ) -> None:
        self._config, self._plan, self._inputs, self._store = config, plan, inputs, store
        self._binary = binary
        self.jobs: dict[str, Job] = {}
        """Every trial whose key is known so far."""
        self.results: dict[str, Trial] = {}
        """Those that have finished, and those that crashed in this run."""
        self.total = plan.trials
        self._ready: dict[str, deque[Job]] = {"search": deque(), "seed": deque()}
        self._settings: dict[Cell, dict[str, Any]] = {}
        self._seed_keys: dict[Cell, dict[int, str]] = {}
        self._searches = [_Search(group, self._search_id(group)) for group in plan.groups]
        self._by_id: dict[str, list[_Search]] = {}
        self._by_anchor = {own.group.anchor: own for own in self._searches}
        for own in self._searches:
            self._by_id.setdefault(own.id, []).append(own)
            self._advance(own)

    @property
    def finished(self) -> bool:
        return len(self.results) == len(self.jobs)

    @property
    def complete(self) -> bool:
        """Every cell has a test result for every seed."""
        return self.finished and all(
            cell in self._seed_keys
            and all(
                self.results[key].status == "complete" for key in self._seed_keys[cell].values()
            )
            for cell in self._plan.cells
        )

    def take(self) -> Job | None:
        """A trial that can start now. Searches go first, since seeds wait on them."""
        ready = self._ready["search"] or self._ready["seed"]
        return ready.popleft() if ready else None

    def put_back(self, job: Job) -> None:
        self._ready[job.kind].appendleft(job)

    def record(self, job: Job, trial: Trial) -> None:
        self.results[job.key] = trial
        if job.kind == "search":
            for own in self._by_id[self._by_anchor[job.cell].id]:
                self._advance(own)

    def spec(self, job: Job) -> TrialSpec:
        config, cell = self._config, job.cell
        thresholds = {}
        if job.kind == "search":
            seen = self._by_anchor[cell].finished[: search.visible(job.number, config.search.lag)]
            settings = search.suggest(cell.space, job.number, seen)
            thresholds = search.thresholds(seen, config.train.steps)
        else:
            settings = self._settings[cell]
        return TrialSpec(
            cell.entry.source,
            settings,
            job.seed,
            **self._protocol(cell),
            test_episodes=config.episodes.test,
            side=self._inputs.side,
            augment=self._inputs.augment,
            vocabulary=self._inputs.vocabulary(cell, job.seed),
            thresholds=thresholds,
            cuda_graph=config.train.cuda_graph,
            checkpoint_seconds=config.train.checkpoint_seconds,
        )

    def wanted(self) -> Iterator[tuple[Cell, int, bool]]:
        """The cell, seed and need of test data of every trial that may yet run."""
        for own in self._searches:
            if not own.closed:
                yield own.group.anchor, SEARCH_SEED, False
            for cell in own.group.cells:
                keys = self._seed_keys.get(cell, {})
                for seed in range(self._plan.seeds):
                    if not own.closed or (keys and keys[seed] not in self.results):
                        yield cell, seed, True

    def stored_searches(self) -> list[records.Search]:
        return [
            records.Search(
                id=own.group.anchor.id,
                method=own.group.anchor.entry.name,
                axes=own.group.anchor.axes,
                space=own.group.anchor.space.ranges,
                budget=own.group.budget,
                trials=own.keys,
                winner=own.winner.key if own.winner else None,
            )
            for own in self._searches
            if own.group.budget
        ]

    def stored_cells(self) -> list[records.Cell]:
        groups = {cell: group for group in self._plan.groups for cell in group.cells}
        return [
            records.Cell(
                id=cell.id,
                method=cell.entry.name,
                axes=cell.axes,
                search=groups[cell].anchor.id if groups[cell].budget else None,
                inherited=bool(groups[cell].budget) and groups[cell].anchor is not cell,
                settings=self._settings.get(cell),
                trials=self._seed_keys.get(cell, {}),
            )
            for cell in self._plan.cells
        ]

    def _advance(self, own: _Search) -> None:
        group, lag = own.group, self._config.search.lag
        while not own.closed:
            done, issued = len(own.finished), len(own.keys)
            if done < issued and (trial := self.results.get(own.keys[done])):
                own.finished.append(trial)
                own.chain.append(digest(own.chain[-1], trial.key, trial.status == "crashed"))
            elif issued < group.budget and search.visible(issued, lag) <= done:
                # The key covers the history that chose the settings. So when a crashed trial later
                # succeeds, the trials that should have seen it run anew, as if it never crashed.
                own.keys.append(digest(own.id, issued, own.chain[search.visible(issued, lag)]))
                self._add(Job(own.keys[-1], group.anchor, "search", issued))
            elif done == group.budget:
                self._close(own)
            else:
                return

    def _close(self, own: _Search) -> None:
        own.closed, own.winner = True, search.winner(own.finished)
        if own.group.budget and not own.winner:
            self.total -= len(own.group.cells) * self._plan.seeds
            return
        for cell in own.group.cells:
            settings = cell.space.with_values(own.winner.settings if own.winner else {})
            self._settings[cell], self._seed_keys[cell] = settings, {}
            for seed in range(self._plan.seeds):
                key = digest(self._identity(cell, seed, True), settings, self._config.episodes.test)
                self._seed_keys[cell][seed] = key
                self._add(Job(key, cell, "seed", seed))

    def _add(self, job: Job) -> None:
        if job.key in self.jobs:  # Two cells can be one experiment, as when D is capped.
            self.total -= 1
            return
        self.jobs[job.key] = job
        if trial := self._store.trial(job.key):
            self.results[job.key] = trial
        else:
            self._ready[job.kind].append(job)

    def _search_id(self, group: Group) -> str:
        space = group.anchor.space
        return digest(self._identity(group.anchor, SEARCH_SEED, False), space.start, space.ranges)

    def _identity(self, cell: Cell, seed: int, test: bool) -> list[Any]:
        data = self._inputs.identity(cell, seed, test)
        return [cell.entry.name, cell.entry.version, self._protocol(cell), data, seed]

    def _protocol(self, cell: Cell) -> dict[str, Any]:
        """The fields of `TrialSpec` from the study file that decide this cell's results."""
        episodes = self._config.episodes
        protocol = {
            "binary": self._binary,
            "ways": 1 if self._binary else episodes.ways,
            "queries": 1 if self._binary else episodes.queries,
            "shots": cell.shots,
            "val_episodes": episodes.val,
        }
        if issubclass(cell.entry.method.Settings, TrainedSettings):
            protocol |= self._config.train.model_dump(exclude={"checkpoint_seconds", "cuda_graph"})
        return protocol
