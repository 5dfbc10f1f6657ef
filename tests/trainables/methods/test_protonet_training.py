"""ProtoNet's training projects no query, and has the loss and gradients of the one that does."""

import pytest
import torch

from trainables.methods.am3 import AM3
from trainables.methods.protonet import ProtoNet
from trainables.task import Episodes, Task


@pytest.mark.parametrize(("cls", "shots"), [(ProtoNet, 1), (ProtoNet, 3), (AM3, 2), (AM3, 0)])
def test_it_equals_the_plain_form(cls, shots):
    torch.manual_seed(0)
    settings = cls.Settings(width=4, **({"dropout": 0.0} if cls is AM3 else {}))
    method = cls(settings, Task(3, shots, (7,), text_width=5)).double()
    support, query, text = (
        torch.randn(2, *size).double() for size in [(3 * shots, 7), (6, 7), (3, 5)]
    )
    labels = torch.arange(3).repeat_interleave(shots), torch.randint(3, (2, 6))

    def loss_and_gradients(training):
        method.train(training)
        loss = method.loss(
            Episodes(3, method.embed(support), labels[0], method.embed(query), labels[1], text)
        )
        return loss, torch.autograd.grad(loss, [*method.parameters()], materialize_grads=True)

    torch.testing.assert_close(loss_and_gradients(True), loss_and_gradients(False))
