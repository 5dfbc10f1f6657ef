"""Ending a local Ray's processes when the command is killed outright.

Ray's agents would stay for a minute, trying to report the death to a server that died too. So a
small process notes which ones Ray starts, and ends them when its pipe from the command closes.
"""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

SECONDS_BETWEEN_LOOKS = 0.1


@contextlib.contextmanager
def reaper(temp: Path) -> Iterator[Callable[[], object]]:
    """It covers those that name `temp`, and start before what it yields is called."""
    command = [sys.executable, "-P", __file__, str(psutil.Process().pid), str(temp)]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        pipe = process.stdin
        assert pipe is not None
        yield lambda: pipe.write(b"\n")


def _watch(command: psutil.Process, temp: str) -> None:
    this, rays = psutil.Process(), set()
    starting = threading.Thread(target=sys.stdin.readline)
    starting.start()
    while starting.is_alive():
        starting.join(SECONDS_BETWEEN_LOOKS)
        with contextlib.suppress(psutil.Error):  # One has ended.
            for child in command.children():
                if child != this and temp in " ".join(child.cmdline()):
                    rays.update([child, *child.children(recursive=True)])  # These take new titles.
    sys.stdin.read()
    for process in rays:
        with contextlib.suppress(psutil.Error):  # It has ended. psutil never hits a reused id.
            process.kill()


if __name__ == "__main__":
    _watch(psutil.Process(int(sys.argv[1])), sys.argv[2])
