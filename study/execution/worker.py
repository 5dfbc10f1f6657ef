"""Carrying out one trial on whichever machine was given it."""

import functools
import gc
import platform
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import study
from trainables.training.device import device_name, set_up_device
from trainables.training.spec import Outcome, Progress, SplitArrays, TrialSpec
from trainables.training.trial import run_trial


@dataclass(frozen=True)
class Order:
    spec: TrialSpec
    arrays: dict[str, dict[str, Any]]
    """By split and field: a path in the cache, or on a cluster a reference to a shared array."""
    checkpoint: bytes | None
    threads: int
    release: str = study.__version__


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    device: str = ""
    host: str = ""
    versions: tuple[tuple[str, str], ...] = ()
    started: float = 0.0


def map_file(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


def carry_out(
    order: Order, gpus: list[Any], fetch: Callable[[Any], np.ndarray] = map_file
) -> Iterator[Progress | Report]:
    """Whatever the trial raises becomes its outcome, so that the study goes on."""
    device = set_up_device(order.threads, gpu=bool(gpus) and torch.cuda.is_available())
    name = device_name(device) + (f", given GPU {','.join(map(str, gpus))}" if gpus else "")
    report = functools.partial(
        Report, device=name, host=platform.node(), versions=_versions(), started=time.time()
    )
    splits = {
        split: SplitArrays(**{field: fetch(handle) for field, handle in own.items()})
        for split, own in order.arrays.items()
    }
    try:
        if order.release != study.__version__:
            raise RuntimeError(f"this node has release {study.__version__}, not {order.release}")
        for event in run_trial(order.spec, splits, device, order.checkpoint):
            if isinstance(event, Outcome):
                outcome = event
            else:
                yield event
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        outcome = Outcome("crashed", f"{type(error).__name__}: {str(error)[:1000]} ({where})")
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # Raises if the trial broke CUDA, and the worker is replaced.
    yield report(outcome)


def _versions() -> tuple[tuple[str, str], ...]:
    return (
        ("fewshot-study", study.__version__),
        ("python", platform.python_version()),
        ("torch", str(torch.__version__)),
        ("numpy", np.__version__),
    )
