"""The one episode that labelling is: a model adapted to the examples, which then scores rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from trainables.methods.text_gp import Posterior, TextGP
from trainables.task import Episodes
from trainables.training.evaluation import embed_rows
from trainables.training.feed import on_device
from trainables.training.model import Model

Scorer = Callable[[np.ndarray], np.ndarray]
"""From rows of features or pixels to float64 logits, `[rows, classes]`."""

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Examples:
    """The support as arrays, class by class."""

    images: np.ndarray
    """Features or pixels, as in `SplitArrays`."""
    shots: np.ndarray
    text: np.ndarray | None

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.shots)).repeat(self.shots)

    def only(self, kept: np.ndarray) -> "Examples":
        shots = np.bincount(self.labels[kept], minlength=len(self.shots))
        return replace(self, images=self.images[kept], shots=shots)


@torch.no_grad()
def adapted(model: Model, examples: Examples) -> Scorer:
    method = model.eval().method
    support, inputs = _embedded(model, examples.images)
    episode = Episodes(
        len(examples.shots),
        support,
        torch.from_numpy(examples.labels),
        support[:, :0],
        text=None if examples.text is None else torch.tensor(examples.text)[None],
        support_inputs=inputs,
    )
    posterior = Posterior.fit(episode) if type(method) is TextGP else None

    @torch.no_grad()
    def score(rows: np.ndarray) -> np.ndarray:
        query, inputs = _embedded(model, rows)
        if posterior:
            return posterior.scores(query)[0].double().numpy()
        return method.scores(replace(episode, query=query, query_inputs=inputs))[0].double().numpy()

    return score


def _embedded(model: Model, rows: np.ndarray) -> tuple[Tensor, Tensor | None]:
    """`[1, rows, E]` and, if the method keeps it, what went into `embed`."""
    if len(rows):
        images, numbers = on_device(rows, _CPU), torch.arange(len(rows))
        inputs = model.inputs(images, numbers)[None] if model.method.keeps_inputs else None
        return embed_rows(model, images, numbers)[None], inputs
    blank = torch.zeros(1, *model.task.image_shape)  # Only the embedding's width is needed.
    inputs = blank[None, :0] if model.method.keeps_inputs else None
    return model.method.embed(blank)[None, :0], inputs
