"""The Ray actor that carries out trials, one after another."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune

from study.executors.tune.isolation import execute_in_child
from study.executors.worker import execute, map_file
from study.scheduling.messages import Report, TrialRequest
from trainables.training.spec import Interim


class Payload:
    """Bulky content in a Tune config or result. Tune keeps those for good, so it can be emptied."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __deepcopy__(self, memo: object) -> "Payload":
        return self

    def take(self) -> Any:
        content, self._content = self._content, None
        return content


class TrialActor(tune.Trainable):
    _events: Iterator[Interim | list[Report]]

    def setup(self, config: dict[str, Any]) -> None:
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._events = _events(new_config["requests"].take())
        return True

    def step(self) -> dict[str, Any]:
        event = next(self._events)
        return {"event": Payload(event), "done": not isinstance(event, Interim)}


def _events(requests: list[TrialRequest]) -> Iterator[Interim | list[Report]]:
    if requests[0].isolated:
        request = requests[0].with_arrays(lambda at: at if isinstance(at, Path) else ray.get(at))
        yield from execute_in_child(request, ray.get_gpu_ids())
    else:
        yield from execute(requests, ray.get_gpu_ids(), _fetch)


def _fetch(handle: Any) -> np.ndarray:
    return map_file(handle) if isinstance(handle, Path) else ray.get(handle)
