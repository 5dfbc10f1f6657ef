"""Running one trial on whichever machine was given it."""

import gc
import platform
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import study
from study.scheduling.messages import Report, TrialRequest
from trainables.methods.registry import last_users_line
from trainables.protocols.base import SplitArrays
from trainables.training.device import device_name, set_up_device
from trainables.training.spec import Interim, Outcome
from trainables.training.trial import run_trial


def map_file(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


def execute(
    requests: Sequence[TrialRequest], gpus: list[Any], fetch: Callable[[Any], np.ndarray] = map_file
) -> Iterator[Interim | list[Report]]:
    """A batch's events, and last its reports."""
    device = set_up_device(requests[0].threads, gpu=bool(gpus) and torch.cuda.is_available())
    name = device_name(device) + (f", given GPU {','.join(map(str, gpus))}" if gpus else "")
    reports = []
    for request in requests:
        started = time.time()
        outcome = yield from _attempt(request.with_arrays(fetch), device)
        reports.append(Report(outcome, name, platform.node(), _libraries(), started))
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # Raises if the trial broke CUDA, and the worker is replaced.
    yield reports


def _attempt(request: TrialRequest, device: torch.device) -> Generator[Interim, None, Outcome]:
    """Whatever the trial raises becomes its outcome, so that the study goes on."""
    began = time.monotonic()
    splits = {split: SplitArrays(**fields) for split, fields in request.arrays.items()}
    try:
        if request.release != study.__version__:
            raise RuntimeError(f"this node has release {study.__version__}, not {request.release}")
        for event in run_trial(request.spec, splits, device, request.checkpoint, request.trained):
            if isinstance(event, Interim):
                yield event
    except (Exception, SystemExit) as error:
        if hasattr(error, "ray_terminate_msg"):  # Ray is ending this worker.
            raise
        return Outcome("crashed", _reason(error), seconds=time.monotonic() - began)
    assert isinstance(event, Outcome)
    return event


def _reason(error: BaseException) -> str:
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    file, line = last_users_line(error) or (Path(innermost.filename).name, innermost.lineno)
    message = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    return f"{type(error).__name__}: {message[:1000]} ({file}, line {line})"


def _libraries() -> tuple[tuple[str, str], ...]:
    return (
        ("fewshot-study", study.__version__),
        ("python", platform.python_version()),
        ("torch", str(torch.__version__)),
        ("numpy", np.__version__),
    )
