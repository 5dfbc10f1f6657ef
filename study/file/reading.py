"""A study file as plain values: YAML, `extends`, relative paths and `--set`."""

import difflib
import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

import search_spaces
from trainables.errors import InputError
from trainables.methods import BUILT_IN

SHIPPED = Path(search_spaces.__file__).parent
MAX_BYTES = 1_000_000
MAX_EXTENDS = 10
MAX_EXPANDED = 2_000_000
"""Values and their characters once aliases are written out. No plain file of 1 MB reaches it."""
MAX_DIGITS = 20

_TAG = "tag:yaml.org,2002:"
_PLAIN = {_TAG + kind for kind in ("map", "seq", "merge", "str", "int", "float", "bool", "null")}
_TEXT_KEYS = ("name", "label", "path", "word_vectors")
"""Under these, `007` and `1.10` are text."""

_PATH_KEYS = ("path", "descriptions", "word_vectors", "labels", "names")
_ENCODER_KEYS = ("image_encoder", "text_encoder")

Values = dict[str, Any]


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name)[:80].lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"{what} {str(name)[:80]!r}.{hint} The choices are: {', '.join(known)}.")


def find_study_file(space: str, folder: Path = Path()) -> Path:
    """A file, or else a shipped one by name."""
    path = folder / os.path.expanduser(space)  # noqa: PTH111  Path's raises on ~nobody.
    if os.path.isfile(path):  # noqa: PTH113  Path's raises on a name that is too long.
        return path
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.yaml"))}
    name = space.removeprefix("search_spaces/").removesuffix(".yaml")
    if name not in shipped:
        raise unknown("There is no study file, and no shipped study, called", space, shipped)
    return shipped[name]


def read_values(path: Path, assignments: Sequence[str] = (), data: Sequence[str] = ()) -> Values:
    """`assignments` are the command's `--set`, and `data` its `--data`."""
    values = assigned(_extended(path, ()), assignments)
    for given in data:
        _set_path(values, given)
    return _tidy(values, Path.cwd(), _methods_of(values))


def assigned(values: Values, assignments: Sequence[str]) -> Values:
    """`values`, changed in place by each `--set`."""
    for assignment in assignments:
        listed = _methods_of(values)
        _assign(values, assignment)
        _tidy(values, Path.cwd(), listed)
    return values


def _set_path(values: Values, given: str) -> None:
    datasets = values.get("datasets")
    if not (datasets and isinstance(datasets, dict)):
        if isinstance(values.setdefault("data", {}), dict):
            values["data"]["path"] = given
        return
    names = {str(name): name for name in datasets}
    name, equals, path = given.partition("=")
    if not equals and len(names) == 1:
        name, path = next(iter(names)), given
    elif not equals or not path:
        raise InputError(
            f"--data {given}: the study has several data sets, so write NAME=PATH. "
            f"The names are: {', '.join(names)}."
        )
    if name not in names:
        raise unknown("--data: `datasets` does not list", name, names)
    keys = datasets[names[name]]
    datasets[names[name]] = {**(keys if isinstance(keys, dict) else {}), "path": path}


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
    if (parent := values.pop("extends", None)) is None:
        return _tidy(values, path.absolute().parent)
    if not isinstance(parent, str):
        raise InputError(f"{where}`extends` takes the name of one file.")
    try:
        found = find_study_file(parent, path.parent)
    except InputError as error:
        raise InputError(f"{where}extends: {error}") from None
    base = _extended(found, (*children, path.resolve()))
    return _merge(base, _tidy(values, path.absolute().parent, _methods_of(base)))


def _parse(content: bytes | str, where: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an anchor used again, which is valid.
            node = yaml.compose(content)
        if node is None:
            return None
        if _vet(node, {}) <= MAX_EXPANDED:
            return _unshared(yaml.constructor.construct_document(node))
    except RecursionError:
        raise InputError(f"{where}It nests too deeply, or an alias contains itself.") from None
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem).replace("character '\\t'", "a tab (indent with spaces)")
        pasted = isinstance(content, bytes) and "\N{NO-BREAK SPACE}".encode() in content
        hint = " The file holds no-break spaces, which YAML reads as letters." if pasted else ""
        raise InputError(f"{where}Not valid YAML{line}: {problem[:200]}.{hint}") from None
    except Exception as error:  # The parser lets many kinds out, as for `!!bool maybe`.
        problem = str(error).partition("\n")[0][:200]
        fix = " Save it as UTF-8 text." if isinstance(error, ReaderError) else ""
        raise InputError(f"{where}Not valid YAML ({problem}).{fix}") from None
    raise InputError(f"{where}Its aliases expand past 2 MB, the limit. Use fewer.")


