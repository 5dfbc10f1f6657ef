"""Optimiser steps. On a GPU a step never waits on the host, and can be one CUDA graph."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from trainables.methods.base import TrainedSettings
from trainables.methods.scoring import checked_loss
from trainables.nn.dense import products_in_bfloat16
from trainables.training.adam import Adam
from trainables.training.feed import TrainingFeed
from trainables.training.model import Model

STEPS_PER_DRAW = 100


def seed_torch(seed: int, stream: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence([seed, stream]).generate_state(1)[0]))


class Trainer:
    def __init__(self, model: Model, feed: TrainingFeed, seed: int, graph: bool = False) -> None:
        self._model, self._feed, self._seed = model, feed, seed
        settings: TrainedSettings = model.method.settings
        device = feed.images.device
        self._capture = graph and device.type == "cuda" and model.method.capturable
        self.optimizer = Adam(model.parameters(), settings.lr, settings.weight_decay)
        self._total = torch.zeros((), device=device)
        self._step: Callable[[Tensor], None] | None = None

    def train(self, start: int, stop: int) -> Tensor:
        """Take steps `start` to `stop`, and return their mean loss, still on the device."""
        self._model.train()
        if self._step is None:
            self._step = self._captured() if self._capture else self._plain_step
        # Seeding each stretch afresh is what lets a checkpoint do without generator state.
        seed_torch(self._seed, start + 1)
        self._total.zero_()
        for first in range(start, stop, STEPS_PER_DRAW):
            for row in self._feed.rows(first, min(first + STEPS_PER_DRAW, stop)):
                self._step(row)
        return self._total / (stop - start)

    def _plain_step(self, row: Tensor) -> None:
        with products_in_bfloat16(self._feed.bfloat16):
            loss = checked_loss(self._model.method.loss(self._feed.episodes(row)))
        loss.backward()
        self.optimizer.step()
        self._total += loss.detach()

    def _captured(self) -> Callable[[Tensor], None]:
        slot = self._feed.rows(0, 1)[0].clone()
        state = [*self._model.state_dict().values(), *self.optimizer.state().values()]
        before = [tensor.clone() for tensor in state]

        # Capture needs the libraries warmed up by real steps, which are undone.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                self._plain_step(slot)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._plain_step(slot)
        for tensor, value in zip(state, before, strict=True):
            tensor.copy_(value)

        def replay(row: Tensor) -> None:
            slot.copy_(row)
            graph.replay()

        return replay
