"""Finding a method's class: a built-in one by name, or the user's own from its source."""

import functools
import importlib
import linecache
import sys
import traceback
from dataclasses import dataclass
from types import ModuleType

from trainables.cache import digest
from trainables.errors import InputError
from trainables.methods import BUILT_IN
from trainables.methods.base import Method, Settings


@dataclass(frozen=True)
class MethodSource:
    """All that any machine needs to get a method's class."""

    name: str
    code: str | None = None
    """The text of the user's file. It travels with the trial, so workers need no copy."""
    class_name: str = ""

    def load(self) -> type[Method]:
        if self.code is None:
            module = importlib.import_module(f"trainables.methods.{self.name}")
            return getattr(module, BUILT_IN[self.name])
        found = getattr(_run_file(self.name, self.code), self.class_name, None)
        if not (isinstance(found, type) and issubclass(found, Method)):
            raise InputError(
                f"methods.{self.name}.source: the file has no subclass of trainables.api.Method "
                f"named {self.class_name!r}."
            )
        if found.scores is Method.scores:
            raise InputError(f"methods.{self.name}: {self.class_name} must define scores().")
        settings = found.Settings
        if not (issubclass(settings, Settings) and "__dataclass_fields__" in vars(settings)):
            raise InputError(
                f"methods.{self.name}: {self.class_name}.Settings must be a "
                "@dataclass(frozen=True) that derives from Settings or TrainedSettings."
            )
        return found


@functools.cache
def _run_file(name: str, code: str) -> ModuleType:
    module = ModuleType(f"fewshot_method_{digest(code)}")
    file = f"the source of {name}"
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(code, file, "exec"), vars(module))
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"methods.{name}.source failed{where}: {type(error).__name__}: {error}"
        ) from error
    return module
