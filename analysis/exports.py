"""What a run prints, and copies to MLflow, when it ends."""

from dataclasses import dataclass
from pathlib import Path

from analysis.measures.decisions import decisions
from analysis.records import Manifest, Value
from analysis.render.latex import as_latex
from analysis.render.spreadsheet import as_csv
from analysis.stats.results import Result, Study
from analysis.tabulate.choice import default_tables
from analysis.tabulate.rows import cell_rows
from analysis.wording.answer import answer_paragraphs
from analysis.wording.verdicts import decision_name


@dataclass(frozen=True)
class CellScore:
    """One of the manifest's cells, so one split of the classes. Accuracies are percent."""

    mean: float
    ci95: float | None
    """Half the width of the interval over its seeds. None for one seed."""
    seeds: int
    settings: dict[str, Value]
    """Those on which all its seeds agree."""


@dataclass(frozen=True)
class Verdict:
    """Where one comparison of `decide` stands at its last look. Differences are in points."""

    name: str
    difference: float | None
    half_width: float | None
    new_classes: float | None
    """Half the width of the interval for new classes."""
    samples: int
    verdict: str
    open: bool
    """One more round could decide it."""
    history: list[tuple[int, float, float | None]]
    """Each look's samples, difference and half-width."""


def standings(folder: Path, manifest: Manifest | None = None) -> list[Verdict]:
    """In the question's order. `manifest` stands in for the stored one."""
    found = []
    for each in decisions(Study(folder, manifest=manifest)):
        history = [(look.samples, look.mean, look.half_width) for look in each.looks]
        _, mean, half_width = history[-1] if history else (0, None, None)
        wider = each.last.new_half_width if each.last else None
        state = each.samples, each.verdict, each.open
        found.append(Verdict(decision_name(each), mean, half_width, wider, *state, history))
    return found


def answer(folder: Path) -> list[str]:
    """The study's answer, as paragraphs of plain text."""
    return answer_paragraphs(Study(folder))


def cell_scores(folder: Path) -> dict[str, CellScore]:
    """By the cell's id, for each cell that has a result."""
    study, scores = Study(folder, interval="seeds", plain=True), {}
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
