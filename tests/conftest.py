import gc
import os

import pytest

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true", MLFLOW_MODEL_CATALOG_URI="")
os.environ.pop("MLFLOW_TRACKING_URI", None)
gc.set_threshold(50_000)  # With so many libraries loaded, each full collection takes a second.


def pytest_collection_modifyitems(items):
    """The long files go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "system")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's feature cache."""
    os.environ["FEWSHOT_STUDY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An `mlflow.db` to copy, since making one takes seconds."""
    from study.tracking.experiment import open_client  # Not at the top: tests/gpu needs no more.

    folder = tmp_path_factory.mktemp("empty")
    open_client(f"sqlite:///{folder}/mlflow.db")
    return folder / "mlflow.db"
