"""A few steps and episodes of a trial, to find its errors early and to time its parts."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from trainables.protocols.base import SplitArrays
from trainables.training.evaluation import Evaluator, embed_rows
from trainables.training.spec import TrialSpec
from trainables.training.steps import Trainer
from trainables.training.trial import build_model

ENOUGH_SECONDS = 0.03
"""Work that has taken this long is not timed at a larger size."""
LONG_SECONDS = 1.0
"""Beside this, what a first call spends on loading does not matter."""


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    build: float = 0.0
    step: float = 0.0
    episode: float = 0.0
    """With all classes at once, the fit."""
    image: float = 0.0
    """To embed one or, with all classes at once, to score it."""


def time_trial(
    spec: TrialSpec,
    splits: Mapping[str, SplitArrays],
    device: torch.device,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    """With all classes at once, `test` must have more images than `val`."""

    def timed(work: Callable[[int], object], sizes: Sequence[int] = (1, 1)) -> tuple[float, int]:
        """Its seconds at the last size that it was worth trying, and that size."""
        for place, size in enumerate(sizes):
            began = clock()
            work(size)
            if (seconds := clock() - began) > (ENOUGH_SECONDS if place else LONG_SECONDS):
                break
        return seconds, size

    def evaluate(name: str, count: int) -> None:
        episodes = replace(spec.protocol.episodes(name, splits, 0), count=count)
        Evaluator(episodes, device).evaluate(model)

    built = []
    build, _ = timed(lambda _: built.append(build_model(spec, splits["train"], device)))
    model, feed = built[-1]
    if not spec.protocol.has_training_classes:
        (few, _), (many, _) = timed(partial(evaluate, "val")), timed(partial(evaluate, "test"))
        more = len(splits["test"].images) - len(splits["val"].images)
        return Timing(build, 0.0, few, max(0.0, many - few) / more)

    evaluation, episodes = timed(partial(evaluate, "val"), (1, 4, 32))
    rows = torch.arange(len(splits["val"].images), device=device) % len(feed.images)
    embedding, _ = timed(lambda _: embed_rows(model, feed.images, rows).sum().item())
    training, steps = 0.0, 1
    if model.method.trains():
        trainer = Trainer(model, feed, 0, spec.cuda_graph)
        training, steps = timed(lambda count: trainer.train(0, count).item(), (1, 2, 10))
    episode = max(0.0, evaluation - embedding) / episodes
    return Timing(build, training / steps, episode, embedding / len(rows))
