"""`python -m study.predict`: label images of new classes with a finished study's model."""

import argparse
import csv
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.render.spreadsheet import escape_formula
from study.command import COMPLETE, exit_code

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["predict"]

_Path = str | Path


def predict(
    study_dir: _Path,
    method: str,
    support: _Path | None,
    images: _Path | Iterable[_Path],
    *,
    descriptions: _Path | None = None,
    cell: Mapping[str, object] | None = None,
    seed: int | None = None,
) -> "DataFrame":
    """A row per image: `image`, `label`, `probability`, and `p_<class>` for each class.

    `support` holds a folder of example images per class; it may be None for a 0-shot method.
    `images` are files or folders. `cell` fixes axes of the grid, as in `{"shots": 5}`. What is left
    open goes to the full-language cell nearest in shots, and the seed best on validation. The
    choice is printed on stderr, and kept in the frame's `attrs`.
    """
    # Not at the top: torch takes seconds, which `--help` and Ctrl-C should not wait for.
    from study.execution.display import Display
    from study.labelling.new_classes import find_images, label_images, read_classes
    from study.labelling.stored_model import load_model

    with Display() as display:
        classes = read_classes(
            None if support is None else Path(support),
            None if descriptions is None else Path(descriptions),
        )
        files = find_images([Path(p) for p in ([images] if isinstance(images, _Path) else images)])
        stored = load_model(Path(study_dir), method, classes.shots, cell or {}, seed)
        why = " (the best on validation)" if seed is None else ""
        display.say(f"Using {stored}{why}. --cell and --seed choose another.")
        return label_images(stored, classes, files, display.preparing)


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m study.predict",
        description="Label images of new classes with a finished study's model. Prints CSV.",
        epilog="Exit codes: 0 done, 2 bad input, 130 stopped.",
    )
    add = parser.add_argument
    add("study", metavar="STUDY_DIR", help="a folder that study.run wrote")
    add("images", nargs="*", default=[], metavar="IMAGE_OR_DIR", help="the images to label")
    add("--method", required=True, metavar="NAME", help="as the study file names it")
    add("--support", metavar="DIR", help="a subfolder of example images for each class")
    add("--descriptions", metavar="FILE", help="default: descriptions.csv in --support, if any")
    add(
        "--cell",
        action="append",
        nargs="+",
        default=[],
        metavar="AXIS=VALUE",
        help="a point of the grid (default: full language, and the nearest in shots)",
    )
    add("--seed", type=int, metavar="N", help="default: the best on validation")
    arguments = parser.parse_intermixed_args(argv)
    arguments.axes = {}
    for words in arguments.cell:
        for place, word in enumerate(words):
            if place and Path(word).exists():  # --cell also swallows the images that follow it.
                arguments.images = [*arguments.images, word]
            elif pair := re.fullmatch(r"\s*(\w+)\s*=(.+)", word):
                arguments.axes[pair[1]] = pair[2]
            else:
                parser.error(f"--cell: {word!r} is neither AXIS=VALUE, as in shots=5, nor an image")
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse_arguments(argv)

    def body() -> int:
        frame = predict(
            arguments.study,
            arguments.method,
            arguments.support,
            arguments.images,
            descriptions=arguments.descriptions,
            cell=arguments.axes,
            seed=arguments.seed,
        )
        rows = [frame.columns, *frame.itertuples(index=False, name=None)]
        try:
            csv.writer(sys.stdout, lineterminator="\n").writerows(
                map(escape_formula, row) for row in rows
            )
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COMPLETE

    return exit_code(body)


if __name__ == "__main__":
    sys.exit(main())
