"""One method's settings in one cell: which are fixed, and which are searched over what."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from study.config import Section, checked, checked_field, field_names, field_type
from study.source import unknown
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
class Space:
    start: dict[str, Any]
    """Every setting: its fixed value, or its default clipped into its range."""
    ranges: dict[str, Range]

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
        self._written = {key: value for key, value in written.items() if key != "source"}
        self.source = _source(name, written.get("source"))
        self.method: type[Method] = self.source.load()
        self.version = self.source.version()
        self.label = (
            (vars(self.method).get("label") or name) if self.source.code else self.method.label
        )
        self.settings = field_names(self.method.Settings)
        for key in [*self._written, *self.method.search_space]:
            if key not in self.settings:
                raise unknown(f"methods.{name}: unknown setting", key, self.settings)
        for field in dataclasses.fields(self.method.Settings):
            if not isinstance(field.default, bool | int | float | str | None):
                raise InputError(
                    f"methods.{name}: the setting {field.name!r} needs a default that is a number, "
                    "text or a boolean."
                )
        self.value = functools.lru_cache(maxsize=None, typed=True)(self._value)
        self._declared = functools.cache(self._declare)

    def space(self, shots: int, binary: bool, on_grid: Mapping[str, Any]) -> Space:
        defaults, declared = self._declared(shots, binary)
        declared = {**declared, **on_grid}
        pixels = declared.get("backbone", defaults.get("backbone", "frozen")) != "frozen"
        idle = self.method.unused(shots) | ({"scaling"} if pixels else set())
        start, ranges = dict(defaults), {}
        for name, own in sorted(declared.items()):
            if not isinstance(own, dict):
                start[name] = own
            elif name not in idle:
                start[name], ranges[name] = _clipped(defaults[name], own), own
        return Space(start, ranges)

    def _declare(self, shots: int, binary: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The defaults, and each setting's value or range from the method and then the file."""
        defaults = {**vars(self.method.Settings()), **self.method.defaults(shots, binary)}
        declared = {
            name: self._parse(name, own, shots, f"methods.{self.name}.{name}")
            for name, own in {**self.method.search_space, **self._written}.items()
        }
        return {name: self.value(name, own, name) for name, own in defaults.items()}, declared

    def _parse(self, name: str, written: Any, shots: int, where: str) -> Any:
        if isinstance(written, list):
            raise InputError(
                f"{where}: a bare list is ambiguous. Write {{choices: {written}}} to search it, "
                "or put it under `grid` to run every value."
            )
        if not isinstance(written, dict):
            return self._value(name, written, where)
        own = checked(_Range, written, where)
        given = own.model_fields_set
        if given == {"by_shots"} and own.by_shots:
            if shots not in own.by_shots:
                raise InputError(f"{where}.by_shots has no value for {shots} shots. Add one.")
            return self._parse(name, own.by_shots[shots], shots, f"{where}.by_shots.{shots}")
        if name == "backbone":
            raise InputError(f"{where} cannot be searched. Put `backbone` under `grid`.")
        if given == {"choices"} and own.choices:
            choices = list(dict.fromkeys(self._value(name, c, where) for c in own.choices))
            return {"choices": choices} if len(choices) > 1 else choices[0]
        if given - {"log"} != {"low", "high"}:
            raise InputError(
                f"{where}: write a value, {{low: …, high: …}}, {{choices: […]}} or {{by_shots: …}}."
            )
        if field_type(self.method.Settings, name) not in (int, float):
            raise InputError(f"{where} is not a number, so it has no range. Use `choices`.")
        low, high = (self._value(name, written[end], f"{where}.{end}") for end in ("low", "high"))
        if low > high:
            raise InputError(f"{where}: low ({low}) is above high ({high}). Swap them.")
        if own.log and low <= 0:
            raise InputError(f"{where}: a log range must start above 0. Raise `low` or drop `log`.")
        return {"low": low, "high": high, "log": own.log} if low < high else low

    def _value(self, name: str, value: Any, where: str) -> Any:
        return checked_field(self.method.Settings, name, value, where)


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
    except (OSError, UnicodeError) as error:
        raise InputError(f"methods.{name}.source: cannot read {file} ({error}).") from None
