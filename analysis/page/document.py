"""The whole page."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from analysis.measures.comparisons import CONTROLS, MARGIN
from analysis.measures.overall import rankings
from analysis.measures.searches import search_seconds
from analysis.page import embedding
from analysis.page.data import data_views, decoded_views
from analysis.page.mistakes import mistakes_views
from analysis.page.warnings import report_warnings
from analysis.plots.files import Drawing, FigureCache
from analysis.plots.gallery import gallery
from analysis.render.latex import as_latex
from analysis.render.layout import Table, slug
from analysis.render.spreadsheet import as_csv, table_as_csv
from analysis.stats.results import DETAILED_RUNS, Study
from analysis.tabulate.choice import sections
from analysis.tabulate.diagnostics import failed_trials
from analysis.tabulate.overall import overall_tables
from analysis.tabulate.rows import cell_rows, search_rows
from analysis.tabulate.searches import search_tables
from analysis.tabulate.spread import seeds_table
from analysis.wording import notes
from analysis.wording.answer import answer_paragraphs
from analysis.wording.phrases import data_names, duration, skipped_sentences

_MOST_OF_A_KIND = 2
_MOST_BY_KIND = {"settings": 6, "episode": 1}


def report_figures(study: Study) -> tuple[list[Drawing], dict[str, list[str]]]:
    """The first few of each kind, and by section the names of the rest."""
    drawings, kinds, cache = [], Counter[str](), FigureCache(study)
    left_out: dict[str, list[str]] = {}
    for section, sketch in gallery(study):
        kinds[sketch.kind] += 1
        if kinds[sketch.kind] <= _MOST_BY_KIND.get(sketch.kind, _MOST_OF_A_KIND):
            drawings.append(cache.drawing(section, sketch))
        else:
            left_out.setdefault(section, []).append(sketch.name)
    return drawings, left_out


def save_page(
    study: Study, figures: Sequence[Drawing], left_out: dict[str, list[str]], photos: bool = True
) -> Path:
    environment = Environment(
        loader=PackageLoader("analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_uri": embedding.data_uri,
        "preview_uri": embedding.preview_uri,
        "slug": slug,
        "csv": table_as_csv,
        "latex": as_latex,
    }
    page = environment.get_template("report.html").render(
        manifest=study.manifest,
        figures=figures,
        with_photos=photos,
        left_out=left_out,
        answer=answer_paragraphs(study),
        data=data_names(study.results),
        generated=[card.label for card in study.manifest.cards.values() if card.generated],
        warnings=report_warnings(study),
        skipped=skipped_sentences(study.manifest.skipped),
        results_csv=as_csv(cell_rows([study])),
        tables={name: list(filter(None, found)) for name, found in _tables(study).items()},
        mistakes=list(mistakes_views(study)),
        datasets=data_views(study),
        decoded=decoded_views(study),
        searches=search_tables(study),
        trials_csv=as_csv(list(search_rows(study, DETAILED_RUNS))),
        training=notes.training_budget(study.results),
        **_provenance(study),
    )
    path = (study.store.folder if photos else study.store.scratch) / "report.html"
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(page, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def _tables(study: Study) -> dict[str, list[Table | None]]:
    """By section."""
    found = sections(study, CONTROLS, MARGIN, brief=False)
    found["seeds"].append(seeds_table(study))
    if len(study.values["dataset"]) > 1:
        found["overall"] = [*overall_tables(rankings([study]))]
    return found | {"failed": [failed_trials(study)]}


def _provenance(study: Study) -> dict[str, Any]:
    trials = study.run_trials().values()
    seconds = [trial.seconds for trial in trials]
    seconds += search_seconds(study, study.manifest.searches)
    versions = {f"{name} {number}" for trial in trials for name, number in trial.versions.items()}
    config = io.StringIO()
    YAML().dump(study.manifest.config, config)
    return {
        "config": config.getvalue(),
        "versions": sorted(versions),
        "devices": sorted({trial.device for trial in trials if trial.device}),
        "trials": len(seconds),
        "duration": duration(sum(seconds)),
        "detailed_runs": DETAILED_RUNS,
    }
