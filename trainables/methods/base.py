"""The base class of every method, built in or the user's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trainables.nn.scaling import Scaling
from trainables.task import Episodes, Task


def bounded(default: Any, **bounds: float) -> Any:
    """A setting with limits (`gt`, `ge`, `lt`, `le`) that the study file is checked against."""
    return field(default=default, metadata=bounds)


@dataclass(frozen=True)
class Settings:
    """What every method has. A subclass adds fields and changes defaults."""

    scaling: Scaling = "none"
    """How frozen features are scaled, by statistics of the training split."""


@dataclass(frozen=True)
class TrainedSettings(Settings):
    """What every method that trains with Adam has."""

    lr: float = bounded(1e-3, gt=0)
    weight_decay: float = bounded(0.0, ge=0)
    batch: int = bounded(1, ge=1)
    """Episodes per step."""
    train_queries: int = bounded(16, ge=1)
    """Queries per class in a training episode."""


class TrainingSplit(Protocol):
    """The training classes, for a method that takes statistics from them."""

    @property
    def text(self) -> Tensor | None:
        """`[classes, T]`, where the method's language is `always`."""

    @property
    def word_vectors(self) -> Tensor | None:
        """`[vocabulary, width]` from `data.word_vectors`; NaN rows for words that it lacks."""

    def classes(self) -> Iterator[Tensor]:
        """Each class's scaled features in turn, `[images, F]`."""


S = TypeVar("S", bound=Settings)

SCALINGS: dict[str, Any] = {"choices": ["none", "center", "standard", "unit"]}
"""The range of `scaling` in a default search space."""


class Method(nn.Module, Generic[S]):
    """A few-shot classifier. Implement `scores`; everything else has a default.

    A method trains if its settings derive from `TrainedSettings`. All that it learns or fits must
    be in parameters or buffers whose shapes follow from the settings and the task.
    """

    Settings: ClassVar[type[Any]] = Settings
    search_space: ClassVar[dict[str, dict[str, Any]]] = {}
    """Default ranges, written as in a study file."""
    language: ClassVar[Literal["never", "training", "always"]] = "never"
    """`training` gets `Episodes.captions`, and `always` gets `Episodes.text`."""
    captions_at_test: ClassVar[bool] = False
    """Its language is `training`, yet it gets `Episodes.captions` in evaluation too."""
    min_shots: ClassVar[int] = 1
    max_shots: ClassVar[int | None] = None
    label: ClassVar[str] = ""
    """Its name in tables; by default, its name in the study file."""

    version: ClassVar[int] = 1
    """Part of a trial's key. Raise it whenever a change alters the method's results."""
    borrows_from: ClassVar[tuple[type["Method"], ...]] = ()
    """Methods whose code it runs without deriving from them. Their versions count as its own."""
    counterpart: ClassVar[str | None] = None
    """The name of the same model without language, against which its gain is measured."""
    binary: ClassVar[bool] = False
    """It can also run binary tasks."""
    any_ways: ClassVar[bool] = True
    """A trained model takes any number of classes."""
    paired: ClassVar[bool] = False
    """It needs image and text features from one paired encoder."""
    text_only_if_paired: ClassVar[bool] = False
    """With any other encoder it runs too, and gets no text."""
    architecture: ClassVar[tuple[str, ...]] = ()
    """Settings that choose a network. None is searched, and each value has its own search."""
    word_vector_width: ClassVar[str | None] = None
    """The setting that must equal the width of `data.word_vectors`."""
    keeps_inputs: ClassVar[bool] = False
    """Its episodes also hold what went into `embed`."""
    capturable: ClassVar[bool] = False
    """Its training step has fixed shapes and never reads a value back, so a CUDA graph fits."""

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.task = task

    @classmethod
    def defaults(cls, shots: int, binary: bool, pixels: bool) -> dict[str, Any]:
        """The defaults that depend on the task and its input. They override those of `Settings`."""
        return {}

    @classmethod
    def unused(cls, shots: int) -> set[str]:
        """Settings that change nothing at this many shots, so that no search spends on them."""
        return set()

    @classmethod
    def inapplicable(cls, pixels: bool, binary: bool) -> set[str]:
        """Settings that change nothing on this kind of input and task."""
        return {"scaling"} if pixels else set()

    @classmethod
    def fewest_shots(cls, settings: Mapping[str, Any]) -> int:
        """`min_shots`, unless a setting changes it."""
        return cls.min_shots

    @classmethod
    def reads_pixels(cls, settings: Mapping[str, Any]) -> bool:
        """Whether, with these `architecture` settings, `embed` takes pixels and not features."""
        return False

    @classmethod
    def trains(cls) -> bool:
        return issubclass(cls.Settings, TrainedSettings)

    @classmethod
    def needs_training_classes(cls) -> bool:
        return cls.trains() or cls.fit is not Method.fit

    def fit(self, train: TrainingSplit) -> None:
        """Take statistics from the training classes. It runs once, before any training step."""

    def embed(self, images: Tensor) -> Tensor:
        """`[images, *task.image_shape]` to `[images, E]`.

        Evaluation embeds each image once for all its episodes, so in `eval()` mode a row must not
        depend on the other rows.
        """
        return images

    def scores(self, episodes: Episodes) -> Tensor:
        """Logits `[B, Q, N]`, or `[B, Q, 2]` in a binary task. No query may affect another's."""
        raise NotImplementedError(f"{type(self).__name__} must define scores(self, episodes)")

    def loss(self, episodes: Episodes) -> Tensor:
        """The training loss: by default, the mean cross-entropy of the queries."""
        assert episodes.query_labels is not None
        return cross_entropy(self.scores(episodes).flatten(0, 1), episodes.query_labels.flatten())

    def describe(self, episodes: Episodes) -> Tensor | None:
        """Token numbers `[B, N, L]` that describe each class's support, if it has a decoder."""
        return None
