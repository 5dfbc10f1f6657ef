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


@dataclass(frozen=True)
class TrialRequest:
    spec: TrialSpec
    arrays: dict[str, dict[str, Any]]
    """By split and field: a path in the cache, or on a cluster a reference to a shared array."""
    checkpoint: bytes | None
    threads: int
    trained: Trained | None = None
    rest: RestOfSearch | None = None
    release: str = study.__version__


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


def execute(
    request: TrialRequest, gpus: list[Any], fetch: Callable[[Any], np.ndarray] = map_file
) -> Iterator[Interim | Report]:
    """Whatever the trial raises becomes its outcome, so that the study goes on."""
    device = set_up_device(request.threads, gpu=bool(gpus) and torch.cuda.is_available())
    name = device_name(device) + (f", given GPU {','.join(map(str, gpus))}" if gpus else "")
    splits = {
        split: SplitArrays(**{field: fetch(handle) for field, handle in handles.items()})
        for split, handles in request.arrays.items()
    }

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
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            outcome = Outcome("crashed", f"{type(error).__name__}: {str(error)[:1000]} ({where})")
        return Report(outcome, name, platform.node(), _versions(), started)

    report = yield from attempt(request.spec)
    if rest := request.rest:
        done = [(request.spec.settings, report)]
        history = [*rest.finished, _as_history(request.spec, report.outcome)]
        while len(history) < rest.budget:
            seen = history[: sampling.visible(len(history), rest.lag)]
            spec = replace(request.spec, settings=sampling.suggest(rest.space, len(history), seen))
            # A small space gives the same settings again, and so the same result.
            same = next((result for settings, result in done if settings == spec.settings), None)
            done.append((spec.settings, same or (yield from attempt(spec))))
            history.append(_as_history(spec, done[-1][1].outcome))
        report = replace(report, later=tuple(done[1:]))
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # Raises if the trial broke CUDA, and the worker is replaced.
    yield report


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
