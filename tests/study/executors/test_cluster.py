import os
import tempfile

import pytest

from study.executors.tune import cluster
from study.executors.tune.cluster import check_address, check_local, placement_on
from study.file.config import Resources
from tests.system.lab import free_port
from trainables.errors import InputError


def node(cpu, gpu=0, alive=True, **labels):
    return {"Alive": alive, "Resources": {"CPU": cpu, "GPU": gpu}, "Labels": labels}


@pytest.mark.parametrize(
    ("resources", "nodes", "limit", "gpu", "slots"),
    [
        ({}, [node(2)], None, 0, 2),
        ({}, [node(8), node(8, alive=False)], 3, 0, 3),
        ({}, [node(2)], 5, 0, 2),
        ({}, [node(4), node(16, 2)], None, 1, 2),
        ({"gpu": 0}, [node(16, 2)], None, 0, 16),
        ({"gpu": 0.4}, [node(16, 2)], None, 0.4, 4),
        ({"gpu": 0.1}, [node(16, 1)], None, 0.1, 10),
        ({"gpu": 0.25}, [node(2, 1)], None, 0.25, 2),
        ({"cpu": 2}, [node(3), node(3)], None, 0, 2),
        ({"gpu": 1, "autoscale": True}, [node(2)], 20, 1, 20),
        ({"gpu": 1}, [node(2, **{"ray.io/node-group": "head"})], None, 1, 8),
    ],
)
def test_slots(resources, nodes, limit, gpu, slots):
    placement = placement_on(Resources(**resources), nodes, limit)
    assert (placement.request["gpu"], placement.slots) == (gpu, slots)


def test_a_request_that_fits_only_the_clusters_total_is_refused():
    with pytest.raises(InputError, match="asks for 4 CPU and 0 GPU, and no node has that"):
        placement_on(Resources(cpu=4), [node(3), node(3)], None)


def test_a_dead_address_is_refused():
    with pytest.raises(InputError, match="nothing answers there"):
        check_address(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "127.0.0.1", ":1"])
def test_an_address_must_be_a_host_and_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        check_address(address)


def test_a_confined_job_counts_only_its_own_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {8, 9, 10, 11})
    with pytest.raises(InputError, match=r"no node has that \(4 CPU"):
        check_local(Resources(cpu=5))


def test_windows_keeps_its_own_temp_folder_however_long(tmp_path, monkeypatch):
    (long := tmp_path / (50 * "x")).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    monkeypatch.setattr(cluster.sys, "platform", "win32")
    folder = cluster._temp_folder(tmp_path)
    assert folder.parent == long
    assert cluster.private_home(folder)["USERPROFILE"] == str(folder)  # Windows' `~`.
