"""ProtoNet, with the language loss of Mu et al. 2020 on its projected images."""

from dataclasses import dataclass

from torch import Tensor

from trainables.methods.lsl import LANGUAGE_WEIGHTS, DecoderSettings, LanguageShaped
from trainables.methods.protonet import ProtoNet, ProtoNetSettings
from trainables.task import Task


@dataclass(frozen=True)
class ProtoNetLSLSettings(DecoderSettings, ProtoNetSettings):
    pass


class ProtoNetLSL(LanguageShaped[ProtoNetLSLSettings], ProtoNet[ProtoNetLSLSettings]):
    label = "ProtoNet + LSL"
    Settings = ProtoNetLSLSettings
    search_space = {**ProtoNet.search_space, "language_weight": LANGUAGE_WEIGHTS}
    counterpart = "protonet"

    def __init__(self, settings: ProtoNetLSLSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.add_decoder(settings.width)

    def shaped(self, embedded: Tensor) -> Tensor:
        return self.project(embedded) if self.training else embedded
