"""Readers, each of which turns a data set on disk, or a seed, into a pool of classes."""

READERS = {
    "folder": "trainables.data.folder",
    "features": "trainables.data.features",
    "cub": "trainables.data.cub",
    "inat_anim": "trainables.data.inat_anim",
    "shapeworld": "trainables.data.shapeworld.tasks",
    "shapeworld_classes": "trainables.data.shapeworld.classes",
}
"""By `data.kind`, a module with a dataclass `Options` of its keys, and `read(options)`."""
