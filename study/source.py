"""A study file as plain values: YAML, `extends`, relative paths and `--set`."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError
from ruamel.yaml.error import MarkedYAMLError

import search_spaces
from trainables.errors import InputError
from trainables.methods.registry import BUILT_IN

SHIPPED = Path(search_spaces.__file__).parent
MAX_BYTES = 1_000_000
MAX_EXTENDS = 10
MAX_VALUES = 500_000

Values = dict[str, Any]


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"{what} {str(name)[:80]!r}.{hint} The choices are: {', '.join(known)}.")


def find_study_file(space: str, folder: Path = Path()) -> Path:
    """A file, or else a shipped one by name."""
    path = folder / Path(space).expanduser()
    if path.is_file():
        return path
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.yaml"))}
    name = space.removeprefix("search_spaces/").removesuffix(".yaml")
    if name not in shipped:
        raise unknown("There is no study file, and no shipped study, called", space, shipped)
    return shipped[name]


def read_values(path: Path, assignments: Sequence[str] = (), data: Path | None = None) -> Values:
    values = _extended(path, ())
    for assignment in assignments:
        _assign(values, assignment)
    if data is not None and isinstance(values.setdefault("data", {}), dict):
        values["data"]["path"] = str(data)
    return _tidy(values, Path.cwd())


def _extended(path: Path, children: tuple[Path, ...]) -> Values:
    if path.resolve() in children:
        raise InputError(f"`extends` goes round in a circle at {path}. Remove one link.")
    if len(children) > MAX_EXTENDS:
        raise InputError(f"`extends` is more than {MAX_EXTENDS} files deep, the limit, at {path}.")
    where = f"{path}: " if children else ""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{where}The file is over 1 MB, the limit for a study file.")
    values = _parse(content, where)
    if not isinstance(values, dict):
        raise InputError(f"{where}A study file is a mapping with `name`, `data` and `methods`.")
    values = _tidy(values, path.absolute().parent)
    parent = values.pop("extends", None)
    if parent is None:
        return values
    if not isinstance(parent, str):
        raise InputError(f"{where}`extends` takes the name of one file.")
    inherited = _extended(find_study_file(parent, path.parent), (*children, path.resolve()))
    return _merge(inherited, values)


def _parse(content: bytes | str, where: str) -> Any:
    try:
        node = YAML(typ="safe", pure=True).compose(content)
        if node is None:
            return None
        if _expanded_size(node, {}) > MAX_VALUES:
            raise InputError(f"{where}Its aliases expand past the limit of {MAX_VALUES:,} values.")
        return _unshared(YAML(typ="safe", pure=True).load(content))
    except RecursionError:
        raise InputError(f"{where}It nests too deeply, or an alias contains itself.") from None
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem).replace("character '\\t'", "a tab (indent with spaces)")
        raise InputError(f"{where}Not valid YAML{line}: {problem[:200]}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"{where}Not valid YAML ({problem}). Save it as UTF-8 text.") from None


def _expanded_size(node: Node, sizes: dict[int, int]) -> int:
    if id(node) not in sizes:
        children = node.value if isinstance(node, SequenceNode) else []
        if isinstance(node, MappingNode):
            children = [child for pair in node.value for child in pair]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


def _unshared(value: Any) -> Any:
    """A copy in which aliases are separate, so that `--set` changes only the one it names."""
    if isinstance(value, dict):
        return {key: _unshared(own) for key, own in value.items()}
    return [_unshared(own) for own in value] if isinstance(value, list) else value


def method_name(name: object) -> str:
    """Built-in methods answer to any letter case, as the papers spell them."""
    return str(name).lower() if str(name).lower() in BUILT_IN else str(name)


def _tidy(values: Values, folder: Path) -> Values:
    """`methods` in its one form, and paths made absolute from `folder`."""

    def absolute(path: str) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    methods = values.get("methods")
    if isinstance(methods, list) and all(isinstance(name, str) for name in methods):
        methods = dict.fromkeys(methods)
    if isinstance(methods, dict):
        values["methods"] = {
            method_name(n): {} if own is None else own for n, own in methods.items()
        }
        if len(values["methods"]) < len(methods):
            raise InputError("`methods` names one method twice, in different letter case.")
        for own in values["methods"].values():
            if isinstance(own, dict) and isinstance(own.get("source"), str):
                file, _, name = own["source"].rpartition(":")
                own["source"] = f"{absolute(file)}:{name}" if file else name
    data = values.get("data")
    for key, value in data.items() if isinstance(data, dict) else ():
        if isinstance(value, str) and (
            key in ("path", "descriptions", "word_vectors")
            or (key in ("image_encoder", "text_encoder") and Path(absolute(value)).is_dir())
        ):
            data[key] = absolute(value)  # type: ignore[index]
    return values


def _merge(base: Values, over: Values, depth: int = 0) -> Values:
    """Mappings join key by key, down to a method's settings, each of which is replaced whole."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value, depth + 1) if both and depth < 2 else value
    return merged


def _assign(values: Values, assignment: str) -> None:
    dotted, equals, text = assignment.partition("=")
    keys = dotted.strip().split(".")
    if not equals or not all(keys):
        raise InputError(f"--set {assignment}: write KEY=VALUE, as in --set train.steps=200.")
    if keys[0] == "methods" and len(keys) > 1:
        keys[1] = method_name(keys[1])
    value = text if keys == ["name"] else _parse(text, f"--set {dotted}: ")
    target: Any = values
    for depth, name in enumerate(keys):
        key: str | int = int(name) if name.isdecimal() else name
        if isinstance(target, list) and key not in range(len(target)):
            parent = ".".join(keys[:depth])
            raise InputError(
                f"--set {dotted}: `{parent}` is a list of {len(target)}. "
                f"Name an item, as in {parent}.0, or set `{parent}` whole."
            )
        if depth == len(keys) - 1:
            target[key] = value
        else:
            own = target[key] if isinstance(target, list) else target.get(key)
            target[key] = own if isinstance(own, dict | list) else {}
            target = target[key]
