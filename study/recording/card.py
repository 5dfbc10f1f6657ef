"""The data card, and the other pictures that a study stores."""

import base64
import io
from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageOps

from analysis.records import Card, ExampleClass, SplitCard
from trainables.data.pool import Dataset, Pictures, Split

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


def make_card(dataset: Dataset, kind: str, ways: int) -> Card:
    train = dataset.splits["train"]
    shown = 2 if dataset.binary else min(ways, 5)
    return Card(
        label=dataset.label,
        kind=kind,
        generated=dataset.generated,
        binary=dataset.binary,
        fixed_tasks=dataset.splits["test"].queries is not None,
        own_features=train.features is not None,
        splits={name: _split_card(split) for name, split in dataset.splits.items()},
        example=[_example(train, row * len(train.classes) // shown) for row in range(shown)],
    )


def _split_card(split: Split) -> SplitCard:
    lengths = Counter(len(text.split()) for own in split.texts for text in own)
    return SplitCard(
        classes=list(split.classes),
        images=len(split.pictures or split.features or ()),
        images_per_class=[len(own) for own in split.members],
        description_words=dict(sorted(lengths.items())),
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
        text=split.texts[number][0],
        support=thumbnails(support),
        query=thumbnails(query),
    )
