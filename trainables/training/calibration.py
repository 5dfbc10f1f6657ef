"""The temperature at which a model's probabilities match how often it is right."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.protocols.base import EpisodeSet
from trainables.training.evaluation import Evaluator
from trainables.training.model import Model

_MOST_QUERIES = 2000
_FEWEST_EPISODES = 10


def validation_temperature(model: Model, episodes: EpisodeSet, device: torch.device) -> float:
    queries = episodes.draw(np.arange(1)).query.shape[1]
    count = min(episodes.count, max(_FEWEST_EPISODES, _MOST_QUERIES // queries))
    scores = Evaluator(replace(episodes, count=count), device).scores(model)
    labels = torch.from_numpy(episodes.draw(np.arange(count)).labels)
    return fit_temperature(scores.flatten(0, 1).cpu(), labels.flatten())


def fit_temperature(scores: Tensor, labels: Tensor) -> float:
    """The T, from 1e-6 to 1e6, at which softmax(scores / T) best predicts the labels.

    Labels are smoothed by one in their number, so that T stays above 0 where all are right.
    """
    scores = scores.double().nan_to_num(neginf=-1e30)
    right = scores.gather(1, labels[:, None]).squeeze(1)
    wanted = right.lerp(scores.mean(1), 1 / (len(labels) + 1)).sum()
    low, high = -6.0, 6.0
    for _ in range(20):  # The expected score falls as T rises, and equals the labels' at the best.
        middle = (low + high) / 2
        expected = ((scores / 10**middle).softmax(1) * scores).sum()
        low, high = (middle, high) if expected > wanted else (low, middle)
    return 10 ** ((low + high) / 2)
