"""A Gaussian process on the labels, whose mean is the text's prediction. Nothing is searched."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings
from trainables.nn.kernels import by_chunks, factorise, solve
from trainables.task import Episodes

_NOISE = 0.05
_ZERO_SHOT_SCALE = 100.0


class TextGP(Method[Settings]):
    language = "always"
    min_shots = 0
    label = "Text GP"
    text_only_if_paired = True

    def scores(self, episodes: Episodes) -> Tensor:
        return Posterior.fit(episodes).scores(episodes.query)


@dataclass(frozen=True)
class Posterior:
    """The process, fitted to B supports. Its fields are tensors, and are all that it needs."""

    centre: Tensor
    support: Tensor
    """`[B, S, E]`: of unit length, then centred."""
    bandwidth: Tensor
    text: Tensor
    """`[B, N, E]`: the prior mean's weights."""
    coefficients: Tensor

    @classmethod
    def fit(cls, episodes: Episodes) -> "Posterior":
        """It reads no query."""
        support, targets = normalize(episodes.support, dim=2), episodes.targets()
        batch, size, width = support.shape
        centre = support.sum(1, keepdim=True) / max(1, size)
        support = support - centre
        bandwidth = (4 * support.square().sum((1, 2), True) / max(1, size - 1)).clamp(min=1e-6)
        if episodes.text is None:
            text = support.new_zeros(batch, episodes.ways, width)
        else:
            text = normalize(episodes.text, dim=2)
        if not size:
            return cls(centre, support, bandwidth, _ZERO_SHOT_SCALE * text, targets[None])
        text = text - text.mean(1, keepdim=True)
        images = size if episodes.origins is None else len(episodes.origins.unique())
        temperature = _temperature(support @ text.mT, targets, 1 / images)
        text = text * temperature / (7 * (images / episodes.ways) ** 0.5)
        residuals = targets - 1 / episodes.ways - support @ text.mT
        factor = factorise(_kernel(support, support, bandwidth), _NOISE)
        return cls(centre, support, bandwidth, text, solve(factor, residuals))

    def scores(self, query: Tensor) -> Tensor:
        """`[B, Q, E]` to `[B, Q, N]`."""

        def score(query: Tensor) -> Tensor:
            query = normalize(query, dim=2) - self.centre
            kernel = _kernel(query, self.support, self.bandwidth)
            return query @ self.text.mT + kernel @ self.coefficients

        return by_chunks(score, query, self.support.shape[1])

    def left_out(self, episodes: Episodes) -> Tensor:
        """`[B, S, N]`: each support row's scores, had its image and all its views been left out."""
        factor = factorise(_kernel(self.support, self.support, self.bandwidth), _NOISE)
        inverse, origins = torch.cholesky_inverse(factor), episodes.origins
        targets = episodes.targets() - 1 / episodes.ways
        if origins is None:
            return targets - self.coefficients / inverse.diagonal(dim1=1, dim2=2)[..., None]
        errors = torch.empty_like(self.coefficients)
        for image in origins.unique():
            rows = (origins == image).nonzero()[:, 0]
            block = inverse[:, rows[:, None], rows]
            errors[:, rows] = torch.linalg.solve(block, self.coefficients[:, rows])
        return targets - errors


def _kernel(left: Tensor, right: Tensor, bandwidth: Tensor) -> Tensor:
    exponent = (left @ right.mT).mul_(2).sub_(left.square().sum(2)[:, :, None])
    return exponent.sub_(right.square().sum(2)[:, None]).div_(bandwidth).exp_()


def _temperature(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """The τ ≥ 0 at which softmax(τ·logits) best predicts the smoothed targets, by bisection."""
    targets = (1 - smoothing) * targets + smoothing / targets.shape[1]
    low = logits.new_zeros(len(logits), 1, 1)
    high = low + 1024
    for _ in range(16):
        middle = (low + high) / 2
        slope = (((middle * logits).softmax(2) - targets) * logits).sum((1, 2), True)
        low, high = torch.where(slope < 0, middle, low), torch.where(slope < 0, high, middle)
    return low
