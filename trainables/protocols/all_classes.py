"""All classes at once: a few images of each to learn from, and every test image to label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from trainables.data.names import listed, name_key
from trainables.data.pool import Pool, Split
from trainables.data.views import with_views
from trainables.protocols.base import EpisodeSet, Protocol, SplitArrays
from trainables.protocols.sampler import Draw, shuffled
from trainables.protocols.splitting import SHARES, SplitRule, capped


@dataclass(frozen=True)
class AllClasses(Protocol):
    val_shots: int = 0
    """Further images per class, for a search alone."""
    views: int = 0
    """Augmented views of each support image, beside the image itself."""
    split_seed: int = 0
    """Another gives other draws, also where the test images were published."""

    name = "all_classes"
    has_training_classes = False
    searches_each_seed = True
    keeps_predictions = True

    @classmethod
    def split(cls, pool: Pool, rule: SplitRule) -> dict[str, Split]:
        """Every class is in each. `val` is empty unless it was published."""
        parts: dict[str, list[np.ndarray]] = {"train": [], "val": [], "test": []}
        untested = []
        for number in range(len(pool.classes)):
            train, val, test = _split_images(pool, number, rule)
            untested.append(np.concatenate([train, val]))
            parts["train"].append(capped(pool, number, train, rule.max_images))
            parts["val"].append(capped(pool, number, val, rule.max_images))
            parts["test"].append(capped(pool, number, test, rule.max_test_images))
        if pool.captioned:  # A test image's own caption would give it away.
            pool = pool.with_captions_of(untested)
        classes = range(len(pool.classes))
        return {name: pool.select(classes, members) for name, members in parts.items()}

    def check(self, splits: Mapping[str, Split], train_queries: int) -> str | None:
        train = splits["train"]
        if not len(splits["test"]):
            return "has no test images. Add some, or raise the last share of `data.split`"
        need = self.shots + (0 if self._published_suffices(splits) else self.val_shots)
        sizes = zip(train.classes, map(len, train.members), strict=True)
        small = [f"{name} ({size})" for name, size in sizes if size < need]
        if not small:
            return None
        search = f" and {self.val_shots} more for its search" if self.val_shots else ""
        return (
            f"needs {self.shots} training image(s) of each class{search}. Beside their test "
            f"images, these have fewer: {listed(small)}. Lower `grid.shots`"
            + (" or `episodes.val_shots`" if self.val_shots else "")
        )

    def given(self, splits: Mapping[str, Split], seed: int, test: bool) -> dict[str, Split]:
        """The seed's support as `train`, with either the test images or its validation images."""
        seed += self.split_seed << 32
        orders = _orders(splits["train"], seed)
        support = splits["train"].subset([order[: self.shots] for order in orders])
        given = {"train": with_views(support, self.views)}
        if test:
            return given | {"test": splits["test"]}
        source = splits["val" if self._published_suffices(splits) else "train"]
        # From the far end of the order, so that they stay the same as the shots grow.
        further = [order[::-1][: self.val_shots] for order in _orders(source, seed)]
        return given | {"val": source.subset(further)}

    def _published_suffices(self, splits: Mapping[str, Split]) -> bool:
        return min(map(len, splits["val"].members)) >= self.val_shots

    def ways(self, train_classes: int) -> int:
        return train_classes

    def episodes(self, name: str, splits: Mapping[str, SplitArrays], seed: int) -> EpisodeSet:
        """One episode. Its queries come in no class's order, so their order tells nothing."""
        support, queries = splits["train"], splits[name]
        classes = np.arange(len(support.offsets) - 1)
        labels = np.empty(len(queries.members), np.int64)
        labels[queries.members] = classes.repeat(np.diff(queries.offsets))
        rows = shuffled(np.arange(len(labels)), "queries")
        draw = Draw(classes[None], np.array(support.members)[None], rows[None], labels[rows][None])
        origins = draw.support[0] // (1 + self.views) if self.views else None
        return EpisodeSet(1, lambda _: draw, replace(queries, text=support.text), support, origins)


def _orders(split: Split, seed: int) -> list[np.ndarray]:
    classes = zip(split.classes, split.members, strict=True)
    return [shuffled(images, f"support/{seed}/{name_key(name)}") for name, images in classes]


def _split_images(pool: Pool, number: int, rule: SplitRule) -> list[np.ndarray]:
    images = pool.members[number]
    if pool.image_split is not None and not rule.shares:
        return pool.published_images(number)
    shares = rule.shares or SHARES
    tested = min(max(1, round(len(images) * shares[2] / sum(shares))), len(images))
    order = shuffled(images, f"test/{rule.seed}/{name_key(pool.classes[number])}")
    return [np.sort(order[tested:]), images[:0], np.sort(order[:tested])]
