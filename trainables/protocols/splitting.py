"""Seeded splits of a pool, which depend on no library's random generator."""

from dataclasses import dataclass

import numpy as np

from trainables.cache import digest
from trainables.data.names import name_key
from trainables.data.pool import Pool, Split
from trainables.protocols.sampler import shuffled

SHARES = (60.0, 20.0, 20.0)


@dataclass(frozen=True)
class SplitRule:
    shares: tuple[float, ...] | None = None
    """Of train, validation and test. None takes the published split, or else `SHARES`."""
    seed: int = 0
    number: int = 0
    """Which of a study's class splits it is."""
    max_images: int | None = None
    """Per class."""
    max_test_images: int | None = None
    """Per class, where images are split."""


def split_classes(pool: Pool, rule: SplitRule) -> dict[str, Split]:
    parts = pool.class_split if pool.class_split and not rule.shares else _drawn(pool, rule)
    return {
        name: pool.select(
            classes, [capped(pool, c, pool.members[c], rule.max_images) for c in classes]
        )
        for name, classes in parts.items()
    }


def capped(pool: Pool, number: int, images: np.ndarray, most: int | None) -> np.ndarray:
    """At most so many of one class's images: the same ones in every split of the classes."""
    if most is None:
        return images
    return np.sort(shuffled(images, f"sample/{name_key(pool.classes[number])}")[:most])


def _drawn(pool: Pool, rule: SplitRule) -> dict[str, list[int]]:
    # Ordered by a hash of the name, so that adding a class moves few others to another split.
    later = [rule.number] if rule.number else []
    ranks = [digest(rule.seed, name_key(name), *later) for name in pool.classes]
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    shares = rule.shares or SHARES
    _, val, test = (round(len(order) * share / sum(shares)) for share in shares)
    return {
        "train": sorted(order[test + val :]),
        "val": sorted(order[test : test + val]),
        "test": sorted(order[:test]),
    }
