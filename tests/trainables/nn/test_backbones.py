import pytest
import torch
from torch.nn.functional import batch_norm, conv2d, max_pool2d

from trainables.errors import InputError
from trainables.nn.backbones import Conv4, ResNet18, build_backbone
from trainables.task import Task


@pytest.mark.parametrize(
    ("name", "shape", "binary", "width"),
    [
        ("frozen", (20,), False, 12),
        ("frozen", (20,), True, 12),
        ("conv4", (3, 84, 84), False, 1600),
        ("conv4", (3, 18, 18), True, 12),
        ("conv4_unpadded", (3, 64, 64), False, 12544),  # The authors' figure.
        ("conv4_unpadded", (3, 11, 11), False, 64),
        ("resnet18", (3, 40, 40), False, 512),
        ("resnet18", (3, 40, 40), True, 12),
    ],
)
def test_width_is_as_declared_and_rows_are_independent(name, shape, binary, width):
    torch.manual_seed(0)
    network, declared = build_backbone(name, Task(1, 1, shape, binary=binary), 12)
    images = torch.randn(3, *shape)
    together = network.eval()(images)
    assert together.shape == (3, declared) == (3, width)
    torch.testing.assert_close(network(images[1:2]), together[1:2], atol=1e-4, rtol=1e-4)
    assert all(value.is_contiguous() for value in network.state_dict().values())


@pytest.mark.parametrize(("pools", "padded"), [(2, True), (4, True), (2, False)])
def test_conv4_equals_the_usual_order_of_layers(pools, padded):
    torch.manual_seed(0)
    network = Conv4(20, pools, padded=padded).double()
    maps = images = torch.randn(4, 3, 20, 20, dtype=torch.float64)
    for block, weight in enumerate(p for p in network.parameters() if p.ndim == 4):
        maps = conv2d(maps, weight, padding=int(padded or block >= 2))
        maps = batch_norm(maps, None, None, training=True).relu()
        maps = max_pool2d(maps, 2) if block < pools else maps
    torch.testing.assert_close(network(images), 0.1 * maps.permute(0, 2, 3, 1).flatten(1))


def test_resnet18_has_the_published_size():
    with_classifier = 11_689_512
    assert sum(p.numel() for p in ResNet18().parameters()) == with_classifier - 513 * 1000


def test_resnet18_224_enlarges_its_images():
    network, _ = build_backbone("resnet18_224", Task(2, 1, (3, 64, 64)), 12)
    shapes = []
    network[0].blocks.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    assert network.eval()(torch.ones(1, 3, 64, 64)).shape == (1, 512)
    assert shapes == [(1, 3, 224, 224)]


def test_conv4_refuses_tiny_images():
    with pytest.raises(InputError, match="at least 16 pixels, not 12"):
        Conv4(12, 4)
