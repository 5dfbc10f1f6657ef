import copy

import pytest
import torch
from torch import nn

from trainables.nn.first_block import first_block


def both(shape, dtype=torch.float64, padding=1):
    torch.manual_seed(0)
    stock = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=padding, bias=False), nn.BatchNorm2d(8), nn.MaxPool2d(2)
    ).to(dtype)
    for parameter in stock[1].parameters():
        nn.init.normal_(parameter)  # Negative scales too, which pooling does not commute with.
    images = (torch.randn(shape, dtype=dtype) + 0.5).contiguous(memory_format=torch.channels_last)
    return stock, copy.deepcopy(stock), images


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "padding"),
    [((1, 3, 4, 4), 1), ((7, 3, 71, 65), 1), ((2, 3, 190, 190), 1), ((5, 3, 15, 12), 0)],
)
def test_values_gradients_and_running_statistics_equal_the_stock_layers(shape, padding, training):
    stock, ours, images = both(shape, padding=padding)
    right = stock.train(training)(images)
    values = first_block(images, *ours.train(training)[:2])
    torch.testing.assert_close(values, right, atol=1e-10, rtol=1e-10)
    for output in (values, right):
        output.sin().mean().backward()
    for parameter, other in zip(ours.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(parameter.grad, other.grad, atol=1e-10, rtol=1e-10)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), atol=1e-10, rtol=1e-10)


def test_under_autocast_it_is_as_close_as_bfloat16_allows():
    stock, ours, images = both((4, 3, 32, 32), torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        values = first_block(images, *ours[:2])
    assert values.dtype == torch.bfloat16
    torch.testing.assert_close(values.float(), stock(images), atol=0.1, rtol=0.02)
    values.float().mean().backward()
    assert all(parameter.grad.dtype == torch.float32 for parameter in ours.parameters())
