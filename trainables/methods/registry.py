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
from trainables.methods.base import Method, Settings

BUILT_IN = {
    "protonet": "ProtoNet",
    "maml": "MAML",
    "am3": "AM3",
    "fumi": "FuMI",
    "meta": "Meta",
    "l3": "L3",
    "lsl": "LSL",
    "simpleshot": "SimpleShot",
    "logistic": "Logistic",
    "ridge": "Ridge",
    "anil": "ANIL",
    "zero_shot": "ZeroShot",
    "cross_modal": "CrossModal",
    "text_prior": "TextPrior",
}
"""Each method's module in this package, and its class there."""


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

    def version(self) -> str:
        """Changes whenever the method's results may."""
        if self.code is None:
            return str(self.load().version)
        inherited = [vars(base).get("version") for base in self.load().__mro__]
        return digest(self.code, self.class_name, [v for v in inherited if v is not None])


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
