"""Ending a local Ray's processes when the command is killed outright.

Ray's agents would stay for a minute, trying to report the death to a server that died too. So a
small process notes which ones Ray starts, and ends them when its pipe from the command closes.
"""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator

import psutil

SECONDS_BETWEEN_LOOKS = 0.05


@contextlib.contextmanager
def reaper() -> Iterator[Callable[[], object]]:
    """It covers the processes started between entering and the call of what it yields."""
    command = [sys.executable, "-P", __file__, str(psutil.Process().pid)]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        pipe = process.stdin
        assert pipe is not None
        yield lambda: pipe.write(b"\n")


def _watch(command: psutil.Process) -> None:
    this, descendants = psutil.Process(), set()
    starting = threading.Thread(target=sys.stdin.readline)
    starting.start()
    with contextlib.suppress(psutil.NoSuchProcess):
        while starting.is_alive():
            starting.join(SECONDS_BETWEEN_LOOKS)
            descendants.update(command.children(recursive=True))
    sys.stdin.read()
    for process in descendants - {this}:
        with contextlib.suppress(psutil.Error):  # It has ended. psutil never hits a reused id.
            if process.create_time() >= this.create_time():
                process.kill()


if __name__ == "__main__":
    _watch(psutil.Process(int(sys.argv[1])))
