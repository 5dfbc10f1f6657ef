"""A split on the trial's device, and the training batches drawn from it."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from trainables.protocols.sampler import Draw, Sampler
from trainables.task import Episodes
from trainables.text.vocabulary import PAD
from trainables.training.model import Model
from trainables.training.spec import SplitArrays, TrialSpec


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """On the CPU this shares the array's memory, so trials do not each hold the features."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It is only ever read.
        return torch.from_numpy(array).to(device)


def support_labels(ways: int, shots: int, device: torch.device) -> Tensor:
    return torch.arange(ways).repeat_interleave(shots).to(device)


class TrainingFeed:
    """The training split. A step is one row of integers, which becomes `Episodes` on the device."""

    def __init__(
        self, model: Model, arrays: SplitArrays, spec: TrialSpec, device: torch.device
    ) -> None:
        self._model, self._spec, self._device = model, spec, device
        self.bfloat16 = spec.precision == "bfloat16"
        self.images = on_device(arrays.images, device)
        self.text, self.word_vectors, self._captions = (
            None if array is None else on_device(array, device)
            for array in (arrays.text, arrays.word_vectors, arrays.captions)
        )
        self._members, self._offsets = _true_scenes(arrays)
        self._sampler = Sampler("train", spec.seed, self._members, self._offsets)
        self._support_labels = support_labels(spec.ways, spec.shots, device)
        self._batch: int = spec.settings.get("batch", 1)
        self._queries: int = 1 if spec.binary else spec.settings.get("train_queries", 1)
        if self._captions is not None:
            self._caption_counts = (self._captions[..., 0] != PAD).sum(1)

    def classes(self) -> Iterator[Tensor]:
        for rows in np.split(self._members, self._offsets[1:-1]):
            yield self._model.inputs(self.images, on_device(rows, self._device))

    def rows(self, start: int, stop: int) -> Tensor:
        """`[stop - start, width]`: all that the host decides about those steps."""
        draw = self._draw(np.arange(start * self._batch, stop * self._batch))
        parts = (draw.support, draw.query, draw.classes, draw.labels)
        rows = torch.from_numpy(np.concatenate([p.reshape(stop - start, -1) for p in parts], 1))
        if self._device.type == "cuda":
            return rows.pin_memory().to(self._device, non_blocking=True)
        return rows

    def episodes(self, row: Tensor) -> Episodes:
        spec, method, batch = self._spec, self._model.method, self._batch
        sizes = [batch * spec.ways * spec.shots, batch * spec.ways * self._queries]
        images, classes, labels = row.split([sum(sizes), batch * spec.ways, sizes[1]])
        classes = classes.view(batch, spec.ways)

        inputs = self._model.inputs(self.images, images, spec.augment)
        with torch.autocast(self._device.type, torch.bfloat16, self.bfloat16, cache_enabled=False):
            embedded = method.embed(inputs)

        def by_episode(values: Tensor) -> list[Tensor]:
            return [part.unflatten(0, (batch, len(part) // batch)) for part in values.split(sizes)]

        support, query = by_episode(embedded.float())
        kept = by_episode(inputs) if method.keeps_inputs else [None, None]
        return Episodes(
            spec.ways,
            support,
            self._support_labels,
            query,
            query_labels=labels.view(batch, -1),
            text=None if self.text is None else self.text[classes],
            captions=self._random_captions(classes),
            support_inputs=kept[0],
            query_inputs=kept[1],
        )

    def _draw(self, indices: np.ndarray) -> Draw:
        spec = self._spec
        if spec.binary:
            return self._sampler.concepts(indices, spec.shots, len(self.images))
        return self._sampler.classes(indices, spec.ways, spec.shots, self._queries)

    def _random_captions(self, classes: Tensor) -> Tensor | None:
        if self._captions is None:
            return None
        count = 1 if self._spec.binary else self._spec.shots + self._queries
        random = torch.randint(2**31 - 1, (*classes.shape, count), device=self._device)
        return self._captions[classes[..., None], random % self._caption_counts[classes][..., None]]


def _true_scenes(arrays: SplitArrays) -> tuple[np.ndarray, np.ndarray]:
    """Members and offsets, where a fixed task's query joins its support if it is true."""
    if arrays.queries is None:
        return arrays.members, arrays.offsets
    supports = np.split(arrays.members, arrays.offsets[1:-1])
    scenes = [
        sorted({*support.tolist(), query} if truth else set(support.tolist()))
        for support, (query, truth) in zip(supports, arrays.queries.tolist(), strict=True)
    ]
    return np.concatenate(scenes), np.cumsum([0, *map(len, scenes)])
