"""Image files: finding them, decoding them as upright RGB, and knowing them by their content."""

from trainables.data.images.copies import warn_of_shared_photos
from trainables.data.images.files import ImageFiles, read_image
from trainables.data.images.scanning import image_files, is_hidden, is_image

__all__ = [
    "ImageFiles",
    "image_files",
    "is_hidden",
    "is_image",
    "read_image",
    "warn_of_shared_photos",
]
