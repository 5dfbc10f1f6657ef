import gc
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="module", autouse=True)
def quick_and_contained():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "collect", lambda: 0)  # Slow with transformers loaded.
        patch.setattr(signal, "signal", lambda *handler: None)
        yield


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    from tests.trainables.encoders.models import write_model

    return write_model(tmp_path_factory.mktemp("clip"), "clip")


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """The true label of each of 36 generated photos, which lie unlabelled in `pool/`."""
    monkeypatch.chdir(tmp_path)
    Path("pool").mkdir()
    rng, truth = np.random.default_rng(0), {}
    for number in range(36):
        colour = 90 + 70 * (np.arange(3) == number % 3) + rng.normal(0, 28, 3)
        pixels = (colour + rng.normal(0, 20, (16, 16, 3))).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(path := f"pool/{number:02}.png")
        truth[path] = ("007", "=żubr", "snowy owl")[number % 3]
    return truth
