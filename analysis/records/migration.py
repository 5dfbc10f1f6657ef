"""An earlier format's manifest in today's shape. Its trial folders are read as they are."""

from typing import Any

from analysis.records.manifest import OWN_FEATURES

_COUNTERPARTS_IN_FORMAT_1 = {
    "fumi": "maml",
    "am3": "protonet",
    "l3": "meta",
    "lsl": "meta",
    "cross_modal": "logistic",
}


def migrate(manifest: Any) -> Any:
    if not isinstance(manifest, dict) or manifest.get("format") != 1:
        return manifest
    try:
        return _from_format_1(manifest)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it lacks or misstates {error}") from None


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    card, keys = manifest.pop("card"), manifest["config"]["data"]
    binary, own_features = card.pop("binary"), card.get("own_features")
    card |= {"protocol": "yes_no" if binary else "episodes", "class_splits": [card.pop("splits")]}
    if card["kind"] == "folder":
        card["described"] = any(_letters(c["text"]) != _letters(c["name"]) for c in card["example"])
    names = {
        "dataset": card["label"],
        "encoder": OWN_FEATURES if own_features else keys["image_encoder"],
    }
    encoders = {
        "image_encoder": None if own_features else {"name": keys["image_encoder"]},
        "text_encoder": {"name": keys["text_encoder"]},
    }
    ways = 1 if binary else manifest["config"]["episodes"]["ways"]
    return manifest | {
        "format": 2,
        "first_format": 1,
        "cards": {card["label"]: card},
        "encodings": [names | encoders | {"keys": keys}],
        "setting_axes": manifest["axes"][len(("shots", "language", "descriptions")) :],
        "cells": [cell | names | {"ways": ways} for cell in manifest["cells"]],
        "methods": {
            name: info | {"counterpart": _COUNTERPARTS_IN_FORMAT_1.get(name)}
            for name, info in manifest["methods"].items()
        },
    }


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))
