"""The modules beside a user's method that it imports: finding them, and running them from text."""

import ast
import builtins
import importlib
import importlib.abc
import linecache
import sys
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from trainables.methods.user_code import OUR_PACKAGES, ROOT


def find_modules(code: str, folder: Path) -> dict[str, str]:
    """By path within `folder`, the text of what `code` imports from there, directly or not."""
    beside_us = folder.resolve() == ROOT
    foreign = sys.stdlib_module_names | set(OUR_PACKAGES if beside_us else ())
    found: dict[str, str] = {}
    unread: list[tuple[str, tuple[str, ...]]] = [(code, ())]
    while unread:
        for parts in _imports(*unread.pop(), foreign):
            stem = "/".join(parts)
            path = next((p for p in _candidates(stem) if (folder / p).is_file()), None)
            if path and path not in found:
                with tokenize.open(folder / path) as file:
                    found[path] = file.read()
                unread.append((found[path], PurePosixPath(path).parent.parts))
    return found


def _candidates(stem: str) -> tuple[str, str]:
    return f"{stem}/__init__.py", f"{stem}.py"


def _imports(
    code: str, package: tuple[str, ...], foreign: frozenset[str]
) -> Iterator[tuple[str, ...]]:
    """Each dotted name that may be a module, and its parents."""
    try:
        tree = ast.parse(code)
    except SyntaxError:  # Running it gives the message.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, relative = [tuple(alias.name.split(".")) for alias in node.names], False
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package) + 1:
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            names, relative = [(*base, alias.name) for alias in node.names], bool(node.level)
        else:
            continue
        for name in names:
            if relative or name[0] not in foreign:
                yield from (name[: length + 1] for length in range(len(name)))


class PrivatePackage(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A method's file as a package, with its modules inside it.

    So two methods, or two versions of one, can each have their own `layers.py` in one process.
    """

    def __init__(self, name: str, file: Path, code: str, modules: Mapping[str, str]) -> None:
        self._name, self._folder = name, file.parent
        self._sources = {name: (str(file), code)}
        """By module: its file, which this machine may lack, and the text."""
        self._packages = {name}
        for path, text in modules.items():
            parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
            self._sources[".".join([name, *parts])] = str(self._folder / path), text
            parents = PurePosixPath(path).parents
            self._packages.update(".".join([name, *parent.parts]) for parent in parents)

    def run(self) -> ModuleType:
        sys.meta_path.insert(0, self)  # It stays, for imports inside functions.
        return importlib.import_module(self._name)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._holds(fullname):
            return None
        spec = ModuleSpec(fullname, self, is_package=fullname in self._packages)
        if fullname in self._packages and fullname != self._name:
            # For what no import statement names, on a machine that has the folder.
            spec.submodule_search_locations = [str(Path(self._folder, *fullname.split(".")[1:]))]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        file, code = self._sources.get(module.__name__, ("", ""))
        if len(self._sources) > 1:
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        module.__file__ = file
        linecache.cache.pop(file, None)
        if linecache.getlines(file) != (lines := code.splitlines(keepends=True)):
            linecache.cache[file] = (len(code), None, lines, file)
        exec(compile(code, file, "exec"), vars(module))

    def _holds(self, name: str) -> bool:
        return name in self._sources or name in self._packages

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> ModuleType:
        top = f"{self._name}.{name.partition('.')[0]}"
        if level or not self._holds(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]
