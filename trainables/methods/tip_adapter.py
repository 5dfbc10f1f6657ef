"""Tip-Adapter (Zhang et al. 2022), untrained: zero-shot scores plus a vote of the support."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.kernels import cosine_kernel
from trainables.task import Episodes


@dataclass(frozen=True)
class TipAdapterSettings(Settings):
    alpha: float = bounded(1.0, ge=0)
    """The weight of the support's vote."""
    beta: float = bounded(5.5, gt=0)
    """How fast an image's vote falls with its distance."""


class TipAdapter(Method[TipAdapterSettings]):
    """With unit-length rows, a query x scores 100·xTᵀ + α·exp(−β(1 − xSᵀ))·Y."""

    Settings = TipAdapterSettings
    search_space = {
        "alpha": {"low": 0.3, "high": 100, "log": True},
        "beta": {"low": 1, "high": 20, "log": True},
    }
    language = "always"
    label = "Tip-Adapter"
    paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        support, text = normalize(episodes.support, dim=2), normalize(episodes.text, dim=2)

        def score(query: Tensor) -> Tensor:
            query = normalize(query, dim=2)
            votes = cosine_kernel(support, query, self.settings.beta)
            scores = 100 * (text @ query.mT)
            return scores.index_add_(
                1, episodes.support_labels, votes, alpha=self.settings.alpha
            ).mT

        return score
