"""N-way episodes: train on some classes, and test on a few at a time of the others."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trainables.data.names import listed
from trainables.data.pool import Pool, Split
from trainables.protocols.base import EpisodeSet, Protocol, SplitArrays, is_test
from trainables.protocols.sampler import Draw, Sampler
from trainables.protocols.splitting import SplitRule, split_classes


@dataclass(frozen=True)
class NWayEpisodes(Protocol):
    train_ways: int = 5
    """In validation too."""
    queries: int = 20
    """Per class, in validation and test."""
    val_episodes: int = 200
    test_episodes: int = 1000
    test_ways: int | None = None
    """None for `train_ways`."""
    val_imbalance: float | None = None
    test_imbalance: float | None = None
    """The concentration of the Dirichlet distribution that classes' shares of queries follow."""

    name = "episodes"

    @classmethod
    def split(cls, pool: Pool, rule: SplitRule) -> dict[str, Split]:
        return split_classes(pool, rule)

    def check(self, splits: Mapping[str, Split], train_queries: int) -> str | None:
        for name, split in splits.items():
            queries = train_queries if name == "train" else self.queries
            need = self.shots + queries if queries else 1
            sizes = zip(split.classes, map(len, split.members), strict=True)
            if not (small := [f"{label} ({size})" for label, size in sizes if size < need]):
                continue
            if need == 1:
                return f"needs images of these {name} classes, which have none: {listed(small)}"
            key = "its `train_queries`" if name == "train" else "`episodes.queries`"
            return (
                f"needs {need} images of each {name} class ({self.shots} to learn from and "
                f"{queries} queries). These have fewer: {listed(small)}. "
                f"Lower {key} or `grid.shots`"
            )
        return None

    def ways(self, train_classes: int) -> int:
        return self.train_ways

    def episodes(self, name: str, splits: Mapping[str, SplitArrays], seed: int) -> EpisodeSet:
        count, ways, imbalance = self.val_episodes, self.train_ways, self.val_imbalance
        if is_test(name):
            count, ways, imbalance = self.test_episodes, self.test_ways or ways, self.test_imbalance
        return self._set(name, splits[name], seed, count, ways, self.queries, imbalance)

    def training_episodes(self, train: SplitArrays, seed: int, queries: int) -> EpisodeSet:
        return self._set("train", train, seed, sys.maxsize, self.train_ways, queries)

    def _set(
        self,
        name: str,
        arrays: SplitArrays,
        seed: int,
        count: int,
        ways: int,
        queries: int,
        imbalance: float | None = None,
    ) -> EpisodeSet:
        sampler = Sampler(name, seed, arrays.members, arrays.offsets)

        def draw(indices: np.ndarray) -> Draw:
            if imbalance:
                return sampler.imbalanced(indices, ways, self.shots, queries, imbalance)
            return sampler.classes(indices, ways, self.shots, queries)

        return EpisodeSet(count, draw, arrays, arrays)
