"""ProKeR (Bendou et al. 2025): kernel ridge regression on what the zero-shot scores get wrong."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.nn.kernels import MOST_ROWS, cosine_kernel, excess, factorise, solve
from trainables.task import Episodes


@dataclass(frozen=True)
class ProKeRSettings(Settings):
    beta: float = bounded(2.0, gt=0)
    """How fast the kernel falls with distance."""
    ridge: float = bounded(0.1, gt=0)
    """The paper's λ."""
    text_weight: float = bounded(1.0, ge=0)
    """w, which the paper fixes at 1."""
    authors_form: bool = False
    """Multiply the kernel's term by λ, as the authors' code does."""


class ProKeR(Method[ProKeRSettings]):
    """With unit-length rows, x scores w·xTᵀ + k(x,S)(G + λI)⁻¹(Y − w·STᵀ), k = exp(−β(1 − x·s))."""

    Settings = ProKeRSettings
    search_space = {
        "beta": {"low": 0.5, "high": 8, "log": True},
        "ridge": {"low": 0.01, "high": 1, "log": True},
        "text_weight": {"low": 1, "high": 10, "log": True},
    }
    language = "always"
    label = "ProKeR"
    version = 2
    paired = True
    max_support = MOST_ROWS

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        beta, ridge = self.settings.beta, self.settings.ridge
        support = normalize(episodes.support, dim=2)
        text = self.settings.text_weight * normalize(episodes.text, dim=2)
        residuals = episodes.targets() - support @ text.mT
        factor = factorise(
            cosine_kernel(support, support, beta), ridge * excess(episodes.balance())
        )
        coefficients = solve(factor, ridge * residuals if self.settings.authors_form else residuals)

        def score(query: Tensor) -> Tensor:
            query = normalize(query, dim=2)
            return query @ text.mT + cosine_kernel(query, support, beta) @ coefficients

        return score
