"""CLAP (Silva-Rodríguez et al. 2024): a probe that starts at the text, and is held near it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from trainables.methods.base import Method, Settings, bounded
from trainables.methods.scoring import QueryScorer
from trainables.task import Episodes

_BATCH, _MOMENTUM, _WARM_UP_RATE = 256, 0.9, 1e-5


@dataclass(frozen=True)
class CLAPSettings(Settings):
    text_length: float = bounded(10.0, gt=0)
    """Of each text as a prototype's start. It sets the size of both a step and the penalty."""
    inner_lr: float = bounded(0.1, gt=0)
    epochs: int = bounded(300, ge=0)


class CLAP(Method[CLAPSettings]):
    """SGD on the cross-entropy of 100·cos(x, w_c), plus the classes' mean of λ_c·‖w_c − t_c‖².

    λ_c is the mean zero-shot probability of class c on its own examples. Nothing is searched.
    """

    Settings = CLAPSettings
    language = "always"
    label = "CLAP"
    paired = True

    def adapt(self, episodes: Episodes) -> QueryScorer:
        assert episodes.text is not None
        settings, labels, balance = self.settings, episodes.support_labels, episodes.balance()
        support = normalize(episodes.support, dim=2)
        text = settings.text_length * normalize(episodes.text, dim=2)
        zero_shot = episodes.class_means(_logits(support, text).softmax(2))
        penalties = zero_shot.diagonal(dim1=1, dim2=2)[..., None] / episodes.ways

        prototypes, velocity = text.clone().requires_grad_(), torch.zeros_like(text)
        images = len(labels if episodes.origins is None else episodes.origins.unique())
        generator = torch.Generator().manual_seed(0)
        for epoch in range(settings.epochs):
            rate = settings.inner_lr * (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
            # An epoch has a row for each image, drawn from all their views.
            order = torch.randperm(len(labels), generator=generator, device="cpu")[:images]
            for rows in order.to(labels.device).split(_BATCH):
                logits = _logits(support[:, rows], prototypes).mT
                losses = cross_entropy(logits, labels[rows].expand(len(text), -1), reduction="none")
                [gradient] = torch.autograd.grad((losses @ balance[rows]).sum(), prototypes)
                with torch.no_grad():
                    velocity.mul_(_MOMENTUM).add_(gradient, alpha=1 / len(rows))
                    velocity.addcmul_(penalties, prototypes - text, value=2)
                    prototypes.sub_(velocity, alpha=rate if epoch else _WARM_UP_RATE)
        return lambda query: _logits(normalize(query, dim=2), prototypes.detach())


def _logits(unit_rows: Tensor, prototypes: Tensor) -> Tensor:
    """Dividing the products is quicker than dividing the prototypes, which are wider."""
    return (unit_rows @ prototypes.mT) * (100 / prototypes.norm(dim=2).clamp(min=1e-12))[:, None]
