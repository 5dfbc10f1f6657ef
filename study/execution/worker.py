"""Running one trial on whichever machine was given it."""

import gc
import platform
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import study
from analysis.records import Point, Trial
from study.file.space import Space
from study.search import sampling
from trainables.methods.registry import last_users_line
from trainables.protocols.base import SplitArrays
from trainables.training.device import device_name, set_up_device
from trainables.training.spec import Interim, Outcome, Trained, TrialSpec
from trainables.training.trial import run_trial


@dataclass(frozen=True)
class RestOfSearch:
    """What a worker needs to go on from its trial to the end of that trial's search."""

    space: Space
    finished: list[Trial]
    budget: int
    lag: int
    seconds: float = 10.0
    """After so long it starts no more, and reports, so that a stop loses little."""


@dataclass(frozen=True)
class TrialRequest:
    spec: TrialSpec
    arrays: dict[str, dict[str, Any]]
    """By split and field: a path in the cache, or on a cluster a reference to a shared array."""
    checkpoint: bytes | None
    threads: int
    trained: Trained | None = None
    rest: RestOfSearch | None = None
    isolated: bool = False
    """It has lost a worker before, so it runs in a process whose end can be seen."""
    release: str = study.__version__

    def with_arrays(self, convert: Callable[[Any], Any]) -> "TrialRequest":
        arrays = {
            split: {field: convert(handle) for field, handle in handles.items()}
            for split, handles in self.arrays.items()
        }
        return replace(self, arrays=arrays)


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    device: str = ""
    host: str = ""
    versions: tuple[tuple[str, str], ...] = ()
    started: float = 0.0
    later: tuple[tuple[dict[str, Any], "Report"], ...] = ()
    """The settings and reports of the rest of its search, where that was asked for."""


def map_file(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


def crash_report(reason: str) -> Report:
    return Report(Outcome("crashed", reason), started=time.time())


def execute(
    request: TrialRequest, gpus: list[Any], fetch: Callable[[Any], np.ndarray] = map_file
) -> Iterator[Interim | Report]:
    """Whatever the trial raises becomes its outcome, so that the study goes on."""
    device = set_up_device(request.threads, gpu=bool(gpus) and torch.cuda.is_available())
    name = device_name(device) + (f", given GPU {','.join(map(str, gpus))}" if gpus else "")
    fetched = request.with_arrays(fetch).arrays
    splits = {split: SplitArrays(**fields) for split, fields in fetched.items()}

    def attempt(spec: TrialSpec) -> Generator[Interim, None, Report]:
        started = time.time()
        try:
            if request.release != study.__version__:
                raise RuntimeError(
                    f"this node has release {study.__version__}, not {request.release}"
                )
            for event in run_trial(spec, splits, device, request.checkpoint, request.trained):
                if isinstance(event, Outcome):
                    outcome = event
                else:
                    yield event
        except (Exception, SystemExit) as error:
            if hasattr(error, "ray_terminate_msg"):  # Ray is ending this worker.
                raise
            outcome = Outcome("crashed", _reason(error), seconds=time.time() - started)
        return Report(outcome, name, platform.node(), _versions(), started)

    began = time.monotonic()
    report = yield from attempt(request.spec)
    if rest := request.rest:
        done = [(request.spec.settings, report)]
        history = [*rest.finished, _as_history(request.spec, report.outcome)]
        while len(history) < rest.budget and time.monotonic() - began < rest.seconds:
            visible = history[: sampling.visible(len(history), rest.lag)]
            spec = replace(
                request.spec, settings=sampling.suggest(rest.space, len(history), visible)
            )
            # A small space gives the same settings again, and so the same result.
            same = next((result for settings, result in done if settings == spec.settings), None)
            done.append((spec.settings, _repeated(same) if same else (yield from attempt(spec))))
            history.append(_as_history(spec, done[-1][1].outcome))
        report = replace(report, later=tuple(done[1:]))
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # Raises if the trial broke CUDA, and the worker is replaced.
    yield report


def _reason(error: BaseException) -> str:
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    file, line = last_users_line(error) or (Path(innermost.filename).name, innermost.lineno)
    message = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    return f"{type(error).__name__}: {message[:1000]} ({file}, line {line})"


def _repeated(report: Report) -> Report:
    return replace(report, outcome=replace(report.outcome, seconds=0.0), started=time.time())


def _as_history(spec: TrialSpec, outcome: Outcome) -> Trial:
    """As much of a trial's record as choosing the next one takes."""
    return Trial(
        key="",
        kind="search",
        status=outcome.status,
        method=spec.method.name,
        shots=spec.protocol.shots,
        seed=spec.seed,
        settings=spec.settings,
        curve=[Point(**asdict(point)) for point in outcome.curve],
        best=Point(**asdict(outcome.best)) if outcome.best else None,
    )


def _versions() -> tuple[tuple[str, str], ...]:
    return (
        ("fewshot-study", study.__version__),
        ("python", platform.python_version()),
        ("torch", str(torch.__version__)),
        ("numpy", np.__version__),
    )
