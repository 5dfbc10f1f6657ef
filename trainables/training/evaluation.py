"""Scoring a model on a fixed set of episodes."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trainables.methods.base import Method
from trainables.protocols.sampler import Draw, Sampler
from trainables.task import Episodes
from trainables.text.vocabulary import spell
from trainables.training.feed import on_device, support_labels
from trainables.training.model import Model
from trainables.training.spec import Description, Evaluation, SplitArrays, TrialSpec

# A CPU is fastest while a batch fits its cache, and a GPU with the fewest launches.
EPISODES_AT_ONCE = {"cpu": 32, "cuda": 500}
SUPPORT_AT_ONCE = {"cpu": 300, "cuda": 50_000}
PICTURES_AT_ONCE = {"cpu": 16, "cuda": 256}
FEATURES_AT_ONCE = 1024
DESCRIBED_CLASSES = 10


def draw_episodes(name: str, arrays: SplitArrays, spec: TrialSpec, seed: int, count: int) -> Draw:
    sampler = Sampler(name, seed, arrays.members, arrays.offsets)
    if arrays.queries is not None:
        return sampler.fixed(np.arange(min(count, len(arrays.queries))), spec.shots, arrays.queries)
    if spec.binary:
        return sampler.concepts(np.arange(count), spec.shots, len(arrays.images))
    return sampler.classes(np.arange(count), spec.ways, spec.shots, spec.queries)


@torch.no_grad()
def embed_rows(model: Model, images: Tensor, rows: Tensor) -> Tensor:
    """The embeddings of some rows of stored images."""
    size = PICTURES_AT_ONCE[images.device.type] if model.pixels else FEATURES_AT_ONCE
    table = None
    for start in range(0, len(rows), size):
        block = model.method.embed(model.inputs(images, rows[start : start + size]))
        if table is None:
            table = block.new_empty(len(rows), *block.shape[1:])
        table[start : start + size] = block
    assert table is not None
    return table


class Evaluator:
    """Episodes of one split. An evaluation embeds each image once, however often it recurs."""

    def __init__(self, arrays: SplitArrays, draw: Draw, device: torch.device) -> None:
        self._draw, self._device = draw, device
        self._images = on_device(arrays.images, device)
        self._text = None if arrays.text is None else on_device(arrays.text, device)
        self._ways = draw.classes.shape[1]
        self._support_size = draw.support.shape[1]
        self._support_labels = support_labels(self._ways, self._support_size // self._ways, device)
        used, places = np.unique(np.concatenate([draw.support, draw.query], 1), return_inverse=True)
        self._used, self._places, self._classes, self._labels = (
            on_device(array, device) for array in (used, places, draw.classes, draw.labels)
        )

    @torch.no_grad()
    def scores(self, model: Model) -> Tensor:
        """`[episodes, Q, N]`."""
        fitting = SUPPORT_AT_ONCE[self._device.type] // max(1, self._support_size)
        batches = self._batches(model, min(EPISODES_AT_ONCE[self._device.type], max(1, fitting)))
        return torch.cat([model.method.scores(episodes) for episodes in batches])

    def evaluate(self, model: Model) -> Evaluation:
        scores = self.scores(model)
        expected = (*self._labels.shape, 2 if model.task.binary else self._ways)
        if scores.shape != expected:
            raise ValueError(f"scores() gave shape {tuple(scores.shape[1:])} per episode, "
                             f"where queries by classes is {expected[1:]}")  # fmt: skip
        loss = cross_entropy(scores.flatten(0, 1), self._labels.flatten()).item()
        correct = (scores.argmax(-1) == self._labels).cpu().numpy()
        by_class = correct.reshape(len(correct), self._ways, -1).mean(-1)
        return Evaluation(loss, self._draw.classes, by_class)

    @torch.no_grad()
    def describe(self, model: Model) -> list[Description]:
        """What the method's decoder says of the first few classes."""
        if type(model.method).describe is Method.describe:
            return []
        episodes = next(self._batches(model, -(-DESCRIBED_CLASSES // self._ways)))
        tokens = model.method.describe(episodes)
        if tokens is None:
            return []
        classes = self._draw.classes.reshape(-1).tolist()
        supports = self._draw.support.reshape(len(classes), -1).tolist()
        return [
            Description(classes[row], supports[row], spell(caption, model.task.vocabulary))
            for row, caption in enumerate(tokens.flatten(0, 1).tolist()[:DESCRIBED_CLASSES])
        ]

    def _batches(self, model: Model, size: int) -> Iterator[Episodes]:
        model.eval()
        method = model.method
        identity = type(method).embed is Method.embed
        table = None if identity else embed_rows(model, self._images, self._used)

        def inputs(places: Tensor) -> Tensor:
            rows = self._used[places.flatten()]
            return model.inputs(self._images, rows).unflatten(0, places.shape)

        def embedded(places: Tensor) -> Tensor:
            if table is None:
                return inputs(places)
            return table.index_select(0, places.flatten()).unflatten(0, places.shape)

        for places, classes in zip(
            self._places.split(size), self._classes.split(size), strict=True
        ):
            support, query = places[:, : self._support_size], places[:, self._support_size :]
            yield Episodes(
                self._ways,
                embedded(support),
                self._support_labels,
                embedded(query),
                text=None if self._text is None else self._text[classes],
                support_inputs=inputs(support) if method.keeps_inputs else None,
                query_inputs=inputs(query) if method.keeps_inputs else None,
            )