def _vet(node: Node, sizes: dict[int, int]) -> int:
    """The node's size with its aliases written out. Only what JSON could hold gets through."""
    if id(node) in sizes:
        return sizes[id(node)]
    if node.tag in (_TAG + "timestamp", _TAG + "value"):  # YAML 1.2 has neither.
        node.tag = _TAG + "str"
    if node.tag not in _PLAIN:
        raise _refusal(node, f"a study file takes no tag such as {node.tag}")
    if node.tag == _TAG + "int" and len(node.value) > MAX_DIGITS:
        raise _refusal(node, f"a whole number has at most {MAX_DIGITS} digits")
    children = node.value if isinstance(node, SequenceNode) else []
    if isinstance(node, MappingNode):
        _vet_keys(node)
        children = [child for pair in node.value for child in pair]
    characters = len(node.value) if isinstance(node, ScalarNode) else 0
    sizes[id(node)] = 1 + characters + sum(_vet(child, sizes) for child in children)
    return sizes[id(node)]


def _vet_keys(node: MappingNode) -> None:
    seen = set()
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise _refusal(key, "a key must be a name, not a list or a mapping")
        if key.value in seen:  # The parser overlooks this in a mapping that has a merge key.
            raise _refusal(key, f"the key {key.value[:80]!r} is repeated. Keep one")
        seen.add(key.value)
        if key.value in _TEXT_KEYS and value.tag in (_TAG + "int", _TAG + "float", _TAG + "bool"):
            value.tag = _TAG + "str"


def _refusal(node: Node, problem: str) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _unshared(value: Any) -> Any:
    """A copy in which aliases are separate, so that `--set` changes only the one it names."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def method_name(name: object, listed: Collection[str] = ()) -> str:
    """Built-in methods answer to any letter case, unless the study lists its own by that name."""
    text = str(name)
    return text.lower() if text.lower() in BUILT_IN and text not in listed else text


def _methods_of(values: Values) -> list[str]:
    return list(methods) if isinstance(methods := values.get("methods"), dict) else []


def _tidy(values: Values, folder: Path, listed: Collection[str] = ()) -> Values:
    """`methods` in its one form, and paths made absolute from `folder`."""

    def absolute(path: str) -> str:
        try:
            return str((folder / Path(path).expanduser()).resolve())
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{path[:80]!r} cannot be a path ({str(error)[:80]}).") from None

    methods = values.get("methods")
    if isinstance(methods, list) and all(isinstance(name, str) for name in methods):
        methods = dict.fromkeys(methods)
    if isinstance(methods, dict):
        own = [str(n) for n, keys in methods.items() if isinstance(keys, dict) and "source" in keys]
        values["methods"] = {
            method_name(n, [*listed, *own]): {} if keys is None or keys is True else keys
            for n, keys in methods.items()
        }
        if len(values["methods"]) < len(methods):
            raise InputError("`methods` names one method twice, in different letter case.")
        for keys in values["methods"].values():
            if isinstance(keys, dict) and isinstance(keys.get("source"), str):
                file, _, name = keys["source"].rpartition(":")
                keys["source"] = f"{absolute(file)}:{name}" if file else name
    sections = [values.get("data")]
    for items in (values.get("datasets"), values.get("encoders")):
        sections += items.values() if isinstance(items, dict) else []
    for keys in (section for section in sections if isinstance(section, dict)):
        for key, value in keys.items():
            if isinstance(value, str) and (
                key in _PATH_KEYS or (key in _ENCODER_KEYS and os.path.isdir(absolute(value)))  # noqa: PTH112
            ):
                keys[key] = absolute(value)
    return values


def _merge(base: Values, over: Values, depth: int = 0) -> Values:
    """Mappings join key by key, down to a method's settings, each of which is replaced whole."""
    merged = dict(base)
    for key, value in over.items():
        if value is None and depth == 0 and isinstance(base.get(key), dict):
            continue  # A section whose lines are all commented out changes nothing.
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value, depth + 1) if both and depth < 2 else value
    return merged


def _assign(values: Values, assignment: str) -> None:
    dotted, equals, text = assignment.partition("=")
    keys = dotted.strip().split(".")
    if not equals or not all(keys):
        raise InputError(f"--set {assignment}: write KEY=VALUE, as in --set train.steps=200.")
    if keys[0] == "extends":
        raise InputError("--set cannot change `extends`. Write it in a file.")
    if keys[0] == "methods" and len(keys) > 1:
        keys[1] = method_name(keys[1], _methods_of(values))
    plain = keys == ["name"] or (keys[-1] == "template" and not text.startswith(("[", "'", '"')))
    value = text if plain else _parse(text, f"--set {dotted}: ")
    if keys[-1] in _TEXT_KEYS and isinstance(value, int | float):
        value = text
    target: Any = values
    for depth, name in enumerate(keys):
        key: Any = int(name) if name.isdecimal() and len(name) <= MAX_DIGITS else name
        if isinstance(target, list) and key not in range(len(target)):
            parent = ".".join(keys[:depth])
            raise InputError(
                f"--set {dotted}: `{parent}` is a list of {len(target)}. "
                f"Name an item, as in {parent}.0, or set `{parent}` whole."
            )
        if keys[:depth] == ["grid"] and key == 0 and isinstance(target, dict):
            values["grid"] = target = [target]
        if depth == len(keys) - 1:
            target[key] = value
        else:
            child = target[key] if isinstance(target, list) else target.get(key)
            target[key] = child if isinstance(child, dict | list) else {}
            target = target[key]
