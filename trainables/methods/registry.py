"""Finding a method's class: a built-in one by name, or the user's own from its source."""

import functools
import importlib
import json
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType

from trainables.cache import digest
from trainables.errors import InputError
from trainables.methods import BUILT_IN
from trainables.methods.base import Method, Settings
from trainables.methods.local_modules import PACKAGE_PREFIX, PrivatePackage, find_modules

MODULES_FILE = "modules.json"


@dataclass(frozen=True)
class MethodSource:
    """All that any machine needs to get a method's class."""

    name: str
    code: str | None = None
    """The text of the user's file. It travels with the trial, so workers need no copy."""
    class_name: str = ""
    modules: tuple[tuple[str, str], ...] = ()
    """The relative path and the text of each module beside that file which it imports."""
    folder: str = field(default="", compare=False)

    @classmethod
    def from_file(cls, name: str, file: Path, class_name: str) -> "MethodSource":
        code = file.read_text(encoding="utf-8-sig")
        try:
            modules = find_modules(code, file.parent)
        except SyntaxError as error:  # Python's word for a file in an unknown encoding.
            raise ValueError(error) from None
        folder = str(file.parent.absolute())
        return cls(name, code, class_name, tuple(sorted(modules.items())), folder)

    def module_files(self) -> dict[str, bytes]:
        """What a trial folder keeps of `modules`."""
        content = json.dumps(dict(self.modules), indent=1).encode()
        return {MODULES_FILE: content} if self.modules else {}

    def with_stored_modules(self, trial_folder: Path) -> "MethodSource":
        file = trial_folder / MODULES_FILE
        try:
            modules = json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError as error:
            raise InputError(
                f"{file} is damaged ({error}). Delete {trial_folder} and run the study again."
            ) from None
        return replace(self, modules=tuple(modules.items()))

    def load(self) -> type[Method]:
        if self.code is None:
            module = importlib.import_module(f"trainables.methods.{self.name}")
            return getattr(module, BUILT_IN[self.name])
        found = getattr(_run_file(self), self.class_name, None)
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


def last_users_line(error: BaseException) -> tuple[str, int] | None:
    """The innermost file and line of a user's method that `error` came through."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(PACKAGE_PREFIX)
    ]
    return places[-1] if places else None


@functools.cache
def _run_file(source: MethodSource) -> ModuleType:
    assert source.code is not None
    name = PACKAGE_PREFIX + digest(source.name, source.code, source.modules)
    title = f"the source of {source.name}"
    try:
        return PrivatePackage(name, title, source.code, dict(source.modules), source.folder).run()
    except (Exception, SystemExit) as error:
        where = ""
        if place := last_users_line(error):
            where = f" at line {place[1]}" + ("" if place[0] == title else f" of {place[0]}")
        raise InputError(
            f"methods.{source.name}.source failed{where}: {type(error).__name__}: {error}"
        ) from error
