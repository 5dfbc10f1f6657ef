"""How far a search has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from analysis.records import Trial
from study.planning.identity import longer_history, search_trial_key
from study.planning.plan import Group
from study.search import sampling


@dataclass(eq=False)
class SearchState:
    group: Group
    seed: int
    id: str
    lag: int
    keys: list[str] = field(default_factory=list)
    finished: list[Trial] = field(default_factory=list)
    """The unbroken run of finished trials from the first."""
    histories: list[str] = field(default_factory=lambda: [""])
    """`histories[n]` is a hash of how the first n trials came out."""

    @property
    def ended(self) -> bool:
        return len(self.finished) == self.group.budget

    @property
    def winner(self) -> Trial | None:
        return sampling.winner(self.finished) if self.ended else None

    @property
    def in_one_worker(self) -> bool:
        """Its trials take less time than sending them out one by one would."""
        return self.group.anchor.protocol.searches_each_seed

    def next_key(self, results: Mapping[str, Trial]) -> str | None:
        """The key of one more trial, if these results are enough to choose it."""
        while len(self.finished) < len(self.keys):
            if (trial := results.get(self.keys[len(self.finished)])) is None:
                break
            self.finished.append(trial)
            crashed = trial.status == "crashed"
            self.histories.append(longer_history(self.histories[-1], trial.key, crashed))
        number = len(self.keys)
        seen = sampling.visible(number, self.lag)
        needed = number if self.in_one_worker else seen
        if number == self.group.budget or needed > len(self.finished):
            return None
        self.keys.append(search_trial_key(self.id, number, self.histories[seen]))
        return self.keys[-1]

    def seen_by(self, number: int) -> list[Trial]:
        return self.finished[: sampling.visible(number, self.lag)]
