"""Image files: finding them, decoding them as upright RGB, and knowing them by their content."""

from trainables.data.images.files import ImageFiles
from trainables.data.images.scanning import image_files

__all__ = ["ImageFiles", "image_files"]
