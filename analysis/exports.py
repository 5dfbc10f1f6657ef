"""What a run prints, and copies to MLflow, when it ends."""

from dataclasses import dataclass
from pathlib import Path

from analysis.records import Value
from analysis.render.latex import as_latex
from analysis.render.spreadsheet import as_csv
from analysis.stats.results import Study, spelled
from analysis.stats.selection import all_results
from analysis.tabulate.choice import default_tables
from analysis.tabulate.rows import cell_rows
from analysis.wording.answer import answer_paragraphs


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
    return answer_paragraphs(Study(folder))


def cell_scores(folder: Path) -> dict[str, CellScore]:
    """By the cell's id, for each cell that has a result."""
    whole = Study(folder)
    numbers = {number for result in whole.results for number in result.cells}
    views = [
        Study(folder, where={"class_split": {spelled(n)}}) for n in numbers if len(numbers) > 1
    ]
    scores = {}
    for result in all_results(views or [whole]):
        if found := result.estimate:
            first, *others = (trial.settings for trial in result.trials.values())
            shared = {n: at for n, at in first.items() if all(o.get(n) == at for o in others)}
            scores[result.cell.id] = CellScore(found.mean, found.half_width, found.samples, shared)
    return scores


def write_outputs(folder: Path) -> list[Path]:
    """Write the report, which is returned first, its figures, and the tables as CSV and LaTeX."""
    from analysis.page.document import report_figures, save_page
    from analysis.plots.files import save_figures

    study = Study(folder)
    figures, left_out = report_figures(study)
    tables = {
        "results.csv": as_csv(cell_rows([study])),
        "results.tex": "\n\n".join(map(as_latex, default_tables([study]))) + "\n",
    }
    written = [save_page(study, figures, left_out)]
    (study.store.folder / "tables").mkdir(exist_ok=True)
    for name, text in tables.items():
        written.append(study.store.folder / "tables" / name)
        written[-1].write_text(text, encoding="utf-8")
    return written + save_figures(study, figures)
