"""Starting a private Ray on loopback, or joining a cluster; and how many trials fit on it."""

import contextlib
import logging
import math
import os
import secrets
import shutil
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from study.environment import temporary_environment
from study.executors.tune.reaper import reaper
from study.file.config import Resources
from trainables.cache import digest
from trainables.errors import InputError

QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under `uv run`, Ray would upload the working directory and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LOOPBACK_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, this keeps Ray on 127.0.0.1 on Linux too."""
LONGEST_TEMP_PATH = 43
"""Ray's sockets live under it, and their paths are limited. On Windows it has none."""
SLOTS_WHEN_SCALING = 8


@dataclass(frozen=True)
class Placement:
    request: dict[str, float]
    """Each trial's resources."""
    slots: int


def private_home(folder: Path) -> dict[str, str]:
    """The environment in which Ray's daemons do not ask cloud metadata addresses where they run.

    They ask unless their HOME holds a cluster configuration, whatever the usage statistics say.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    token = folder / ".ray" / "auth_token"  # Ray would make one, and say so on stderr.
    token.parent.mkdir(mode=0o700, exist_ok=True)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    return {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }


@contextlib.contextmanager
def connected(address: str | None, study_folder: Path) -> Iterator[Path]:
    """Ray, for the length of the block. Yields a folder for its temporary files."""
    os.environ.update(QUIET_RAY | ({} if address else LOOPBACK_RAY))
    import ray  # It reads those variables on import.

    temp = _temp_folder(study_folder)
    on_terminate = signal.getsignal(signal.SIGTERM)
    quiet: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, temp, ignore_errors=True)
        started = None if address else stack.enter_context(reaper())
        stack.callback(ray.shutdown)
        if address:
            try:
                ray.init(address=address, **quiet)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"--address {address}: cannot join that Ray. {error}") from None
        else:
            with temporary_environment(private_home(temp / "home")):
                ray.init(
                    address="local",
                    # Ray itself heeds a container's quota, but not a job's affinity.
                    num_cpus=_usable_cpus() if _usable_cpus() != os.cpu_count() else None,
                    num_gpus=torch.cuda.device_count(),  # Only the cards that torch can use.
                    include_dashboard=False,
                    _temp_dir=str(temp),
                    **quiet,
                )
        if started:
            started()
        signal.signal(signal.SIGTERM, on_terminate)  # Ray has put in its own.
        yield temp


def check_local(resources: Resources) -> None:
    """Refuse what this machine plainly lacks, before any time goes into encoding."""
    size = {"CPU": _usable_cpus(), "GPU": torch.cuda.device_count()}
    placement_on(
        resources.model_copy(update={"autoscale": False}), [{"Alive": True, "Resources": size}], 1
    )


def check_address(address: str) -> None:
    """Ray itself would try a dead address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal():
        raise InputError(
            f"--address {address}: give the head's HOST:PORT or `auto`, and run this command on "
            "one of the cluster's nodes. Ray Client (ray://) is not supported."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"--address {address}: nothing answers there ({error}). Check `ray status`."
        ) from None


def placement_on(
    resources: Resources, nodes: Sequence[Mapping[str, Any]], limit: int | None
) -> Placement:
    """What each trial asks for and how many run at once, on nodes as `ray.nodes()` lists them."""
    sizes = [node["Resources"] for node in nodes if node["Alive"]]
    cpu = resources.cpu
    gpu = float(any(size.get("GPU") for size in sizes)) if resources.gpu is None else resources.gpu

    def fit(size: Mapping[str, float]) -> int:
        by_cpu, cards = math.floor(size.get("CPU", 0) / cpu + 1e-6), int(size.get("GPU", 0))
        if not gpu:
            return by_cpu
        # A fraction cannot straddle two cards.
        return min(by_cpu, cards * math.floor(1 / gpu + 1e-6) if gpu < 1 else cards // int(gpu))

    slots = sum(map(fit, sizes))
    request = {"cpu": cpu, "gpu": gpu}
    if resources.autoscale or any("ray.io/node-group" in node.get("Labels", {}) for node in nodes):
        return Placement(request, limit or max(slots, SLOTS_WHEN_SCALING))
    if not slots:
        have = "; ".join(
            f"{size.get('CPU', 0):g} CPU and {size.get('GPU', 0):g} GPU" for size in sizes
        )
        raise InputError(
            f"resources: a trial asks for {cpu:g} CPU and {gpu:g} GPU, and no node has that "
            f"({have}). Ask for less, or set `resources.autoscale: true` if the cluster can grow."
        )
    return Placement(request, min(slots, limit or slots))


def _usable_cpus() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _temp_folder(study_folder: Path) -> Path:
    """One per study, so that what a killed run left is cleared by the next."""
    name = f"fewshot-{digest(str(study_folder))[:10]}"
    folder = Path(tempfile.gettempdir(), name)
    if sys.platform != "win32" and len(os.fsencode(folder)) > LONGEST_TEMP_PATH:
        folder = Path("/tmp", name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    return folder
