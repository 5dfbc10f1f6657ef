import os
import tempfile
from unittest import mock

import pytest

from study.executors.tune import cluster
from study.executors.tune.cluster import Cluster, check_address
from tests.system.lab import free_port
from trainables.errors import InputError


def test_a_dead_address_is_refused():
    with pytest.raises(InputError, match="nothing answers there"):
        check_address(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "127.0.0.1", ":1"])
def test_an_address_must_be_a_host_and_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        check_address(address)


@pytest.mark.slow
def test_a_ray_that_times_out_is_tried_again_and_then_ends_in_advice(tmp_path, monkeypatch):
    def time_out(*arguments):
        tries.append(1)
        raise Exception("The current node timed out during startup.")

    tries = []
    monkeypatch.setattr(cluster, "_start", time_out)
    refused = pytest.raises(InputError, match=r"did not start in 3 tries.*timed out.*--local")
    with mock.patch.dict(os.environ), refused, Cluster(None, tmp_path, {"CPU": 1}) as ray:
        ray.nodes()
    assert len(tries) == 3


def test_windows_keeps_its_own_temp_folder_however_long(tmp_path, monkeypatch):
    (long := tmp_path / (50 * "x")).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    monkeypatch.setattr(cluster.sys, "platform", "win32")
    folder = cluster._temp_folder(tmp_path)
    assert folder.parent == long
