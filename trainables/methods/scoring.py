"""From a method to its scores, as training, evaluation and labelling all get them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from trainables.task import Episodes

if TYPE_CHECKING:
    from trainables.methods.base import Method

QueryScorer = Callable[[Tensor], Tensor]
"""From embedded queries, `[B, Q, E]`, to their logits, `[B, Q, N]`."""

_PAIRS_AT_ONCE = 2**24
"""Of a query and a support row or a class."""


class MethodError(ValueError):
    """A method broke its contract. The message says what was expected."""


def adapt_to(method: "Method", episodes: Episodes) -> QueryScorer:
    """`method.adapt`, which sees no query. What this returns takes any number of them."""
    unseen = replace(episodes, query=episodes.query[:, :0], query_labels=None, query_inputs=None)
    versions = [parameter._version for parameter in method.parameters()]
    with torch.enable_grad():
        score = method.adapt(unseen)
    if not method.training:
        method.zero_grad()  # A gradient from a validation episode must not reach a training step.
    if versions != [parameter._version for parameter in method.parameters()]:
        raise MethodError(
            "adapt() changed the method's own parameters, so each episode would start from the "
            "last one's. Train a copy of them."
        )
    if not callable(score):
        raise MethodError(
            f"adapt() gave {_described(score)}. It must return a function from queries to scores."
        )
    batch, support = episodes.support.shape[:2]
    size = max(1, _PAIRS_AT_ONCE // (batch * max(support, episodes.ways)))

    def in_chunks(query: Tensor) -> Tensor:
        parts = [
            checked_scores(method, score(chunk), replace(episodes, query=chunk))
            for chunk in ([query] if method.transductive else query.split(size, 1))
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    return in_chunks


def checked_scores(method: "Method", scores: object, episodes: Episodes) -> Tensor:
    """It reads no value, so a GPU is never waited for."""
    query = episodes.query
    shape = (*query.shape[:2], 2 if method.task.binary else episodes.ways)
    if not (
        isinstance(scores, Tensor)
        and scores.is_floating_point()
        and (scores.shape, scores.device) == (shape, query.device)
    ):
        source = "the function that adapt() returns" if method.adapts() else "scores()"
        raise MethodError(
            f"{source} gave {_described(scores)}. It must give a floating-point torch.Tensor of "
            f"shape {shape}, episodes by queries by classes, on {query.device}."
        )
    return scores.float() if scores.itemsize < 4 else scores


def checked_loss(loss: object) -> Tensor:
    if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
        raise MethodError(
            f"the loss is {_described(loss)}. It must be a torch.Tensor of one number, with a "
            "gradient to the method's parameters. A method that has none to train derives its "
            "settings from Settings, and not from TrainedSettings."
        )
    return loss.reshape(())


def _described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a {value.dtype} tensor of shape {tuple(value.shape)} on {value.device}"
    kind = type(value)
    return (
        "None" if value is None else f"a {kind.__module__}.{kind.__name__}".replace("builtins.", "")
    )
