import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.trainables.data.layouts import write_folder
from trainables.data.images import ImageFiles, image_files
from trainables.encoders import ImageEncoding, encode_images

timm = pytest.importorskip("timm")


def save(folder, architecture):
    """As the hub holds a timm model, with random weights."""
    torch.manual_seed(0)
    network = timm.create_model(architecture).eval()
    config = {"architecture": architecture, "num_classes": 1000}
    (folder / "config.json").write_text(
        json.dumps({**config, "pretrained_cfg": network.pretrained_cfg})
    )
    save_file(network.state_dict(), folder / "model.safetensors")
    return network


@pytest.fixture
def pictures(tmp_path):
    return ImageFiles.of([image_files(write_folder(tmp_path / "photos", 3, images=1, side=64))])


def encode(pictures, encoding):
    return np.concatenate(list(encode_images(pictures, encoding, lambda *_: None)))


@torch.no_grad()
def test_vgg_gives_its_last_convolutional_map(tmp_path, pictures):
    network = save(tmp_path, "vgg16")
    values = np.stack([pictures.read(i) for i in range(3)]) / 255
    values = (values - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    last = network.features[:30](torch.tensor(values, dtype=torch.float32).permute(0, 3, 1, 2))
    expected = torch.nn.functional.adaptive_max_pool2d(last, 3).flatten(1).numpy()
    assert last.shape == (3, 512, 4, 4)
    features = encode(pictures, ImageEncoding(str(tmp_path), size=64, grid=3))
    np.testing.assert_allclose(features, expected, atol=0.01 * expected.max())


def test_another_model_gives_its_pooled_output(tmp_path, pictures):
    save(tmp_path, "resnet18")
    assert encode(pictures, ImageEncoding(str(tmp_path))).shape == (3, 512)
