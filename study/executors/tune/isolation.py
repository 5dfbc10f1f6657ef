"""Running a trial in a child process, to learn what kills it. Ray tells only that a worker died."""

import faulthandler
import multiprocessing
import os
import re
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from study.executors.worker import execute, map_file
from study.scheduling.messages import Report, TrialRequest, crash_report
from trainables.training.spec import Interim


def execute_in_child(request: TrialRequest, gpus: list[Any]) -> Iterator[Interim | list[Report]]:
    """As `execute`, for a request whose arrays are paths or the arrays themselves."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory() as folder, ours:
        stack = Path(folder, "stack")
        child = context.Process(target=_serve, args=(theirs, stack))
        child.start()
        theirs.close()
        event = None
        try:
            with suppress(EOFError, ConnectionError):
                ours.send((request, gpus))
                while isinstance(event := ours.recv(), Interim):
                    yield event
            if isinstance(event, str):
                raise RuntimeError(event)
            if not isinstance(event, list):
                child.join()
                event = [crash_report(_cause(child.exitcode or 0, stack))]
        finally:
            child.kill()
            child.join()
    yield event


def _cause(exit_code: int, stack: Path) -> str:
    if exit_code >= 0:
        return f"its process ended itself with exit code {exit_code}, as os._exit does"
    name = signal.Signals(-exit_code).name
    if name in ("SIGKILL", "SIGTERM"):  # From outside, so it may not happen again.
        raise RuntimeError(f"its process was killed by {name}")
    thread = stack.read_text(errors="replace").rpartition("Current thread")[2].partition("\n\n")[0]
    frames = re.findall(r'File "(.+)", line (\d+)', thread)
    # A user's method runs from text, so its files alone have no absolute path.
    users = [frame for frame in frames if not (Path(frame[0]).is_absolute() or "<" in frame[0])]
    where = "".join(f" ({Path(file).name}, line {line})" for file, line in (users or frames)[:1])
    return f"its process crashed with {name}: {signal.strsignal(-exit_code)}{where}"


def _serve(parent: Connection, stack: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with stack.open("w") as file:
        faulthandler.enable(file)
        try:
            request, gpus = parent.recv()
            for event in execute([request], gpus, _array):
                parent.send(event)
        except Exception as error:
            parent.send(f"{type(error).__name__}: {error}")


def _array(handle: Path | np.ndarray) -> np.ndarray:
    return map_file(handle) if isinstance(handle, Path) else handle


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
