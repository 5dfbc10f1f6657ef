"""What a study says to the network, and to an MLflow server."""

import ipaddress
import re
import shutil
from pathlib import Path

import pytest

from tests.system.lab import can_run, free_port, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.skipif(
    not (can_run("unshare", "-rn", "ip", "link", "set", "lo", "up") and shutil.which("strace")),
    reason="needs strace, ip and network namespaces",
)
def test_with_cached_models_it_stays_on_loopback(lab, space, tmp_path):
    for kind in ("resnet", "bert"):
        model = tmp_path / "hub" / f"models--cached--{kind}"
        shutil.copytree(space.parent / kind, model / "snapshots" / ("0" * 40))
        (model / "refs").mkdir()
        (model / "refs" / "main").write_text("0" * 40)
        # A download also notes that the model has no pooling of its own.
        (model / ".no_exist" / ("0" * 40)).mkdir(parents=True)
        (model / ".no_exist" / ("0" * 40) / "modules.json").touch()
    # The command must switch telemetry off itself. MLflow also does so wherever it sees a test.
    quieting = ("MLFLOW_", "DO_NOT_TRACK", "PYTEST_", "CI", "RAY_", "HF_")
    lab.env = {key: value for key, value in lab.env.items() if not key.startswith(quieting)}
    lab.env |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "FEWSHOT_STUDY_CACHE": str(tmp_path / "c")}

    # In a namespace that has only loopback, an attempt shows in the trace and reaches nothing.
    (lab.folder / "mlflow.db").unlink()
    trace = tmp_path / "trace"
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-o", trace]
    encoders = ["data.image_encoder=cached/resnet", "data.text_encoder=cached/bert"]
    flags = ["--max-concurrent", "1", "--set", *encoders, "search.trials=1", "seeds=1"]
    lab.run(space, *flags, before=[*isolated, *traced])

    calls = trace.read_text()
    found = re.findall(r'inet_addr\("(.+?)"\)|inet_pton\(AF_INET6, "(.+?)"', calls)
    addresses = {(v4 or v6).removeprefix("::ffff:") for v4, v6 in found}
    assert "127.0.0.1" in addresses
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses), addresses
    assert "htons(53)" not in calls


def test_a_server_that_is_down_costs_one_warning_and_catches_up(
    undisturbed, lab, space, empty_store
):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    flags = ["--tracking-uri", uri, "--max-concurrent", "1"]

    lab.take_trials(undisturbed, but="probe")
    (lab.folder / "mlflow.db").unlink()
    lab.hold()
    process = lab.start(space, *flags)
    wait_until(lambda: lab.paused() and "Warning" in process.log.read_text(), process)
    lab.mlflow_server(port, empty_store)
    lab.release()
    _, errors = lab.finish(process)

    assert errors.count("Warning: Cannot write to MLflow") == 1
    assert lab.csv() == undisturbed.table
    assert not (lab.folder / "mlflow.db").exists()
    lab.assert_one_run_per_trial(uri)
    client, runs = lab.mlflow_runs(uri)
    copy = Path(client.download_artifacts(runs["report"][0].info.run_id, "", str(lab.signals)))
    assert "image/jpeg" in (lab.study / "report.html").read_text()
    assert "image/jpeg" not in (copy / "report.html").read_text()
    assert not list(copy.glob("figures/episode*"))
