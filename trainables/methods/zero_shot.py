"""Zero-shot classification with a paired image-text encoder (Radford et al. 2021)."""

from dataclasses import dataclass

from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.task import Episodes

PAIRED_SCALINGS = {"choices": ["none", "center"]}
"""`standard` would take images out of the text's space, and after a cosine `unit` is `center`."""


@dataclass(frozen=True)
class ZeroShotSettings(Settings):
    scale: float = bounded(100.0, gt=0)
    """It multiplies the logits, so it changes probabilities and no label."""


class ZeroShot(Method[ZeroShotSettings]):
    """A query scores its cosine with each class's text. The support is ignored."""

    Settings = ZeroShotSettings
    search_space = {"scaling": PAIRED_SCALINGS}
    language = "always"
    min_shots = 0
    max_shots = 0
    label = "Zero-shot"
    paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        text = normalize(episodes.text, dim=2)
        return lambda query: self.settings.scale * (normalize(query, dim=2) @ text.mT)
