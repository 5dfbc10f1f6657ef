"""How the commands end: an exit code and one message, never a traceback for bad input."""

import errno
import signal
import sys
from collections.abc import Callable

from analysis.store import StoreError
from trainables.errors import InputError

COMPLETE, INCOMPLETE, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


class MethodCrash(Exception):
    """Carries the error of a method that ran in this process past the handlers of bad input."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def exit_code(body: Callable[[], int], on_interrupt: str = "Stopped.") -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return body()
    except KeyboardInterrupt:
        code, message = INTERRUPTED, on_interrupt
    except (InputError, StoreError) as error:
        code, message = BAD_INPUT, f"Error: {error}"
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        code, message = BAD_INPUT, f"Error: {error.strerror or error}{where}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            code = INCOMPLETE
            message = (
                f"Error: the disk is full{where}. Every finished trial is safe. "
                "Free some space and run the same command again."
            )
    print(message, file=sys.stderr)
    return code


def _interrupt(*signalled: object) -> None:
    # A second signal must not cut short the clean-up that the first began.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
