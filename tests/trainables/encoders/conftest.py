from functools import cache

import pytest

from trainables import encoders


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a tiny model of the given kind."""
    from tests.trainables.encoders.models import write_model

    return cache(lambda kind: write_model(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(encoders.loading.gc, "collect", lambda: 0)  # Slow with transformers loaded.
    yield
    encoders.release()
