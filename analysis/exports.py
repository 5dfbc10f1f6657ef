"""What a run prints, and copies to MLflow, when it ends."""

from dataclasses import dataclass
from pathlib import Path

from analysis.records import Value
from analysis.render.latex import as_latex
from analysis.render.spreadsheet import as_csv
from analysis.stats.results import Result, Study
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
    study, scores = Study(folder, interval="seeds"), {}
    for cell in study.manifest.cells:
        result = Result(study, [cell])
        if found := result.estimate:
            first, *others = (trial.settings for trial in result.trials.values())
            shared = {n: at for n, at in first.items() if all(o.get(n) == at for o in others)}
            scores[cell.id] = CellScore(found.mean, found.half_width, found.samples, shared)
    return scores


def write_outputs(folder: Path, photos: bool = True) -> list[Path]:
    """Write the report, which is returned first, its figures, and the tables as CSV and LaTeX.

    Without `photos`, no file returned holds one: the report among them is a copy in `scratch`.
    """
    from analysis.page.document import report_figures, save_page
    from analysis.plots.files import save_figures

    study = Study(folder)
    figures, left_out = report_figures(study)
    tables = {
        "results.csv": as_csv(cell_rows([study])),
        "results.tex": "\n\n".join(map(as_latex, default_tables([study]))) + "\n",
    }
    written = [save_page(study, figures, left_out), *save_figures(study, figures)]
    (study.store.folder / "tables").mkdir(exist_ok=True)
    for name, text in tables.items():
        written.append(study.store.folder / "tables" / name)
        written[-1].write_text(text, encoding="utf-8")
    if photos:
        return written
    private = {each.name for each in figures if each.kind == "episode"}
    copy = save_page(study, [f for f in figures if f.name not in private], left_out, photos=False)
    return [copy, *(path for path in written[1:] if path.stem not in private)]
