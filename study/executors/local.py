"""Running a driver's trials one by one in this process, where a debugger can reach them."""

import bdb
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch

from study.command import MethodCrash
from study.driver import Driver
from study.executors.placement import Placement
from study.executors.worker import execute


def run_locally(driver: Driver, placement: Placement) -> None:
    """The first error ends it, once that trial is stored."""
    errors: list[BaseException] = []
    while not errors and (taken := driver.next_batch(idle=sys.maxsize)):
        batch, requests = taken
        gpus = [0] if placement.share(batch.jobs[0].cell) else []
        with torch_as_it_was(bool(gpus)):
            for event in execute(requests, gpus, errors.append):
                if errors and isinstance(errors[0], bdb.BdbQuit):
                    raise KeyboardInterrupt
                driver.receive(batch, event)
        driver.tick()
    if errors:
        raise MethodCrash(errors[0])


@contextlib.contextmanager
def torch_as_it_was(gpu: bool) -> Iterator[None]:
    """Undoes what `set_up_device` and a trial's seed do to the process."""
    threads = torch.get_num_threads()
    backends: list[Any] = [torch.backends.cudnn, torch.backends.cuda.matmul]
    tf32 = [backend.allow_tf32 for backend in backends] if gpu else []
    strict = torch.are_deterministic_algorithms_enabled()
    try:
        with torch.random.fork_rng([0] if gpu else []), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
        if gpu:
            torch.use_deterministic_algorithms(strict)
            backends[0].allow_tf32, backends[1].allow_tf32 = tf32
