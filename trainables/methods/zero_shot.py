"""Zero-shot classification with a paired image-text encoder (Radford et al. 2021)."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from trainables.methods.base import Method, Settings, bounded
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

    def scores(self, episodes: Episodes) -> Tensor:
        assert episodes.text is not None
        cosines = normalize(episodes.query, dim=2) @ normalize(episodes.text, dim=2).mT
        return self.settings.scale * cosines
