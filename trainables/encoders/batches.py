"""Running a model so that a row depends on its own input alone, bit for bit.

Libraries choose their kernels, and so their order of summing, by a batch's shape and by the number
of threads. So a batch is always filled to one size, and has one thread; cores take a batch each.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

_T = TypeVar("_T")
_gpu = threading.Lock()


def filled(inputs: list[_T], size: int) -> list[_T]:
    return inputs + inputs[-1:] * (size - len(inputs))


def turn_on(device: str) -> contextlib.AbstractContextManager[Any]:
    """A GPU is handed one batch at a time, while the other threads decode theirs."""
    return contextlib.nullcontext() if device == "cpu" else _gpu


def on_every_core(
    encode: Callable[[_T], np.ndarray], batches: Iterable[_T]
) -> Iterator[np.ndarray]:
    """`map(encode, batches)`, on as many cores as torch would use."""
    cores = torch.get_num_threads()
    threads = cores + torch.cuda.is_available()  # One is always waiting for the GPU.
    pool = ThreadPoolExecutor(threads, initializer=_use_one_thread)
    running: deque[Future[np.ndarray]] = deque()
    with _full_float32():
        try:
            for batch in batches:
                running.append(pool.submit(encode, batch))
                if len(running) >= 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)


def _use_one_thread() -> None:
    torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
    torch.set_num_threads(1)


@contextlib.contextmanager
def _full_float32() -> Iterator[None]:
    """On recent GPUs, torch would run float32 convolutions in TF32."""
    backends: Any = torch.backends
    operations = [backends.cudnn.conv, backends.cuda.matmul]
    before = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "ieee"
    try:
        yield
    finally:
        for operation, precision in zip(operations, before, strict=True):
            operation.fp32_precision = precision
