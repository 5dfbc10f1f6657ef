"""A quick check that a method scores each query by itself, as every protocol here demands."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.protocols.base import EpisodeSet
from trainables.protocols.sampler import shuffled
from trainables.training.evaluation import Evaluator, embed_rows
from trainables.training.feed import on_device
from trainables.training.model import Model

_EPISODES = 4
_MOST_QUERIES = 4000
_ROUNDING = 1e-3
"""As a share of the scores' spread."""


@torch.no_grad()
def find_leak(model: Model, episodes: EpisodeSet, device: torch.device) -> str | None:
    """How one query's scores depend on the others, if they do. It reads no label.

    A method that adapts is not fitted again: its last fit scores its own queries anew.
    """
    if model.method.transductive:
        return None
    draw, fit = episodes.draw(np.arange(min(_EPISODES, episodes.count))), model.last_fit
    queries = (fit or draw).query[:, :_MOST_QUERIES]

    def scores(rows: np.ndarray, seed: int = 0) -> Tensor:
        torch.manual_seed(seed)
        if fit:
            embedded = embed_rows(model, fit.images, on_device(rows.flatten(), device))
            found = fit.score(embedded.unflatten(0, rows.shape))
        else:
            changed = replace(draw, query=rows, labels=np.zeros_like(rows))
            few = replace(episodes, count=len(rows), draw=lambda at: changed[at[0] : at[-1] + 1])
            found = Evaluator(few, device).scores(model)
        # Only differences between classes count, and a constant can be added to a row freely.
        return found.log_softmax(-1).clamp(min=-1e6)

    plain = scores(queries)
    # A method that draws random numbers differs from itself, which is no leak.
    noise = (scores(queries, seed=1) - plain).abs().max()
    tolerance = _ROUNDING * (plain.max() - plain.min()) + 3 * noise + 1e-6

    order = shuffled(np.arange(queries.shape[1]), "order")
    if (scores(queries[:, order]) - plain[:, order]).abs().max() > tolerance:
        return "its scores depend on the order of the queries"
    kept = np.arange(queries.size).reshape(queries.shape) < max(1, queries.shape[1] // 4)
    others_replaced = scores(np.where(kept, queries, queries[0, 0]))
    if (others_replaced - plain)[torch.from_numpy(kept)].abs().max() > tolerance:
        return "a query's scores depend on the other queries"
    return None
