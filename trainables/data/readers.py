"""The kinds of data."""

from collections.abc import Callable
from typing import Any, NamedTuple

from trainables.data.cub import CubOptions, read_cub
from trainables.data.features import FeaturesOptions, read_features
from trainables.data.folder import FolderOptions, read_folder
from trainables.data.inat_anim import InatAnimOptions, read_inat_anim
from trainables.data.pool import ConceptPool, Pool
from trainables.data.shapeworld.classes import ShapeClassesOptions, read_shape_classes
from trainables.data.shapeworld.tasks import ShapeWorldOptions, read_shapeworld


class Reader(NamedTuple):
    options: type
    """A dataclass of its keys. The study file holds them to the limits in their metadata."""
    read: Callable[[Any], Pool | ConceptPool]


READERS = {
    "folder": Reader(FolderOptions, read_folder),
    "features": Reader(FeaturesOptions, read_features),
    "cub": Reader(CubOptions, read_cub),
    "inat_anim": Reader(InatAnimOptions, read_inat_anim),
    "shapeworld": Reader(ShapeWorldOptions, read_shapeworld),
    "shapeworld_classes": Reader(ShapeClassesOptions, read_shape_classes),
}
