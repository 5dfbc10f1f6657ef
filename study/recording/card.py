"""The data card, and the other pictures that a study stores."""

import base64
import io
from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageOps

from analysis.records import Card, ExampleClass, SplitCard
from study.file.config import Config
from study.planning.data import CellData
from study.planning.plan import Plan
from trainables.data.pool import Pictures, Split

THUMBNAIL = 96


def strip(pictures: Pictures, indices: Sequence[int]) -> bytes:
    """A PNG of some images side by side."""
    sheet = Image.new("RGB", (len(indices) * (THUMBNAIL + 2) - 2, THUMBNAIL), "white")
    for place, index in enumerate(indices):
        square = ImageOps.fit(pictures.read(int(index)), (THUMBNAIL, THUMBNAIL))
        sheet.paste(square, (place * (THUMBNAIL + 2), 0))
    content = io.BytesIO()
    sheet.save(content, "PNG")
    return content.getvalue()


def make_cards(plan: Plan, config: Config) -> dict[str, Card]:
    datasets = {data.dataset: data for data in plan.data}
    return {name: _card(data, config) for name, data in datasets.items()}


def _card(data: CellData, config: Config) -> Card:
    train, protocol = data.class_splits[0]["train"], data.protocol
    shown = 2 if protocol.binary else min(config.episodes.ways, 5, len(train.classes))
    return Card.model_validate(
        {
            "label": data.pool.label,
            "kind": data.keys.kind,
            "generated": data.pool.generated,
            "protocol": protocol.name,
            "fixed_tasks": protocol.keeps_predictions or data.splits["test"].queries is not None,
            "own_features": data.own_features,
            "described": data.pool.described,
            "class_splits": [
                {name: _split_card(split) for name, split in splits.items()}
                for splits in data.class_splits
            ],
            "example": [_example(train, row * len(train.classes) // shown) for row in range(shown)],
        }
    )


def _split_card(split: Split) -> SplitCard:
    lengths = Counter(len(text.split()) for texts in split.texts for text in texts)
    return SplitCard(
        classes=list(split.classes),
        images=len(split),
        images_per_class=[len(images) for images in split.members],
        description_words=dict(sorted(lengths.items())),
        fingerprint=split.fingerprint,
    )


def _example(split: Split, number: int) -> ExampleClass:
    def thumbnails(indices: Sequence[int]) -> list[str]:
        if split.pictures is None:
            return []
        return [base64.b64encode(strip(split.pictures, [index])).decode() for index in indices]

    members = split.members[number].tolist()
    support, query = members[:1], members[1:3]
    if split.queries is not None:
        support, query = members, [split.queries[number, 0]]
    return ExampleClass(
        name=split.classes[number],
        text=next(iter(split.texts[number]), ""),
        support=thumbnails(support),
        query=thumbnails(query),
    )
