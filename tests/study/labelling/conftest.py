import gc
import signal

import pytest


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
