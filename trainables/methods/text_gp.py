"""A Gaussian process on the labels, whose mean is the text's prediction. Nothing is searched.

The support says how far to trust the text, and how images vary within a class. The equations, and
the data that shaped their constants, are in docs/methods/adapters.md.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings
from trainables.methods.scoring import QueryScorer
from trainables.methods.zero_shot import ZeroShotSettings
from trainables.nn.kernels import MOST_ROWS, excess, factorise, solve
from trainables.task import Episodes

_NOISE = 0.05
"""At one row per class. It grows with the root of their number."""
_MOST_RATIO = 10
"""Of a class's rows to the smallest class's, up to which each row counts in full."""
_PROBABILITY_WEIGHT, _LOGIT_WEIGHT = 1 / 3, 1 / 15
"""Of the text in the prior mean, at one shot. They fall with the root of the shots."""
_MEAN_TEMPERATURE = 50.0
"""Before any image is seen, of text that predicts anything."""
_SHRINKAGE = 2.0
"""Added to the within-class scatter, in units of its mean eigenvalue."""
_HALF_SHOTS = 2.0
"""The shots at which a new image scores half of its class's target."""
_SCALE = 12.0
"""From the process's values to logits."""


class TextGP(Method[Settings]):
    language = "always"
    min_shots = 0
    label = "Text GP"
    version = 2
    max_support = MOST_ROWS
    text_only_if_paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        return Posterior.fit(episodes).scores


@dataclass(frozen=True)
class Posterior:
    """The process, fitted to B supports. Its fields are tensors, and are all that it needs."""

    shots: Tensor
    """`[N]`: each class's images, not counting their views."""
    text: Tensor
    """`[B, N, E]`: from a unit-length image to the text's logits."""
    centre: Tensor
    directions: Tensor
    """`[B, R, E]`: V, where the metric is M = I − VᵀV."""
    keys: Tensor
    """`[B, S, E]`: M·s, for each centred support row s."""
    lengths: Tensor
    """`[B, 1, S]`: s·M·s."""
    coefficients: Tensor

    @classmethod
    def fit(cls, episodes: Episodes) -> "Posterior":
        """It reads no query. Shots may be uneven, and a class may have none."""
        support, targets = normalize(episodes.support, dim=2), episodes.targets()
        size, row_shares = support.shape[1], _row_shares(episodes)
        shots = (row_shares @ targets).round()
        text = _text_weights(episodes, support, row_shares)

        centre = support.sum(1, keepdim=True) / max(1, size)
        centred = support - centre
        means = episodes.class_means(centred)
        directions = _damped_directions(centred - means[:, episodes.support_labels])
        keys = centred - (centred @ directions.mT) @ directions
        lengths = (centred * keys).sum(2)[:, None]
        prior = cls(shots, text, centre, directions, keys, lengths, targets[None])
        if not size:
            return prior

        # Few images raise their class less than many do, which would favour the large classes.
        classes = (shots > 0).sum()
        heights = (1 + _HALF_SHOTS / shots.clamp(min=1)) / (1 + _HALF_SHOTS * classes / shots.sum())
        residuals = targets * heights - 1 / episodes.ways - prior._mean(support @ text.mT)
        factor = factorise(prior._kernel(centred), _noise(episodes))
        return replace(prior, coefficients=solve(factor, residuals))

    def scores(self, query: Tensor) -> Tensor:
        """`[B, Q, E]` to logits `[B, Q, N]`."""
        query = normalize(query, dim=2)
        logits = query @ self.text.mT
        if not self.keys.shape[1]:
            return logits
        kernel = self._kernel(query - self.centre)
        scores = _SCALE * self._mean(logits).baddbmm_(kernel, self.coefficients)
        shown = self.shots > 0
        if shown.all():
            return scores
        # A class with no images keeps the probability that the text gives it.
        shift = scores[..., shown].logsumexp(2, True) - logits[..., shown].logsumexp(2, True)
        return torch.where(shown, scores, logits + shift)

    def _mean(self, logits: Tensor) -> Tensor:
        mean = _PROBABILITY_WEIGHT * (logits.softmax(2) - 1 / logits.shape[2])
        return mean.add_(logits, alpha=_LOGIT_WEIGHT).div_(self.shots.clamp(min=1).sqrt())

    def _kernel(self, centred: Tensor) -> Tensor:
        """exp(−½d²/d̄²) with each support row, where d̄² is the mean d² between two of those."""
        lengths = centred.square().sum(2, True) - (centred @ self.directions.mT).square().sum(
            2, True
        )
        mean_distance = 2 * self.lengths.sum(2, True) / max(1, self.keys.shape[1] - 1)
        exponent = (centred @ self.keys.mT).sub_(lengths / 2).sub_(self.lengths / 2)
        return exponent.div_(mean_distance.clamp(min=1e-6)).exp_()


def _noise(episodes: Episodes) -> Tensor:
    """`[S]`. A class far larger than the smallest is trusted less, or it would drown that one."""
    beyond = (excess(episodes.balance()) / _MOST_RATIO).clamp(min=1)
    counted = beyond.reciprocal() @ episodes.targets()
    return _NOISE * counted[counted > 0].mean().sqrt() * beyond**1.5


def _row_shares(episodes: Episodes) -> Tensor:
    """`[S]`: an image and its views count as one."""
    if episodes.origins is None:
        return episodes.support.new_ones(len(episodes.support_labels))
    _, images, rows = episodes.origins.unique(return_inverse=True, return_counts=True)
    return 1 / rows[images].to(episodes.support.dtype)


def _text_weights(episodes: Episodes, support: Tensor, row_shares: Tensor) -> Tensor:
    """The text, centred, times the posterior mean of its temperature τ.

    At even odds the text predicts nothing and τ is 0. Otherwise τ is exponentially distributed.
    """
    if episodes.text is None:
        return support.new_zeros(len(support), episodes.ways, support.shape[2])
    text = normalize(episodes.text, dim=2)
    if not support.shape[1]:
        return ZeroShotSettings.scale * text
    text = text - text.mean(1, keepdim=True)
    cosines = support @ text.mT
    true = (cosines * episodes.targets()).sum(2)
    grid = torch.logspace(0, 9, 19, base=2, dtype=text.dtype, device=text.device)
    log_prior = (grid.log() - grid / _MEAN_TEMPERATURE).log_softmax(0)
    grid, log_prior = (torch.cat([text.new_zeros(1), part]) for part in (grid, log_prior))
    likelihoods = [(tau * true - (tau * cosines).logsumexp(2)) @ row_shares for tau in grid]
    temperature = (torch.stack(likelihoods, 1) + log_prior).softmax(1) @ grid
    return temperature[:, None, None] * text


def _damped_directions(deviations: Tensor) -> Tensor:
    """V, with I − VᵀV = λ(DᵀD + λI)⁻¹ for deviations D from the class means (Woodbury)."""
    if deviations.shape[1] > deviations.shape[2]:
        deviations = torch.linalg.qr(deviations, mode="r").R  # The same DᵀD, in fewer rows.
    eigenvalue = deviations.square().sum((1, 2))[:, None] / max(1, deviations.shape[1])
    factor = factorise(deviations @ deviations.mT, (_SHRINKAGE * eigenvalue).clamp(min=1e-6))
    return torch.linalg.solve_triangular(factor, deviations, upper=False)
