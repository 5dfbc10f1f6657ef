"""Finding a method's class: a built-in one by name, or the user's own."""

import functools
import importlib
import json
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from trainables.cache import digest
from trainables.errors import InputError
from trainables.methods import BUILT_IN
from trainables.methods.base import Method, Settings
from trainables.methods.given_class import GivenClass
from trainables.methods.local_modules import PrivatePackage, find_modules
from trainables.methods.user_code import innermost_line

METHOD_FILE, MODULES_FILE = "method.py", "modules.json"
GIVEN_IN_PYTHON = "<Python>"
"""What a stored study file has for the file of a method that was given as a class."""


@dataclass(frozen=True)
class MethodSource:
    """All that any machine needs to get a method's class."""

    name: str
    code: str | None = None
    """The text of the user's file. It travels with the trial, so workers need no copy."""
    class_name: str = ""
    """In that file. With no file, the built-in method that runs under `name`, if not `name`."""
    modules: tuple[tuple[str, str], ...] = ()
    """The relative path and the text of each module beside that file which it imports."""
    file: Path = field(default=Path(METHOD_FILE), compare=False)
    given: GivenClass | None = None

    @classmethod
    def from_file(cls, name: str, file: Path, class_name: str) -> "MethodSource":
        code = file.read_text(encoding="utf-8-sig")
        try:
            modules = find_modules(code, file.parent)
        except SyntaxError as error:  # Python's word for a file in an unknown encoding.
            raise ValueError(error) from None
        return cls(name, code, class_name, tuple(sorted(modules.items())), file.absolute())

    @classmethod
    def from_class(cls, name: str, method: type) -> "MethodSource":
        return cls(name, class_name=method.__name__, given=GivenClass(method))

    @classmethod
    def stored(cls, name: str, written: str | None, trial_folder: Path) -> "MethodSource":
        """That of a stored seed, whose study file has `written` as its `source`."""
        file, _, class_name = (written or name).rpartition(":")
        if file == GIVEN_IN_PYTHON:
            raise InputError(
                f"{name} was given as a class, so the study has no copy of its code. Put it in a "
                "file and run the study with that, or give the class to FewShotClassifier."
            )
        if not file and class_name.lower() not in BUILT_IN:
            raise InputError(f"This release has no method {class_name!r}. Upgrade fewshot-study.")
        if not file:
            return cls(name, class_name=class_name.lower())
        path, beside = trial_folder / METHOD_FILE, trial_folder / MODULES_FILE
        try:
            modules = json.loads(beside.read_bytes()) if beside.exists() else {}
            return cls(name, path.read_text("utf-8"), class_name, tuple(modules.items()), path)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The method in {trial_folder} is damaged ({error}). Run the study again."
            ) from None

    @property
    def own(self) -> bool:
        return self.code is not None or self.given is not None

    @property
    def fingerprint(self) -> str:
        """Of an own method's code, or else the built-in method's name."""
        if not self.own:
            return self.class_name or self.name
        return digest(
            self.code, self.class_name, self.modules, self.given and self.given.fingerprint
        )

    def files(self) -> dict[str, bytes]:
        """What a seed's folder keeps of it."""
        found = {} if self.code is None else {METHOD_FILE: self.code.encode()}
        content = json.dumps(dict(self.modules), indent=1).encode()
        return found | ({MODULES_FILE: content} if self.modules else {})

    def load(self) -> type[Method]:
        if not self.own:
            module = importlib.import_module(f"trainables.methods.{self.fingerprint}")
            return getattr(module, BUILT_IN[self.fingerprint])
        found = (
            self.given.method
            if self.given
            else getattr(_run_file(self, self.file), self.class_name, None)
        )
        if not (isinstance(found, type) and issubclass(found, Method)):
            raise InputError(
                f"methods.{self.name}.source: there is no subclass of trainables.api.Method "
                f"named {self.class_name!r}."
            )
        if found.scores is Method.scores and found.adapt is Method.adapt:
            raise InputError(
                f"methods.{self.name}: {self.class_name} must define scores() or adapt()."
            )
        settings = found.Settings
        if not (issubclass(settings, Settings) and "__dataclass_fields__" in vars(settings)):
            raise InputError(
                f"methods.{self.name}: {self.class_name}.Settings must be a "
                "@dataclass(frozen=True) that derives from Settings or TrainedSettings."
            )
        return found


@functools.cache
def _run_file(source: MethodSource, file: Path) -> ModuleType:
    assert source.code is not None
    name = f"fewshot_method_{digest(source.name, source.fingerprint, str(file))}"
    try:
        return PrivatePackage(name, file, source.code, dict(source.modules)).run()
    except (Exception, SystemExit) as error:
        where = "" if isinstance(error, SyntaxError) else innermost_line(traceback.format_exc())
        raise InputError(
            f"methods.{source.name}.source failed: {type(error).__name__}: {error}{where}"
        ) from error
