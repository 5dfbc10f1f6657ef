"""Keeping the end of what a trial prints, while it still goes where it would."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, TextIO

MOST_CHARACTERS = 20_000


class Output:
    text = ""

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        out: Any = _Tee(sys.stdout, self)
        errors: Any = _Tee(sys.stderr, self)
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
            yield


class _Tee:
    def __init__(self, stream: TextIO, output: Output) -> None:
        self._stream, self._output = stream, output

    def write(self, text: str) -> int:
        storable = text.encode(errors="backslashreplace").decode()
        self._output.text = (self._output.text + storable)[-MOST_CHARACTERS:]
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
