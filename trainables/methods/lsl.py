"""Language-shaped learning (Mu, Liang and Goodman 2020).

Meta, whose embeddings must also predict their class's descriptions in training.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import torch
from torch import Tensor

from trainables.methods.base import TrainingSplit, bounded
from trainables.methods.meta import Meta, MetaSettings
from trainables.nn.decoder import Decoder
from trainables.task import Episodes, Task
from trainables.text.vocabulary import PAD


@dataclass(frozen=True)
class LSLSettings(MetaSettings):
    language_weight: float = bounded(5.0, ge=0)
    decoder_width: int = bounded(200, ge=1)
    word_width: int = bounded(300, ge=1)
    decode_from: Literal["class", "support", "image"] = "class"
    """The mean of a class's support and queries, the mean of its support, or each image."""


S = TypeVar("S", bound=LSLSettings)


class LSL(Meta[S]):
    """The loss is Meta's plus `language_weight` times the decoder's. Scores are Meta's."""

    Settings: ClassVar[type[Any]] = LSLSettings
    search_space = {**Meta.search_space, "language_weight": {"low": 2, "high": 50, "log": True}}
    language = "training"
    label = "LSL"
    counterpart = "meta"
    word_vector_width = "word_width"

    def __init__(
        self, settings: S, task: Task, concept_width: int | None = None, candidates: int = 1
    ) -> None:
        super().__init__(settings, task, concept_width)
        self.decoder = Decoder(
            len(task.vocabulary),
            settings.word_width,
            settings.decoder_width,
            self.width,
            candidates,
        )

    @classmethod
    def defaults(cls, shots: int, binary: bool) -> dict[str, Any]:
        if not binary:
            return {}
        return super().defaults(shots, binary) | {
            "language_weight": 20.0,
            "decoder_width": 512,
            "word_width": 512,
            "decode_from": "support",
        }

    def fit(self, train: TrainingSplit) -> None:
        if (vectors := train.word_vectors) is not None:
            self.decoder.load_words(vectors)

    def loss(self, episodes: Episodes) -> Tensor:
        return super().loss(episodes) + self.settings.language_weight * self.language_loss(episodes)

    def language_loss(self, episodes: Episodes) -> Tensor:
        """The mean over captions. A caption's tokens are summed if binary, else averaged."""
        contexts, captions = self._decoding_pairs(episodes)
        captions = captions.flatten(0, 1)
        losses = self.decoder.surprise(contexts.flatten(0, 1), captions)
        if not self.task.binary:
            losses = losses / (captions[..., 1:] != PAD).sum(-1)
        return losses.mean()

    def describe(self, episodes: Episodes) -> Tensor:
        means = episodes.class_means(episodes.support)
        return self.decoder.write(means.flatten(0, 1))[:, 0].unflatten(0, means.shape[:2])

    def _decoding_pairs(self, episodes: Episodes) -> tuple[Tensor, Tensor]:
        """Contexts `[B, n, E]`, and the captions `[B, n, C, L]` that each must predict."""
        captions = episodes.captions
        assert captions is not None and episodes.query_labels is not None
        if self.settings.decode_from == "support":
            return episodes.class_means(episodes.support), captions
        if self.settings.decode_from == "image" and self.task.binary:
            return episodes.support, captions.expand(-1, episodes.support.shape[1], -1, -1)

        images = torch.cat([episodes.support, episodes.query], 1)
        support_labels = episodes.support_labels.expand(len(images), -1)
        labels = torch.cat([support_labels, episodes.query_labels], 1)
        # [B, N, images]. A binary task's false query, with label 1, belongs to no class.
        members = labels[:, None] == torch.arange(episodes.ways, device=labels.device)[:, None]
        if self.settings.decode_from == "class":
            return members.to(images.dtype) @ images / members.sum(2, keepdim=True), captions

        _, _, count, length = captions.shape
        place_in_class = (members.cumsum(2) * members).sum(1) - 1
        own = (labels * count + place_in_class % count)[..., None].expand(-1, -1, length)
        return images, captions.flatten(1, 2).gather(1, own)[:, :, None]
