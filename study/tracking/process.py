"""MLflow in a process of its own: it takes seconds to load, and would hold up the scheduling."""

from typing import Any

from study.child import Child
from study.imports import quick_imports
from study.tracking.experiment import Destination, empty_database
from study.tracking.location import database_file
from study.tracking.mlflow_copy import MlflowCopy

_connections: list[MlflowCopy] = []


class MlflowProcess:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._child: Child | None = None
        self._warming = self._closed = False

    def warm_up(self) -> None:
        """Where the store has yet to be made, make a start on it. Nothing is written there."""
        if (file := database_file(self.uri)) and not file.exists():
            self._child, self._warming = Child(), True
            self._child.send(_warm_up)

    def connect(self, destination: Destination) -> str:
        """Gives the experiment's id."""
        return self._call(_connect, destination)

    def do(self, method: str, *arguments: Any) -> None:
        """Call that method of the connection's `MlflowCopy`."""
        self._call(_do, method, arguments)

    def close(self) -> None:
        self._closed = True
        if self._child:
            self._child.close()

    def _call(self, *call: Any) -> Any:
        if self._closed:
            raise EOFError("the run has ended")
        if self._child is None or self._child.process.poll() is not None:
            self._child, self._warming = Child(), False
        if self._warming:
            self._warming = False
            list(self._child.answers())
        return self._child.call(*call)


def _warm_up() -> None:
    with quick_imports():
        empty_database()


def _connect(destination: Destination) -> str:
    with quick_imports():
        _connections[:] = [MlflowCopy(destination)]
    return _connections[0].experiment


def _do(method: str, arguments: tuple[Any, ...]) -> None:
    getattr(_connections[0], method)(*arguments)
