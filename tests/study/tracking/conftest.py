import shutil
from types import SimpleNamespace

import pytest

from study.tracking import process, tracker


@pytest.fixture
def uri(empty_store, tmp_path):
    return f"sqlite:///{shutil.copy(empty_store, tmp_path)}"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(tracker, "PAUSE_SECONDS", 0.01)


class InThisProcess:
    """Stands in for MLflow's process, so that a test can reach into the client."""

    process = SimpleNamespace(poll=lambda: None)

    def send(self, *call):
        pass

    def answers(self):
        return []

    def call(self, function, *arguments):
        return function(*arguments)

    def close(self):
        pass


@pytest.fixture(scope="module", autouse=True)
def mlflow_in_this_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "Child", InThisProcess)
        yield
