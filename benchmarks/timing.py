"""Timing rivals side by side, and the set-up that the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from trainables.methods.registry import MethodSource
from trainables.protocols.base import EpisodeSet, Protocol, SplitArrays
from trainables.training.spec import TrialSpec


def side_by_side(
    rivals: Mapping[str, Callable[[], object]], rounds: int, device: torch.device
) -> dict[str, float]:
    """Each one's median seconds. They take turns, so a busy moment slows them all alike.

    On a CPU these are the process's own seconds, which leave out any wait for a core.
    """
    clock = time.perf_counter if device.type == "cuda" else time.process_time
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, work in rivals.items():
            began = clock()
            work()
            if device.type == "cuda":
                torch.cuda.synchronize()
            times[name].append(clock() - began)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def paper_spec(name: str, protocol: Protocol, **fields: Any) -> TrialSpec:
    """A trial of a method of its paper's size."""
    method = MethodSource(name).load()
    # The papers' networks are the defaults on pixels, whatever the input.
    settings = vars(method.Settings()) | method.defaults(protocol.shots, protocol.binary, True)
    return TrialSpec(MethodSource(name), settings, protocol, **fields)


def first_test_episodes(split: SplitArrays, spec: TrialSpec, count: int) -> EpisodeSet:
    return replace(spec.protocol.episodes("test", {"test": split}, 0), count=count)
