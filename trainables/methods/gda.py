"""GDA (Wang et al. 2024): zero-shot scores plus a discriminant with one shrunk covariance."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.kernels import factorise, solve
from trainables.task import Episodes


@dataclass(frozen=True)
class GDASettings(Settings):
    alpha: float = bounded(0.3, ge=0)
    """The weight of the discriminant."""


class GDA(Method[GDASettings]):
    """With unit-length rows, x scores 100·xTᵀ + α·(xPμ − ½μᵀPμ), P = F·((n−1)Σ + tr(Σ)·I)⁻¹.

    Σ is the covariance within classes, or the total covariance where no class has two rows.
    """

    Settings = GDASettings
    search_space = {"alpha": {"low": 1e-3, "high": 100, "log": True}}
    language = "always"
    label = "GDA"
    paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        support = normalize(episodes.support, dim=2)
        means = episodes.class_means(support)
        one_shot = support.shape[1] == episodes.ways
        centres = support.mean(1, keepdim=True) if one_shot else means[:, episodes.support_labels]
        weights = self.settings.alpha * _times_precision(support - centres, means.mT)
        intercepts = -(means.mT * weights).sum(1, keepdim=True) / 2
        weights = weights + 100 * normalize(episodes.text, dim=2).mT
        return lambda query: (normalize(query, dim=2) @ weights).add_(intercepts)


def _times_precision(deviations: Tensor, columns: Tensor) -> Tensor:
    """P·columns, by a solve as large as the lesser of the support and the features."""
    _, count, width = deviations.shape
    trace = (deviations.square().sum((1, 2))[:, None] / (count - 1)).clamp(min=1e-8)
    if count >= width:
        return width * solve(factorise(deviations.mT @ deviations, trace), columns)
    along = solve(factorise(deviations @ deviations.mT, trace), deviations @ columns)
    return width / trace[:, None] * (columns - deviations.mT @ along)  # Woodbury's identity.
