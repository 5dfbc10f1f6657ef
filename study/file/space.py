"""One method's settings in one cell: which are fixed, and which are searched over what."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from study.file.config import Section, checked, checked_field, field_names, field_type
from study.file.reading import unknown
from trainables.errors import InputError
from trainables.methods.base import Method
from trainables.methods.registry import BUILT_IN, MethodSource

Range = dict[str, Any]
"""`{low, high, log}` or `{choices}`."""


class _Range(Section):
    low: Any = None
    high: Any = None
    log: bool = False
    choices: list[Any] | None = None
    by_shots: dict[int, Any] | None = None


@dataclass(frozen=True)
class _ByShots:
    where: str
    values: dict[int, Any]


@dataclass(frozen=True)
class Space:
    start: dict[str, Any]
    """Every setting: its fixed value, or its default clipped into its range."""
    ranges: dict[str, Range]
    idle: frozenset[str] = frozenset()
    """The settings that change nothing in this cell."""

    @property
    def backbone(self) -> str:
        return str(self.start.get("backbone", "frozen"))

    def largest(self, name: str) -> int:
        """The most that a whole-number setting can be; 0 if there is no such setting."""
        own = self.ranges.get(name)
        return max(own.get("choices") or [own["high"]]) if own else self.start.get(name, 0)

    def with_values(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The settings, with each searched one as `chosen` has it."""
        return {**self.start, **{name: chosen[name] for name in self.ranges if name in chosen}}


class MethodEntry:
    """One item under `methods`."""

    def __init__(self, name: str, written: Mapping[str, Any]) -> None:
        self.name = name
        self.source = _source(name, written.get("source"))
        self.method: type[Method] = self.source.load()
        self.version = self.source.version()
        self.label = (
            (vars(self.method).get("label") or name) if self.source.code else self.method.label
        )
        self.settings = field_names(self.method.Settings)
        declared = {**self.method.search_space, **written}
        declared.pop("source", None)
        for key in declared:
            if key not in self.settings:
                raise unknown(f"methods.{name}: unknown setting", key, self.settings)
        for field in dataclasses.fields(self.method.Settings):
            if not isinstance(field.default, bool | int | float | str | None):
                raise InputError(
                    f"methods.{name}: the setting {field.name!r} needs a default that is a number, "
                    "text or a boolean."
                )
        self._declared = {
            key: self._parse(key, own, f"methods.{name}.{key}") for key, own in declared.items()
        }
        self.defaults = functools.cache(self._defaults)

    def space(self, shots: int, binary: bool, on_grid: Mapping[str, Any]) -> Space:
        defaults = self.defaults(shots, binary)
        declared = {name: _at(shots, own) for name, own in self._declared.items()}
        pixels = {**defaults, **declared, **on_grid}.get("backbone", "frozen") != "frozen"
        idle = frozenset(self.method.unused(shots) | ({"scaling"} if pixels else set()))
        declared |= {name: own for name, own in on_grid.items() if name not in idle}
        start, ranges = dict(defaults), {}
        for name, own in sorted(declared.items()):
            if not isinstance(own, dict):
                start[name] = own
            elif name not in idle:
                start[name], ranges[name] = _clipped(defaults[name], own), own
        return Space(start, ranges, idle)

    def value(self, name: str, value: Any, where: str) -> Any:
        """`value` as the type of the setting `name`, within its limits."""
        return checked_field(self.method.Settings, name, value, where)

    def _defaults(self, shots: int, binary: bool) -> dict[str, Any]:
        defaults = {**vars(self.method.Settings()), **self.method.defaults(shots, binary)}
        where = f"methods.{self.name}"
        for name in defaults:
            if name not in self.settings:
                raise unknown(f"{where}: defaults() gives the unknown setting", name, self.settings)
        return {name: self.value(name, own, f"{where}.{name}") for name, own in defaults.items()}

    def _parse(self, name: str, written: Any, where: str) -> Any:
        if isinstance(written, list):
            raise InputError(
                f"{where}: a bare list is ambiguous. Write {{choices: […]}} to search it, "
                "or put it under `grid` to run every value."
            )
        if not isinstance(written, dict):
            return self.value(name, written, where)
        own = checked(_Range, written, where)
        given = own.model_fields_set
        if given == {"by_shots"} and own.by_shots:
            where += ".by_shots"
            each = {n: self._parse(name, at, f"{where}.{n}") for n, at in own.by_shots.items()}
            return _ByShots(where, each)
        if name == "backbone":
            raise InputError(f"{where} cannot be searched. Put `backbone` under `grid`.")
        if given == {"choices"} and own.choices:
            choices = list(dict.fromkeys(self.value(name, c, where) for c in own.choices))
            return {"choices": choices} if len(choices) > 1 else choices[0]
        if given - {"log"} != {"low", "high"}:
            raise InputError(
                f"{where}: write a value, {{low: …, high: …}}, {{choices: […]}} or {{by_shots: …}}."
            )
        if field_type(self.method.Settings, name) not in (int, float):
            raise InputError(f"{where} is not a number, so it has no range. Use `choices`.")
        low, high = (self.value(name, written[end], f"{where}.{end}") for end in ("low", "high"))
        if low > high:
            raise InputError(f"{where}: low ({low}) is above high ({high}). Swap them.")
        if own.log and low <= 0:
            raise InputError(f"{where}: a log range must start above 0. Raise `low` or drop `log`.")
        return {"low": low, "high": high, "log": own.log} if low < high else low


def _at(shots: int, declared: Any) -> Any:
    while isinstance(declared, _ByShots):
        if shots not in declared.values:
            raise InputError(f"{declared.where} has no value for {shots} shots. Add one.")
        declared = declared.values[shots]
    return declared


def _clipped(default: Any, own: Range) -> Any:
    if "choices" not in own:
        return min(max(default, own["low"]), own["high"])
    if default in own["choices"]:
        return default
    if all(isinstance(value, int | float) for value in [default, *own["choices"]]):
        return min(own["choices"], key=lambda choice: abs(choice - default))
    return own["choices"][0]


def _source(name: str, written: object) -> MethodSource:
    if written is None:
        if name not in BUILT_IN:
            error = unknown("methods: unknown method", name, BUILT_IN)
            raise InputError(f"{error} Your own needs `source: FILE.py:CLASS`.")
        return MethodSource(name)
    if name in BUILT_IN:
        raise InputError(f"methods.{name} is built in. Give your own method another name.")
    file, _, class_name = str(written).rpartition(":")
    if not file or not class_name.isidentifier():
        raise InputError(f"methods.{name}.source: write FILE.py:CLASS, as in mine.py:MyMethod.")
    try:
        return MethodSource(name, Path(file).read_text(encoding="utf-8-sig"), class_name)
    except (OSError, ValueError) as error:
        raise InputError(f"methods.{name}.source: cannot read {file} ({error}).") from None
