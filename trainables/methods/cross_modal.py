"""Cross-modal adaptation (Lin et al. 2023): a class's text is one more shot of a linear probe."""

from dataclasses import dataclass

import torch
from torch.nn.functional import normalize

from trainables.methods.base import Method
from trainables.methods.logistic import Logistic, LogisticSettings, probe
from trainables.methods.scoring import QueryScorer
from trainables.methods.zero_shot import PAIRED_SCALINGS
from trainables.nn.scaling import Scaling
from trainables.task import Episodes


@dataclass(frozen=True)
class CrossModalSettings(LogisticSettings):
    scaling: Scaling = "none"


class CrossModal(Method[CrossModalSettings]):
    Settings = CrossModalSettings
    search_space = {**Logistic.search_space, "scaling": PAIRED_SCALINGS}
    language = "always"
    label = "Cross-modal probe"
    version = 2
    counterpart = "logistic"
    borrows_from = (Logistic,)
    paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        examples = normalize(torch.cat([episodes.support, episodes.text], 1), dim=2)
        targets = episodes.targets()
        targets = torch.cat([targets, targets.new_ones(episodes.ways).diag()])
        score = probe(examples, targets, self.settings.c, self.task)
        return lambda query: score(normalize(query, dim=2))
