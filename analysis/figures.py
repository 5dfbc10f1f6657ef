"""`python -m analysis.figures`: a study's figures as PDF and PNG."""

import sys
from collections.abc import Sequence
from pathlib import Path

from analysis import command
from analysis.stats.results import Study
from analysis.stats.selection import open_studies

__all__ = ["write_figures"]


def write_figures(folder: Path) -> list[Path]:
    """Write the figures and their captions to `folder/figures`, and return the files."""
    return _write(Study(Path(folder)))


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser("figures", "Write each study's figures to STUDY_DIR/figures.")
    folders = parser.parse_args(argv).folders

    def work() -> list[Study]:
        studies = open_studies(folders)
        for study in studies:
            print(*_write(study), sep="\n")
        return studies

    return command.run(work)


def _write(study: Study) -> list[Path]:
    from analysis.plots.files import draw, save_figures
    from analysis.plots.gallery import gallery

    return save_figures(study, (draw(section, sketch) for section, sketch in gallery(study)))


if __name__ == "__main__":
    sys.exit(main())
