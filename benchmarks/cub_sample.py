"""Copy ten photos and twenty captions of each CUB class into a `folder` data set.

It keeps CUB's split, and is small enough for a CPU to encode with a large model.
"""

import argparse
import csv
import shutil
from pathlib import Path

from trainables.data import cub
from trainables.protocols.splitting import SplitRule, split_classes

PHOTOS, CAPTIONS = 10, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rows = [("class", "description")]
    for name, split in split_classes(
        cub.read_cub(cub.CubOptions(arguments.cub)), SplitRule()
    ).items():
        paths = split.pictures.paths  # type: ignore[union-attr]
        for label, members, texts in zip(split.classes, split.members, split.texts, strict=True):
            folder = arguments.out / name / label
            folder.mkdir(parents=True)
            for member in members[:PHOTOS]:
                shutil.copyfile(paths[member], folder / paths[member].name)
            rows += [(label, text) for text in texts[:CAPTIONS]]
    with (arguments.out / "descriptions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
