"""MAML, with the language loss of Mu et al. 2020 on what its head reads before any inner step."""

from dataclasses import dataclass

from torch import Tensor

from trainables.methods.lsl import LANGUAGE_WEIGHTS, DecoderSettings, LanguageShaped
from trainables.methods.maml import MAML, MAMLSettings
from trainables.task import Task


@dataclass(frozen=True)
class MAMLLSLSettings(DecoderSettings, MAMLSettings):
    pass


class MAMLLSL(LanguageShaped[MAMLSettings], MAML):
    label = "MAML + LSL"
    Settings = MAMLLSLSettings
    search_space = {**MAML.search_space, "language_weight": LANGUAGE_WEIGHTS}
    counterpart = "maml"

    def __init__(self, settings: MAMLLSLSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.add_decoder(settings.width)

    def shaped(self, embedded: Tensor) -> Tensor:
        return self.second(embedded.relu()).relu()
