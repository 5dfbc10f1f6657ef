"""Running the real commands, and real Ray nodes and MLflow servers on loopback."""

import contextlib
import io
import os
import secrets
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from analysis import tables
from analysis.store import Store
from study.executors.tune.cluster import LOOPBACK_RAY, QUIET_RAY

ROOT = Path(__file__).parents[2]
STARTUP = Path(__file__).with_name("startup")
PATIENCE = 240


def wait_until(condition, process=None, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        assert process is None or process.poll() is None, process.log.read_text()
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def can_run(*command):
    return bool(shutil.which(command[0])) and not subprocess.run(command).returncode


def family(process):
    """A process that the test started, and its descendants."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def alive(processes):
    living = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def kill_family(process):
    if process.poll() is None:
        for member in family(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Lab:
    """A working directory with its own MLflow store. It ends every process that it starts."""

    def __init__(self, folder, cache):
        self.folder, self.signals = folder / "work", folder / "signals"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.signals.mkdir(exist_ok=True)
        self.study = self.folder / "runs" / "small"
        self.env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(
                [str(ROOT), str(STARTUP), os.environ.get("PYTHONPATH", "")]
            ),
            "FEWSHOT_STUDY_CACHE": str(cache),
            "PROBE_SIGNALS": str(self.signals),
            "CUDA_VISIBLE_DEVICES": "",
        }
        self._started, self._temps = [], []

    def close(self):
        for process in reversed(self._started):
            kill_family(process)
        for temp in self._temps:
            shutil.rmtree(temp, ignore_errors=True)

    def spawn(self, *command, env=None, cwd=None):
        log = self.signals / f"log-{len(self._started)}"
        with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=cwd or self.folder,
                env={**self.env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def start(self, space, *flags, before=(), python=()):
        return self.spawn(
            *before, sys.executable, *python, "-m", "study.run", "--space", space, *flags
        )

    def finish(self, process, code=0):
        """Its stdout and stderr."""
        process.wait(PATIENCE)
        errors = process.log.read_text()
        assert process.returncode == code, errors
        assert "Traceback" not in errors
        return process.log.with_suffix(".out").read_text(), errors

    def run(self, space, *flags, code=0, **options):
        return self.finish(self.start(space, *flags, **options), code)

    def csv(self):
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
            assert tables.main(["--format", "csv"]) == 0
        return output.getvalue()

    def take_trials(self, other, but):
        """Start with another lab's trials finished, but for the method `but`'s."""
        for key in other.trials():
            if Store(other.study).trial(key).method != but:
                shutil.copytree(other.study / "trials" / key, self.study / "trials" / key)

    def trials(self):
        return {folder.name for folder in self.study.glob("trials/*")}

    def weights(self):
        files = self.study.glob("trials/*/weights.safetensors")
        return {file.parent.name: file.read_bytes() for file in files}

    def hold(self):
        (self.signals / "hold").touch()

    def release(self):
        (self.signals / "hold").unlink()

    def paused(self):
        """The host, process and GPUs of each probe trial that has paused."""
        return sorted(file.name.split()[1:] for file in self.signals.glob("paused *"))

    def ray_head(self, cpus, gpus):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._temps.append(tempfile.mkdtemp(prefix="ray", dir="/tmp"))
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.env |= {**QUIET_RAY, **LOOPBACK_RAY, **token}
        self.env.pop("CUDA_VISIBLE_DEVICES")
        self._ray(
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"),
            *(f"--port={port}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"),
            *(f"--temp-dir={self._temps[-1]}", "--object-store-memory=100000000"),
            *("--include-dashboard=false", "--disable-usage-stats"),
            *("--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"),
        )

    def ray_node(self, before):
        return self._ray(*before, sys.executable, "-m", "tests.system.node", self.address)

    def _ray(self, *command):
        # Without this file in its home, a head asks cloud metadata addresses where it runs.
        (home := self.signals / "home").mkdir(exist_ok=True)
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        env = {
            "HOME": str(home),
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONUNBUFFERED": "1",
            "RAY_health_check_period_ms": "1000",
        }
        node = self.spawn(*command, env=env, cwd=self.signals)
        wait_until(lambda: "Ray runtime started" in node.log.with_suffix(".out").read_text(), node)
        return node

    def mlflow_server(self, port, store):
        shutil.copy(store, self.signals / "server.db")
        server = self.spawn(
            *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port),
            *("--workers", "1", "--backend-store-uri", f"sqlite:///{self.signals}/server.db"),
            env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            cwd=self.signals,
        )
        wait_until(lambda: listening(port), server)
        return server

    def mlflow_runs(self, uri=None):
        """The client, and the study's runs by kind."""
        from mlflow import MlflowClient

        client = MlflowClient(uri or f"sqlite:///{self.folder}/mlflow.db")
        runs = defaultdict(list)
        for run in client.search_runs([client.get_experiment_by_name("small").experiment_id]):
            runs[run.data.tags["fewshot.kind"]].append(run)
        return client, runs

    def assert_one_run_per_trial(self, uri=None):
        client, runs = self.mlflow_runs(uri)
        trials = runs["search"] + runs["seed"]
        assert sorted(run.data.tags["fewshot.key"] for run in trials) == sorted(self.trials())
        assert {run.info.status for kind in runs.values() for run in kind} == {"FINISHED"}
        for run in runs["seed"]:
            steps = [m.step for m in client.get_metric_history(run.info.run_id, "val_accuracy")]
            assert sorted(steps) == [0, 2, 4, 6, 8]
