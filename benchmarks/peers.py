"""MAML's inner loop as researchers write it today.

Each peer takes over the inner loop of one of our models, and shares our sampler and fused
optimiser, so that only the loop differs.
"""

import importlib.util
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, linear

from trainables.methods.base import Method
from trainables.methods.maml import AdaptedNetwork
from trainables.task import Episodes


class Peer(Method):
    def __init__(self, ours: AdaptedNetwork) -> None:
        super().__init__(ours.settings, ours.task)
        self.ours = ours

    @property
    def steps(self) -> int:
        return self.settings.inner_steps if self.training else self.settings.test_inner_steps

    def body(self) -> list[Tensor]:
        return [*self.ours.first.parameters(), *self.ours.second.parameters()]

    def network(self, weights: list[Tensor], images: Tensor) -> Tensor:
        for weight, bias in (weights[:2], weights[2:4]):
            hidden = linear(images, weight, bias).relu()
            images = dropout(hidden, self.settings.dropout, self.training)
        return linear(images, *weights[4:])

    def episode(
        self, start: list[Tensor], support: Tensor, labels: Tensor, query: Tensor
    ) -> Tensor:
        raise NotImplementedError

    def scores(self, episodes: Episodes) -> Tensor:
        with torch.enable_grad():
            weights, biases = self.ours.initial_head(episodes)
            scores = []
            for weight, bias, support, query in zip(
                weights, biases, episodes.support, episodes.query, strict=True
            ):
                start = [*self.body(), weight.T, bias[0]]
                logits = self.episode(start, support, episodes.support_labels, query)
                scores.append(logits if self.training else logits.detach())
        return torch.stack(scores)


class Autograd(Peer):
    def episode(
        self, start: list[Tensor], support: Tensor, labels: Tensor, query: Tensor
    ) -> Tensor:
        weights = start if self.training else [w.detach().clone().requires_grad_() for w in start]
        for _ in range(self.steps):
            loss = cross_entropy(self.network(weights, support), labels)
            pairs = zip(
                weights, torch.autograd.grad(loss, weights, create_graph=self.training), strict=True
            )
            if self.training:
                weights = [w.sub(grad, alpha=self.settings.inner_lr) for w, grad in pairs]
            else:
                for weight, grad in pairs:
                    weight.data.sub_(grad, alpha=self.settings.inner_lr)
        return self.network(weights, query)


class Vmap(Peer):
    def scores(self, episodes: Episodes) -> Tensor:
        def loss(weights: list[Tensor], support: Tensor) -> Tensor:
            return cross_entropy(self.network(weights, support), episodes.support_labels)

        def one(weight: Tensor, bias: Tensor, support: Tensor, query: Tensor) -> Tensor:
            weights = [*self.body(), weight.T, bias[0]]
            for _ in range(self.steps):
                pairs = zip(weights, torch.func.grad(loss)(weights, support), strict=True)
                weights = [w.sub(grad, alpha=self.settings.inner_lr) for w, grad in pairs]
            return self.network(weights, query)

        head = self.ours.initial_head(episodes)
        return torch.func.vmap(one, randomness="different")(*head, episodes.support, episodes.query)


class _Module(nn.Module):
    def __init__(self, weights: list[Tensor], network: Callable[..., Tensor]) -> None:
        super().__init__()
        self.names, self.network = [f"w{place}" for place in range(len(weights))], network
        for name, weight in zip(self.names, weights, strict=True):
            self.register_parameter(name, nn.Parameter(weight.detach()))

    def forward(self, images: Tensor) -> Tensor:
        return self.network([getattr(self, name) for name in self.names], images)


class Higher(Peer):
    def episode(
        self, start: list[Tensor], support: Tensor, labels: Tensor, query: Tensor
    ) -> Tensor:
        import higher

        module = _Module(start, self.network)
        inner = torch.optim.SGD(module.parameters(), self.settings.inner_lr)
        with higher.innerloop_ctx(
            module, inner, copy_initial_weights=False, track_higher_grads=self.training
        ) as (adapted, optimizer):
            adapted.update_params(start)
            for _ in range(self.steps):
                optimizer.step(cross_entropy(adapted(support), labels))
            return adapted(query)


class TorchOpt(Peer):
    def episode(
        self, start: list[Tensor], support: Tensor, labels: Tensor, query: Tensor
    ) -> Tensor:
        import torchopt

        optimizer = torchopt.FuncOptimizer(torchopt.sgd(self.settings.inner_lr))
        weights = start if self.training else [w.detach().clone().requires_grad_() for w in start]
        for _ in range(self.steps):
            loss = cross_entropy(self.network(list(weights), support), labels)
            weights = optimizer.step(loss, tuple(weights), inplace=not self.training)
        return self.network(list(weights), query)


def installed_peers() -> dict[str, type[Peer]]:
    libraries: dict[str, type[Peer]] = {"higher": Higher, "torchopt": TorchOpt}
    present = {name: peer for name, peer in libraries.items() if importlib.util.find_spec(name)}
    return {"autograd": Autograd, "vmap": Vmap, **present}
