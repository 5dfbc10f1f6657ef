"""What a run prints, and copies to MLflow, when it ends."""

from dataclasses import dataclass
from pathlib import Path

from analysis.figures import write_figures
from analysis.records import Value
from analysis.render.latex import as_latex
from analysis.render.spreadsheet import as_csv
from analysis.report import write_report
from analysis.stats.comparisons import leaders
from analysis.stats.results import Study
from analysis.stats.sweeps import main_point
from analysis.tables import _study_tables
from analysis.tabulate import captions
from analysis.tabulate.rows import cell_rows


@dataclass(frozen=True)
class CellScore:
    """One of the manifest's cells, so one split of the classes. Accuracies are percent."""

    mean: float
    ci95: float | None
    """Half the width of the interval over its seeds. None for one seed."""
    seeds: int
    settings: dict[str, Value]
    """Those on which all its seeds agree."""


def answer(folder: Path) -> list[str]:
    """The study's answer, as paragraphs of plain text."""
    study = Study(folder)
    best, _ = leaders(study.at(main_point(study)).values())
    return [f"{captions.cell_name(result)} has the highest accuracy." for result in best]


def cell_scores(folder: Path) -> dict[str, CellScore]:
    """By the cell's id, for each cell that has a result."""
    return {
        result.cell.id: CellScore(
            found.mean, found.half_width, found.seeds, result.cell.settings or {}
        )
        for result in Study(folder).results
        if (found := result.estimate)
    }


def write_outputs(folder: Path) -> list[Path]:
    """Write the report, which is returned first, its figures, and the tables as CSV and LaTeX."""
    study = Study(folder)
    tables = {
        study.store.folder / "tables/results.csv": as_csv(cell_rows([study], "seeds", None, False)),
        study.store.folder / "tables/results.tex": "\n\n".join(map(as_latex, _study_tables(study))),
    }
    for path, text in tables.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return [write_report(folder), *tables, *write_figures(folder)]
