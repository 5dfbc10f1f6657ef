"""The language ablations and the number of descriptions, for every method that reads text."""

import hashlib
import re
import typing
from collections.abc import Collection, Sequence
from itertools import chain, islice
from typing import Literal

from trainables.text.vocabulary import UNKNOWN_WORD, Texts, words

Language = Literal[
    "full",
    "color_only",
    "no_color",
    "shuffled_words",
    "shuffled_captions",
    "names",
    "no_names",
    "mixed_captions",
    "per_image",
]
LANGUAGES: tuple[str, ...] = typing.get_args(Language)

SEEDED = ("shuffled_words", "shuffled_captions", "mixed_captions")
BY_COLOR = ("color_only", "no_color")

_HUES = """
    amber aqua aquamarine auburn azure beige black blond blonde blue bronze brown buff burgundy
    caramel charcoal cherry chestnut chocolate cinnamon cobalt copper coral cream crimson cyan ebony
    emerald fuchsia gold gray green grey indigo ivory khaki lavender lemon lilac lime magenta
    mahogany maroon mauve mustard navy ochre olive orange peach pink purple red rose ruby rufous
    russet rust salmon sapphire scarlet silver slate tan taupe tawny teal turquoise vermilion violet
    white yellow
"""
_TINTS = """
    blackish blueish bluish brownish creamy golden goldish grayish greenish greyish orangeish
    orangey orangish pinkish purpleish purplish reddish redish rosy rusty silvery tannish whiteish
    whitish yellowish blacks blues browns grays greens greys oranges reds whites yellows
"""
_SHADES = "bright brighter brightly dark darker dull light lighter pale paler vibrant vivid"
COLOR_WORDS = tuple(sorted(f"{_HUES} {_TINTS} {_SHADES}".split()))


def ablate(
    texts: Texts,
    language: Language,
    seed: int,
    colors: Collection[str] = COLOR_WORDS,
    names: Sequence[str] = (),
) -> list[list[str]]:
    """One split's descriptions under an ablation. `names` are the classes' own."""
    if language == "no_names":
        return [
            [_without_name(text, name) for text in descriptions]
            for name, descriptions in zip(names, texts, strict=True)
        ]
    if language == "shuffled_captions":
        return [list(texts[giver]) for giver in other_classes(len(texts), seed)]
    if language == "mixed_captions":
        pooled = list(chain.from_iterable(texts))
        dealt = (pooled[index] for index in _permutation(len(pooled), str(seed)))
        return [list(islice(dealt, len(descriptions))) for descriptions in texts]
    palette = {color.lower() for color in colors}
    return [
        [_rewrite(text, language, seed, palette) for text in descriptions] for descriptions in texts
    ]


def name_pattern(name: str) -> re.Pattern[str]:
    """A class's whole name or its plural, in any letter case and however it is spaced."""
    letters = r"[\W_]*".join(re.findall(r"[^\W_]", name)) or "(?!)"
    return re.compile(rf"(?<![^\W_]){letters}(e?s|['’]s)?(?![^\W_])", re.IGNORECASE)


def _without_name(text: str, name: str) -> str:
    kept = " ".join(name_pattern(name).sub("", text).split())
    return kept if words(kept) else UNKNOWN_WORD


def _rewrite(text: str, language: Language, seed: int, colors: set[str]) -> str:
    if language == "color_only":
        text = " ".join(word for word in words(text) if word in colors)
    elif language == "no_color":
        # Only the colour words go. Punctuation stays, so a text encoder sees no second change.
        kept = re.sub(r"([^\W_]+)-?", lambda m: "" if m[1].lower() in colors else m[0], text)
        text = " ".join(kept.split())
    elif language == "shuffled_words":
        tokens = words(text)
        text = " ".join(tokens[index] for index in _permutation(len(tokens), f"{seed}/{text}"))
    return text if language in ("full", "names", "per_image") or words(text) else UNKNOWN_WORD


def other_classes(count: int, seed: int) -> list[int]:
    """For each class, the class whose descriptions it takes: one random cycle, so never its own."""
    order = _permutation(count, str(seed))
    giver = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [giver[taker] for taker in range(count)]


def _permutation(count: int, key: str) -> Sequence[int]:
    return sorted(range(count), key=lambda i: hashlib.sha256(f"{i}/{key}".encode()).digest())
