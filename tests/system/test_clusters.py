"""Real Ray clusters on loopback. Their GPUs are only Ray's count, so trials use the CPU."""

import platform
import re
import time

import pytest

from analysis.store import Store
from tests.system.lab import can_run, kill_family, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not can_run("unshare", "-rmu", "true"), reason="needs mount namespaces")
def test_a_node_needs_no_shared_disk_and_can_be_lost(undisturbed, lab, space):
    hide = 'for d in "$1" "$2"; do mount -t tmpfs none "$d" || exit; done; shift 2'
    script = f'{hide}; hostname elsewhere && exec "$@"'
    lab.env["FEWSHOT_STUDY_CACHE"] = str(lab.folder / "cache")  # Empty, and hidden from the node.
    lab.ray_head(cpus=1, gpus=0)
    node = lab.ray_node(
        before=["unshare", "-rmu", "sh", "-c", script, "sh", space.parent, lab.folder],
    )
    flags = ["--address", lab.address, "--set", "resources.cpu=1"]

    lab.hold()
    process = lab.start(space, *flags)
    wait_until(lambda: len(lab.paused()) == 2, process)
    assert {host for host, _, _ in lab.paused()} == {platform.node(), "elsewhere"}
    kill_family(node)
    lab.release()
    _, errors = lab.finish(process)

    assert re.search(r"The cluster encoded 80 of 80 images: .*\d+ on elsewhere", errors)
    assert "[13/13 trials, 0 failed]" in errors
    assert lab.csv() == undisturbed.table
    assert lab.weights() == undisturbed.weights()
    lab.assert_one_run_per_trial()


def test_a_whole_study_packs_its_trials_on_the_gpus(undisturbed, lab, space):
    lab.ray_head(cpus=8, gpus=2)
    flags = ["--address", lab.address, "--set", "seeds=5"]

    _, refusal = lab.run(space, *flags, "resources.gpu=3", code=2)
    assert "no node has that (8 CPU and 2 GPU)" in refusal

    lab.hold()
    process = lab.start(space, *flags, "resources.gpu=0.5")
    wait_until(lambda: len(lab.paused()) >= 4, process)
    time.sleep(2)  # A fifth, if it were coming.
    assert sorted(gpu for _, _, gpu in lab.paused()) == ["gpu=0", "gpu=0", "gpu=1", "gpu=1"]
    lab.release()
    _, errors = lab.finish(process)

    assert "4 at a time on GPU" in errors
    devices = {Store(lab.study).trial(key).device.rpartition(", ")[2] for key in lab.trials()}
    assert devices == {"given GPU 0", "given GPU 1"}
    assert "[17/17 trials, 0 failed]" in errors
    assert undisturbed.weights().items() < lab.weights().items()
    lab.assert_one_run_per_trial()
