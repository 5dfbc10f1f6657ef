"""Frozen image and text encoders, and the cache of their features."""

from trainables.encoders.image import (
    ImageEncoding,
    encode_images,
    image_features,
    image_version,
    missing_images,
)
from trainables.encoders.loading import (
    OnProgress,
    encoder_identity,
    is_paired,
    model_state,
    release,
)
from trainables.encoders.text import TextEncoding, class_text_features, encode_texts, text_version

__all__ = [
    "ImageEncoding",
    "OnProgress",
    "TextEncoding",
    "class_text_features",
    "encode_images",
    "encode_texts",
    "encoder_identity",
    "image_features",
    "image_version",
    "is_paired",
    "missing_images",
    "model_state",
    "release",
    "text_version",
]
