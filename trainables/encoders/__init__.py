"""Frozen image and text encoders, and the cache of their features."""

from trainables.encoders.image import ImageEncoding, encode_images, image_features
from trainables.encoders.loading import Progress, encoder_identity, is_paired, release
from trainables.encoders.text import class_text_features, encode_texts

__all__ = [
    "ImageEncoding",
    "Progress",
    "class_text_features",
    "encode_images",
    "encode_texts",
    "encoder_identity",
    "image_features",
    "is_paired",
    "release",
]
