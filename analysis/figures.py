"""`python -m analysis.figures`: a study's figures as PDF and PNG."""

import sys
from collections.abc import Sequence
from pathlib import Path

from analysis import command
from analysis.render.layout import one_line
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
    from analysis.plots.gallery import gallery

    folder = study.store.folder / "figures"
    folder.mkdir(exist_ok=True)
    written, captions = [], []
    for _, sketch in gallery(study):
        plot = sketch.draw()
        captions.append(f"{sketch.name}\n{one_line(plot.caption)}\n")
        for kind in ("pdf", "png"):
            written.append(folder / f"{sketch.name}.{kind}")
            written[-1].write_bytes(plot.render(kind))
    written.append(folder / "captions.txt")
    written[-1].write_text("\n".join(captions), encoding="utf-8")
    return written


if __name__ == "__main__":
    sys.exit(main())
