"""How long the trials that are left will take, from a few timed steps of each method."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from analysis.records.trial import Trial
from study.file.config import Config
from study.planning.cell import PlannedCell
from study.scheduling.schedule import Job, Schedule
from study.search.halving import RUNGS
from study.search.state import SearchState
from trainables.protocols.all_classes import AllClasses
from trainables.protocols.n_way import NWayEpisodes
from trainables.protocols.yes_no import YesNoTasks
from trainables.training.timing import Timing

MACHINERY_SECONDS = 0.04
"""About what choosing, sending, storing and tracking a trial adds to its own time."""
HALVED_SHARE = 0.4
"""Of a full training, what a search trial that can be pruned takes on average."""
PRIOR_SECONDS = 1.0
"""The weight of the estimate against the times of a method's finished trials."""


def timed_as(cell: PlannedCell) -> Hashable:
    """Cells that share it are timed once."""
    protocol, data = cell.protocol, cell.data
    inputs = (
        data.dataset if data.own_features or protocol.searches_each_seed else "",
        data.encoder,
    )
    return cell.network, protocol.shots, cell.language_use, inputs


class Forecast:
    """Each finished trial corrects it for that trial's method."""

    def __init__(self, config: Config, timings: Mapping[Hashable, Timing], slots: int) -> None:
        self._config, self._timings, self.slots = config, timings, slots
        self._expected: dict[Hashable, float] = defaultdict(lambda: PRIOR_SECONDS)
        self._taken: dict[Hashable, float] = defaultdict(lambda: PRIOR_SECONDS)

    def record(self, job: Job, trial: Trial) -> None:
        if trial.curve or trial.tested:
            steps = trial.curve[-1].step if trial.curve else 0
            expected = self._raw(job.cell, steps, len(trial.curve), trial.tested)
            self._expected[timed_as(job.cell)] += expected
            self._taken[timed_as(job.cell)] += trial.seconds

    def seconds_left(self, schedule: Schedule) -> float:
        return sum(self.stages(schedule, filter(schedule.counts, schedule.searches)))

    def stages(
        self, schedule: Schedule, searches: Iterable[SearchState], afresh: bool = False
    ) -> tuple[float, float]:
        """Seconds by the clock for these searches, and for their seeds."""
        searching = seeding = 0.0
        for search in searches:
            cell, budget = search.group.anchor, search.group.budget
            left = range(0 if afresh else len(search.finished), search.length)
            halved = sum(search.lag <= number < budget for number in left)
            searching += halved and halved * self._trial(cell, False, HALVED_SHARE)
            searching += len(left) and (len(left) - halved) * self._trial(cell, False)
            for cell in search.group.cells:
                keys = map(schedule.seed_keys[cell].get, schedule.seeds_of(search))
                seeds = sum(afresh or key not in schedule.results for key in keys)
                seeding += seeds and seeds * self._trial(cell, True)
        return searching / self.slots, seeding / self.slots

    def _trial(self, cell: PlannedCell, tested: bool, share: float = 1.0) -> float:
        steps, validations = 0.0, float(not (tested and cell.protocol.searches_each_seed))
        if cell.entry.method.trains():
            steps, every = self._config.train.length(cell.entry.method, cell.space.start)
            validations += share * (math.ceil(steps / every) + RUNGS * (not tested))
        correction = self._taken[timed_as(cell)] / self._expected[timed_as(cell)]
        return correction * self._raw(cell, share * steps, validations, tested) + MACHINERY_SECONDS

    def _raw(self, cell: PlannedCell, steps: float, validations: float, tested: bool) -> float:
        timing = self._timings.get(timed_as(cell), Timing(PRIOR_SECONDS))
        protocol, splits = cell.protocol, cell.data.splits

        def evaluation(part: str) -> float:
            images = len(splits[part])
            if isinstance(protocol, AllClasses):
                queries = (
                    protocol.val_shots * len(splits["test"].classes) if part == "val" else images
                )
                return timing.episode + queries * timing.image
            assert isinstance(protocol, NWayEpisodes | YesNoTasks)
            episodes = protocol.val_episodes if part == "val" else protocol.test_episodes
            drawn = protocol.ways(0) * (protocol.shots + getattr(protocol, "queries", 1))
            return episodes * timing.episode + min(images, episodes * drawn) * timing.image

        validation, test = (
            sum(evaluation(part) for name in splits if name.startswith(part))
            for part in ("val", "test")
        )
        return timing.build + steps * timing.step + validations * validation + tested * test
