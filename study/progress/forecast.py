"""How long the rest of a study will take, where its finished trials are enough to say."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable

from analysis.records import Trial
from study.file.config import Config
from study.planning.cell import PlannedCell
from study.scheduling.schedule import Job, Schedule
from trainables.protocols.all_classes import AllClasses
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks

MACHINERY_SECONDS = 0.02
"""About what choosing, sending and storing a trial adds to its own time."""
MOST_SPREAD = 3.0
"""No estimate is given while its upper bound is over so many times its lower."""


class Forecast:
    """A trial is taken to last as long as the most similar ones did. Methods differ a
    hundredfold, so none stands in for another."""

    def __init__(self, schedule: Schedule, config: Config, slots: int) -> None:
        self._schedule, self._slots, self._seeds = schedule, slots, config.seeds
        self._validations = max(1, config.train.steps / config.train.eval_every)
        self._seconds: dict[Hashable, list[float]] = defaultdict(list)
        for key, trial in schedule.results.items():
            self.record(schedule.jobs[key], trial)

    def record(self, job: Job, trial: Trial) -> None:
        # A pruned trial tells nothing of how long a seed takes.
        kinds = [job.kind, "complete search"] if _complete_search(trial) else [job.kind]
        for kind in kinds if not trial.failed else ():
            for like in _likenesses(job.cell):
                self._seconds[like, kind].append(trial.seconds + MACHINERY_SECONDS)

    def seconds_left(self) -> float | None:
        low = high = 0.0
        left = self._trials_left()
        for (cell, kind), count in left.items():
            if seconds := self._typical(cell, kind):
                most = seconds
            elif kind == "seed" and (seconds := self._typical(cell, "complete search")):
                most = seconds * (1 + self._test_share(cell))
            else:
                return None
            low, high = low + count * seconds, high + count * most
        if not left or high > MOST_SPREAD * low:
            return None
        return math.sqrt(low * high) / min(self._slots, left.total())

    def _typical(self, cell: PlannedCell, kind: str) -> float | None:
        """The mean but for the first trials, since a worker's first also loads libraries."""
        for like in _likenesses(cell):
            if len(seconds := self._seconds[like, kind]) > self._slots:
                return sum(seconds[self._slots :]) / (len(seconds) - self._slots)
        # Too few for that, and so long that loading is no large part of them.
        return sum(seconds) / len(seconds) if min(seconds, default=0) > 10 else None

    def _trials_left(self) -> Counter[tuple[PlannedCell, str]]:
        schedule = self._schedule
        jobs = (job for key, job in schedule.jobs.items() if key not in schedule.results)
        left: Counter[tuple[PlannedCell, str]] = Counter((job.cell, job.kind) for job in jobs)
        for search in schedule.searches:
            if not search.ended:
                left[search.group.anchor, "search"] += search.length - len(search.keys)
                for cell in search.group.cells:
                    left[cell, "seed"] += self._seeds // len(search.group.search_seeds)
        return +left

    def _test_share(self, cell: PlannedCell) -> float:
        """A seed's test, as a multiple of a search trial that did nothing but validate."""
        protocol, splits = cell.protocol, cell.data.splits
        if isinstance(protocol, AllClasses):
            return len(splits["test"]) / max(1, protocol.val_shots * len(splits["test"].classes))
        assert isinstance(protocol, NWayEpisodes | YesNoTasks)
        validations = self._validations if cell.entry.method.trains() else 1
        return protocol.test_episodes / (protocol.val_episodes * validations)


def _complete_search(trial: Trial) -> bool:
    return (trial.kind, trial.status) == ("search", "complete")


def _likenesses(cell: PlannedCell) -> list[Hashable]:
    """From the closest."""
    network = cell.entry.name, *(cell.space.start[name] for name in cell.entry.method.architecture)
    return [cell, (network, cell.protocol.shots), network]
