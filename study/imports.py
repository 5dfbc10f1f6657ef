"""Importing large libraries into a process that belongs to the study."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """What is made here is never collected: looking through it is a quarter of torch's load."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
