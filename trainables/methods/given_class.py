"""A method given as a class, as from a notebook: what decides its results, and how it travels."""

import functools
import hashlib
import inspect
import io
import marshal
import pickle
import secrets
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from trainables.errors import InputError
from trainables.methods.user_code import is_users_file

_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__slotnames__", "_abc_impl"}
_OF_DATACLASSES = {"__dataclass_fields__", "__dataclass_params__"}
"""A field's default is an attribute too."""


class GivenClass:
    def __init__(self, method: type) -> None:
        self.method, self.fingerprint = method, secrets.token_hex()
        """Random unless all the user's code behind it can be read, so no result is ever stale."""
        walk = _Walk(content := io.BytesIO())
        try:
            walk.dump(method)
            if all(map(_has_source, walk.functions)):
                self.fingerprint = hashlib.sha256(content.getvalue()).hexdigest()
        except Exception:  # Anything may be among a function's globals.
            pass
        self._modules = walk.modules

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._pickled, self.fingerprint)

    @functools.cached_property
    def _pickled(self) -> bytes:
        """With the user's modules by value, since a worker may be unable to import them."""
        import cloudpickle

        class KeepingFileNames(cloudpickle.Pickler):  # For tracebacks.
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, CodeType):
                    return marshal.loads, (marshal.dumps(value),)
                return super().reducer_override(value)

        modules = {sys.modules[name] for name in self._modules}
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            KeepingFileNames(content := io.BytesIO()).dump(self.method)
            return content.getvalue()
        except Exception as error:
            raise InputError(
                f"{self.method.__name__} cannot be sent to a worker ({error}). Use local=True."
            ) from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


@functools.cache
def _arrived(pickled: bytes, fingerprint: str) -> GivenClass:
    given = object.__new__(GivenClass)
    vars(given).update(method=pickle.loads(pickled), fingerprint=fingerprint, _pickled=pickled)
    return given


class _Walk(pickle.Pickler):
    """Writes out the user's code and values that a class can reach, and libraries by name."""

    def __init__(self, content: io.BytesIO) -> None:
        super().__init__(content)
        self.fast = True  # Otherwise equal values differ by whether they are one object.
        self.functions: list[FunctionType] = []
        self.modules: set[str] = set()
        self._seen: dict[int, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.detach().cpu().tolist()
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, classmethod | staticmethod | property):
            return [type(value).__name__, getattr(value, "fget", None) or value.__func__]  # type: ignore[union-attr]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if not isinstance(value, type | FunctionType | ModuleType):
            # A wrapper, as from `functools.cache`, would be pickled by its name alone.
            wrapped = inspect.getattr_static(value, "__wrapped__", None)
            return None if wrapped is None else [type(value).__name__, wrapped]
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        # What `exec` defines with no module of its own claims to be built in.
        if not (_is_users(home) or (home == "builtins" and _is_python(value))):
            return [home, getattr(value, "__qualname__", "")]
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        self.modules |= {home} & sys.modules.keys() - {"__main__", "builtins"}
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            skipped = _BOOKKEEPING | _OF_DATACLASSES
            members = {name: at for name, at in vars(value).items() if name not in skipped}
            annotations = repr(members.pop("__annotations__", None))
            return [value.__name__, value.__bases__, annotations, members]
        return {name: at for name, at in vars(value).items() if not name.startswith("__")}

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        if "__create_fn__" in inspect.unwrap(function).__code__.co_qualname:  # A dataclass's.
            return [code, function.__defaults__]
        self.functions.append(function)
        names = sorted(set(_names(code)))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        imported = [sys.modules[name] for name in names if name in sys.modules.keys() - used.keys()]
        closed = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return [code, defaults, vars(function), closed, used, imported]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()


def _is_users(module: str | None) -> bool:
    if module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return isinstance(file, str) and is_users_file(file)


def _is_python(value: object) -> bool:
    members = vars(value).values() if isinstance(value, type) else [value]
    return any(isinstance(member, FunctionType) for member in members)


def _has_source(function: FunctionType) -> bool:
    try:
        return bool(inspect.getsource(function.__code__))
    except OSError:
        return False
