"""Frozen image and text encoders, and the cache of their features."""

from trainables.encoders.download import OnProgress, fetch
from trainables.encoders.files import encoder_identity, model_state
from trainables.encoders.image import (
    IMAGE_VERSION,
    encode_images,
    image_features,
    image_version,
    missing_images,
)
from trainables.encoders.image_network import ImageEncoding
from trainables.encoders.loading import release
from trainables.encoders.text import TEXT_VERSION, class_text_features, encode_texts, text_version
from trainables.encoders.text_network import TextEncoding

__all__ = [
    "IMAGE_VERSION",
    "TEXT_VERSION",
    "ImageEncoding",
    "OnProgress",
    "TextEncoding",
    "class_text_features",
    "encode_images",
    "encode_texts",
    "encoder_identity",
    "fetch",
    "image_features",
    "image_version",
    "missing_images",
    "model_state",
    "release",
    "text_version",
]
