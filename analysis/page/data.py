"""The data as the models met it: classes, test images, text, and what decoders wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from analysis.page.embedding import data_uri, photo_uri
from analysis.records.manifest import Card
from analysis.records.trial import Decoded
from analysis.stats.axes import data_name
from analysis.stats.results import DETAILED_RUNS, Study
from analysis.wording.phrases import cell_name, count
from analysis.wording.protocols import protocol_words

_CLASSES_SHOWN = 30
_DECODERS_SHOWN = 12


@dataclass(frozen=True)
class DataView:
    name: str
    class_lists: dict[str, list[str]]
    """By a title that says which split they are."""
    photos: dict[str, list[str]]
    """By test class."""
    photos_note: str
    texts: dict[str, dict[str, list[str]]]
    """By class, then by ablation."""
    texts_note: str


def data_views(study: Study) -> list[DataView]:
    return [_view(study, study.manifest.cards[str(name)]) for name in study.values["dataset"]]


def class_photos(study: Study, card: Card, split: str) -> dict[str, list[str]]:
    """By name, over every split of the classes, from the first."""
    found: dict[str, list[str]] = {}
    for parts in card.class_splits:
        stored = study.store.photos(parts[split].fingerprint)
        for name, thumbnails in zip(parts[split].classes, stored, strict=False):
            found.setdefault(name, thumbnails)
    return found


def decoded_views(study: Study) -> dict[str, list[Decoded]]:
    """One seed's sample for each of the first cells that have a decoder."""
    views: dict[str, list[Decoded]] = {}
    for result in study.results:
        for run, trial in list(result.trials.items())[: len(views) < _DECODERS_SHOWN]:
            folder = study.store.trial_folder(trial.key)
            samples = study.store.decoded(trial.key)
            for each in samples:
                each.image = each.image and data_uri(
                    (folder / Path(each.image).name).read_bytes(), "png"
                )
            if samples:
                views[f"{cell_name(result)}, seed {run.seed}"] = samples
    return views


def _view(study: Study, card: Card) -> DataView:
    words, tested = protocol_words(card), set(card.splits["test"].classes)
    stored = class_photos(study, card, "test")
    shown = [name for name in stored if name in tested and stored[name]][:_CLASSES_SHOWN]
    first = " of the first class split" * (len(card.class_splits) > 1)
    texts: dict[str, dict[str, list[str]]] = {}
    order = study.axes["language"].ordered(sample.language for sample in card.text_samples)
    for sample in sorted(card.text_samples, key=lambda sample: order.index(sample.language)):
        heading = study.axes["language"].heading(sample.language)
        for name, read in sample.texts.items():
            texts.setdefault(f"{name} ({sample.split})", {})[heading] = read
    source = f"Each {words.one}'s name" if card.described is False else "The first descriptions"
    return DataView(
        data_name(card),
        dict(_class_lists(card)),
        {name: list(map(photo_uri, stored[name])) for name in shown},
        f"Test images of {len(shown)} of the {count(len(tested), f'test {words.one}')}{first}.",
        texts,
        f"{source}, as the first seed reads the text under each ablation.",
    )


def _class_lists(card: Card) -> Iterator[tuple[str, list[str]]]:
    words = protocol_words(card)
    for number, parts in enumerate(card.class_splits[:DETAILED_RUNS]):
        prefix = f"Class split {number}, " * (len(card.class_splits) > 1)
        alike: dict[tuple[str, ...], list[str]] = {}
        for name, part in parts.items():
            size = count(part.images, "image") if part.images else "drawn from train"
            alike.setdefault(tuple(dict.fromkeys(part.classes)), []).append(f"{name} ({size})")
        for classes, names in alike.items():
            yield f"{prefix}{', '.join(names)}: {count(len(classes), words.one)}", list(classes)
