"""How far a search has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from analysis.records.trial import Trial
from study.planning.identity import longer_history, rerun_key, search_trial_key
from study.planning.plan import Group
from study.search.finalists import best_finalist, choose_finalists, fresh_mean


@dataclass(eq=False)
class SearchState:
    """Its trials are numbered from 0. Those from `group.budget` on are its finalists' reruns."""

    group: Group
    seed: int
    id: str
    lag: int
    keys: list[str] = field(default_factory=list)
    finished: list[Trial] = field(default_factory=list)
    """The unbroken run of finished trials from the first."""
    histories: list[str] = field(default_factory=lambda: [""])
    """`histories[n]` is a hash of how the first n trials came out."""
    finalists: list[Trial] | None = None
    """None until they are known."""

    @property
    def sample(self) -> int:
        return self.group.sample(self.seed)

    @property
    def length(self) -> int:
        """How many trials it has in all, as far as is known."""
        finalists = self.group.finalists if self.finalists is None else len(self.finalists)
        return self.group.budget + finalists * self.group.reruns

    @property
    def ended(self) -> bool:
        return len(self.finished) == self.length

    @property
    def winner(self) -> Trial | None:
        if not (self.ended and self.finalists):
            return None
        if not self.group.reruns:
            return self.finalists[0]
        reruns = [self.finished[numbers] for numbers in self.rerun_numbers()]
        return best_finalist(self.finalists, reruns)

    @property
    def brief(self) -> bool:
        """Its trials are so many and so short that they are shown and tracked as one."""
        return self.group.anchor.protocol.searches_each_seed

    def finalist_score(self, trial: Trial) -> float | None:
        """The mean by which a finalist competed, once all have."""
        finalists = zip(self.finalists or [], self.rerun_numbers(), strict=False)
        numbers = next((at for finalist, at in finalists if finalist.key == trial.key), None)
        return fresh_mean(self.finished[numbers]) if numbers and self.ended else None

    def rerun_numbers(self) -> list[slice]:
        """For each finalist, the numbers of its reruns."""
        starts = range(self.group.budget, self.length, self.group.reruns or 1)
        return [slice(start, start + self.group.reruns) for start in starts]

    def rerun(self, number: int) -> tuple[int, int] | None:
        """Which finalist this trial trains again, and which of its reruns it is."""
        beyond = number - self.group.budget
        return divmod(beyond, self.group.reruns) if beyond >= 0 else None

    def seed_of(self, number: int) -> int:
        return self.seed + (1 + rerun[1] if (rerun := self.rerun(number)) else 0)

    def next_key(self, results: Mapping[str, Trial]) -> str | None:
        """The key of one more trial, if these results are enough to choose it."""
        self._catch_up(results)
        if (number := len(self.keys)) == self.length:
            return None
        if rerun := self.rerun(number):
            if self.finalists is None:
                return None
            self.keys.append(rerun_key(self.finalists[rerun[0]].key, self.seed_of(number)))
        else:
            seen = self._visible(number)
            if seen > len(self.finished):
                return None
            self.keys.append(search_trial_key(self.id, number, self.histories[seen]))
        return self.keys[-1]

    def seen_by(self, number: int) -> list[Trial]:
        return self.finished[: self._visible(number)]

    def _visible(self, number: int) -> int:
        """How many of its first trials decide this one."""
        return max(0, number - self.lag + 1)

    def _catch_up(self, results: Mapping[str, Trial]) -> None:
        while len(self.finished) < len(self.keys):
            if (trial := results.get(self.keys[len(self.finished)])) is None:
                break
            self.finished.append(trial)
            crashed = trial.status == "crashed"
            self.histories.append(longer_history(self.histories[-1], trial.key, crashed))
        if self.finalists is None and len(self.finished) == self.group.budget:
            self.finalists = choose_finalists(self.finished, self.group.finalists)
