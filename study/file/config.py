"""The study file's keys, with their types, limits and defaults."""

import dataclasses
import functools
import importlib
import typing
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from study.file.reading import method_name, unknown
from trainables.data import READERS
from trainables.data.pool import Dataset
from trainables.errors import InputError
from trainables.text.vocabulary import words

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _single_words(entries: list[str]) -> list[str]:
    for entry in entries:
        if words(entry) != [entry.lower()]:
            raise ValueError(f"{entry[:80]!r} is not one word. Write a list, as in [red, blue]")
    return entries


def _plain_name(name: str) -> str:
    """Names that look alike must lead to one folder, or a study would start again."""
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1)]
Natural = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0)]
Amount = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0)]
Words = Annotated[list[str], BeforeValidator(as_list)]


class Section(BaseModel):
    model_config = _STRICT

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if values is None:
            return {}
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            for key in values:
                if key not in cls.model_fields:
                    known = [*cls.model_fields, *(["extends"] if cls is Config else [])]
                    raise ValueError(str(unknown("Unknown key", key, known)))
        return values


class Data(Section):
    """Keys that every kind of data has. The rest belong to the kind's reader."""

    model_config = ConfigDict(extra="allow")

    kind: str
    label: str | None = None
    image_encoder: str = "microsoft/resnet-50"
    image_size: Annotated[Count, Field(ge=8, le=4096)] | None = None
    image_stage: Count | None = None
    image_grid: Count = 1
    text_encoder: str = "google-bert/bert-base-uncased"
    pixels: Annotated[Count, Field(ge=16, le=1024)] | None = None
    augment: bool | None = None
    word_vectors: str | None = None
    color_words: Annotated[Words, Field(min_length=1), AfterValidator(_single_words)] | None = None

    def read(self) -> Dataset:
        if self.kind not in READERS:
            raise unknown("data.kind: unknown kind", self.kind, READERS)
        reader = importlib.import_module(READERS[self.kind])
        names = field_names(reader.Options)
        options = {}
        for key, value in (self.model_extra or {}).items():
            if key == "path" and value is None:
                continue
            if key == "path" and key not in names:
                raise InputError(
                    f"data.kind is {self.kind}, which is generated and reads no path. "
                    "Name your data's kind too, as in --set 'data={kind: folder}'."
                )
            if key not in names:
                raise unknown("data: unknown key", key, [*names, *Data.model_fields])
            options[key] = checked_field(reader.Options, key, value, f"data.{key}")
        dataset: Dataset = reader.read(reader.Options(**options))
        return dataclasses.replace(dataset, label=self.label or dataset.label)


class Episodes(Section):
    ways: Annotated[Count, Field(ge=2)] = 5
    queries: Count = 20
    val: Annotated[Count, Field(le=1_000_000)] = 200
    test: Annotated[Count, Field(le=1_000_000)] = 1000


class Train(Section):
    steps: Count = 1200
    eval_every: Count = 200
    select: Literal["accuracy", "loss"] = "accuracy"
    patience: Count | None = None
    precision: Literal["float32", "bfloat16"] = "float32"
    cuda_graph: bool = True
    checkpoint_seconds: Amount = 60.0


class Search(Section):
    trials: Natural = 12
    per: Words = ["method", "shots"]
    lag: Count = 2


class Resources(Section):
    cpu: Annotated[Amount, Field(ge=0.01)] = 1.0
    gpu: Annotated[float, Field(ge=0)] | None = None
    autoscale: bool = False

    @model_validator(mode="after")
    def _whole_above_one(self) -> "Resources":
        if any(amount > 1 and amount % 1 for amount in (self.cpu, self.gpu or 0)):
            raise ValueError("Ray takes a fraction only below 1. Give a whole number")
        return self


class Config(Section):
    name: Annotated[
        str, Field(min_length=1, max_length=200, pattern=r"\S"), AfterValidator(_plain_name)
    ]
    paper: Literal["jackson2022", "mu2020"] | None = None
    data: Data
    episodes: Episodes = Episodes()
    train: Train = Train()
    grid: Annotated[list[dict[str, Any]], BeforeValidator(as_list), Field(min_length=1)] = [{}]
    seeds: Count = 5
    search: Search = Search()
    methods: dict[str, dict[str, Any]] = Field(min_length=1)
    resources: Resources = Resources()


def parse_config(values: Mapping[str, Any]) -> Config:
    values = {key: own for key, own in values.items() if key != "grid" or own is not None}
    off = []
    if isinstance(methods := values.get("methods"), dict):
        off = [name for name, own in methods.items() if own is False]
        values["methods"] = {name: own for name, own in methods.items() if own is not False}
        if not values["methods"]:
            raise InputError("`methods` leaves no method to run. Name one, as in `protonet: {}`.")
    config: Config = checked(Config, values, "")
    config.grid = [kept for block in config.grid if (kept := _without(block, off)) is not None]
    if not config.grid:
        raise InputError("grid: every method that it names is set to false. Name another.")
    return config


def _without(block: dict[str, Any], off: list[str]) -> dict[str, Any] | None:
    """A block of the grid without the methods that are switched off; None if it had no others."""
    named = as_list(block.get("method", []))
    kept = [name for name in named if method_name(name) not in off]
    if len(kept) == len(named):
        return block
    return {**block, "method": kept} if kept else None


@functools.lru_cache(maxsize=1024)
def _adapter(shape: Any) -> TypeAdapter[Any]:
    own_config = isinstance(shape, type) and issubclass(shape, BaseModel)
    return TypeAdapter(shape, config=None if own_config else _STRICT)


def checked(shape: Any, value: Any, where: str) -> Any:
    """`value` as type `shape`, or an error that names the key."""
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
    key = ".".join(map(str, [where, *first["loc"]])).strip(".")
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    if first["type"] == "missing":
        raise InputError(f"`{key}` is missing. Add it.")
    if first["type"] in ("model_type", "dict_type"):
        message = "Input should be a mapping of keys to values"
    if first["type"] == "path_type":
        message = "Input should be a path"
    if first["type"] == "string_pattern_mismatch":
        message = "Input should be some text"
    if first["type"] == "too_short":
        message = "Give at least one item"
    elif first["input"] is None:
        message += ", and is empty"
    elif first["type"] != "value_error":
        message += f", not {str(first['input'])[:80]!r}"
    raise InputError(f"{key}: {message}." if key else f"{message}.")


def field_names(owner: type) -> list[str]:
    return [field.name for field in dataclasses.fields(owner)]


def field_type(owner: type, name: str) -> Any:
    return typing.get_type_hints(owner)[name]


def checked_field(owner: type, name: str, value: Any, where: str) -> Any:
    """`value` for a field of a dataclass, within the limits in that field's metadata."""
    return checked(_field_shape(owner, name), value, where)


@functools.cache
def _field_shape(owner: type, name: str) -> Any:
    declared = field_type(owner, name)
    limits = next(field.metadata for field in dataclasses.fields(owner) if field.name == name)
    shape: Any = Annotated[declared, Field(**limits)]
    return Annotated[shape, BeforeValidator(_not_boolean)] if declared in (int, float) else shape
