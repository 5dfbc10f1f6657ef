"""The stored format of a study. Accuracies are fractions here, and percent in tables.

Every later release must open what this one writes: add only optional fields, or raise `FORMAT`
and migrate the older shape in `analysis.store`.
"""

from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 1

Value = bool | int | float | str | None


class Point(BaseModel):
    """One validation during training."""

    step: int
    train_loss: float | None
    """The mean since the last point; None for a method that does not train."""
    val_loss: float
    val_accuracy: float


class Summary(BaseModel):
    """Accuracy over the episodes of one test split."""

    mean: float
    sd: float
    """Sample standard deviation over episodes; 0 for a single episode."""
    episodes: int


class Trial(BaseModel):
    """`trials/<key>/trial.json`, or `crashes/<key>.json` for a trial that will be tried again."""

    format: int = FORMAT
    key: str
    kind: Literal["search", "seed"]
    status: Literal["complete", "pruned", "diverged", "crashed"]
    reason: str | None = None
    method: str
    shots: int
    seed: int
    settings: dict[str, Value]
    curve: list[Point] = []
    best: Point | None = None
    """The checkpoint chosen on validation. None if the trial diverged or crashed."""
    test: dict[str, Summary] = {}
    """By test split. Only a complete seed trial has any."""
    task: dict[str, Any] = {}
    """What the model was built for, so that it can be built again."""
    versions: dict[str, str] = {}
    device: str = ""
    host: str = ""
    started: float = 0.0
    """Seconds since the Unix epoch."""
    seconds: float = 0.0


class Episodes(BaseModel):
    """One test split's entry in `trials/<key>/episodes.json`."""

    classes: list[list[int]]
    """`[episodes][ways]`, as positions in the card's list of that split's classes."""
    accuracy: list[float]
    class_accuracy: list[list[float]]
    """`[episodes][ways]`: accuracy on each class's own queries."""


class Decoded(BaseModel):
    """One entry of `trials/<key>/decoded.json`: what a decoder said of a validation class."""

    name: str
    text: str
    image: str | None
    """A PNG in the same folder that shows the support images."""


class SplitCard(BaseModel):
    classes: list[str]
    images: int
    images_per_class: list[int]
    description_words: dict[int, int]
    """How many descriptions have each length in words."""


class ExampleClass(BaseModel):
    """One class of the card's example episode. Images are base64 PNG thumbnails."""

    name: str
    text: str
    support: list[str]
    query: list[str]


class Card(BaseModel):
    label: str
    kind: str
    generated: bool
    binary: bool
    fixed_tasks: bool
    """Every seed meets the same test tasks, so their sampling variance joins the interval."""
    own_features: bool = False
    """Its frozen features came with it, so no encoder can make more like them."""
    splits: dict[str, SplitCard]
    example: list[ExampleClass]
    """From the training split. It has no thumbnails where the data set is features alone."""


class MethodInfo(BaseModel):
    label: str
    language: Literal["never", "training", "always"]
    """When it reads descriptions; `always` includes test time."""


class Search(BaseModel):
    id: str
    method: str
    axes: dict[str, Value]
    """The axes of the anchor cell, where the search ran."""
    space: dict[str, dict[str, Any]]
    """By setting: `{low, high, log}` or `{choices}`."""
    budget: int
    trials: list[str] = []
    """The keys of its trials so far, in order. The first is the defaults."""
    winner: str | None = None


class Cell(BaseModel):
    id: str
    method: str
    axes: dict[str, Value]
    """A value for each of the manifest's axes; None where the method ignores that axis.

    `descriptions` is a number, or "all".
    """
    search: str | None = None
    """The id of the search that tunes it, or None where nothing is searched."""
    inherited: bool = False
    """Its search ran in another cell."""
    settings: dict[str, Value] | None = None
    """None until its search ends."""
    trials: dict[int, str] = {}
    """Trial key by seed. Empty until its search ends; a key is listed before its trial has run."""


class Manifest(BaseModel):
    """`manifest.json`: what the study file asks for today."""

    format: int = FORMAT
    name: str
    version: str
    """The release of fewshot-study that wrote it."""
    command: str
    config: dict[str, Any]
    """The study file with `extends`, `--set` and defaults applied. It is a study file itself."""
    card: Card
    axes: list[str]
    """`shots`, `language` and `descriptions`, then any method settings on the grid."""
    seeds: list[int]
    methods: dict[str, MethodInfo]
    cells: list[Cell]
    searches: list[Search]
    skipped: list[str] = []
    """A sentence for each point of the grid that a method cannot run."""
