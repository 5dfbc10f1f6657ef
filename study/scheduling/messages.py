"""What goes to a worker, and what comes back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import study
from trainables.training.spec import Outcome, Trained, TrialSpec


@dataclass(frozen=True)
class TrialRequest:
    spec: TrialSpec
    arrays: dict[str, dict[str, Any]]
    """By split and field: a path in the cache, or on a cluster a reference to a shared array."""
    checkpoint: bytes | None
    threads: int
    trained: Trained | None = None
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
    libraries: tuple[tuple[str, str], ...] = ()
    """Each with its version."""
    started: float = 0.0


def crash_report(reason: str) -> Report:
    return Report(Outcome("crashed", reason), started=time.time())
