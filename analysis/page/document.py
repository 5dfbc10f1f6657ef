"""The whole page."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from analysis.measures.comparisons import CONTROLS, FULL_LANGUAGE
from analysis.measures.overall import rankings
from analysis.measures.searches import placed_searches
from analysis.page import embedding
from analysis.page.data import data_views, decoded_views
from analysis.page.mistakes import mistakes_views
from analysis.page.searches import search_tables
from analysis.plots.files import Drawing, draw
from analysis.plots.gallery import gallery
from analysis.render.latex import as_latex
from analysis.render.layout import Table, slug
from analysis.render.spreadsheet import as_csv, table_as_csv
from analysis.stats.results import Study
from analysis.stats.sweeps import sweeps
from analysis.tabulate.accuracy import split_tables, sweep_table
from analysis.tabulate.diagnostics import failed_trials
from analysis.tabulate.differences import UNTUNED, encoder_table, study_differences
from analysis.tabulate.overall import overall_tables
from analysis.tabulate.published import published_table
from analysis.tabulate.rows import cell_rows, search_rows
from analysis.tabulate.settings import settings_table
from analysis.tabulate.spread import seeds_table, variance_table
from analysis.wording import notes
from analysis.wording.answer import MARGIN, answer_paragraphs
from analysis.wording.phrases import cell_name, data_names, skipped_sentences
from analysis.wording.searches import search_warnings

_MOST_OF_A_KIND = 2
_MOST_BY_KIND = {"settings": 6, "episode": 1}


def report_figures(study: Study) -> tuple[list[Drawing], dict[str, list[str]]]:
    """The first few of each kind, and by section the names of the rest."""
    drawings, kinds = [], Counter[str]()
    left_out: dict[str, list[str]] = {}
    for section, sketch in gallery(study):
        kinds[sketch.kind] += 1
        if kinds[sketch.kind] <= _MOST_BY_KIND.get(sketch.kind, _MOST_OF_A_KIND):
            drawings.append(draw(section, sketch))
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
        warnings=_warnings(study),
        skipped=skipped_sentences(study.manifest.skipped),
        results_csv=as_csv(cell_rows([study])),
        tables={name: list(filter(None, found)) for name, found in _tables(study).items()},
        mistakes=list(mistakes_views(study)),
        datasets=data_views(study),
        decoded=decoded_views(study),
        searches=search_tables(study),
        trials_csv=as_csv(list(search_rows(study))),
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


def _warnings(study: Study) -> dict[str, list[str]]:
    results = study.results
    return {
        "Left out of ranks and tests, since queries affect each other": [
            f"{cell_name(r)}: {r.leak}" for r in results if r.leak
        ],
        "Cells without a full result": [
            f"{cell_name(result)}: {notes.absence(result)}" for result in results if result.missing
        ],
        "Searches that were still improving": search_warnings(study),
    }


def _tables(study: Study) -> dict[str, Sequence[Table | None]]:
    """By section."""
    several = len(study.values["dataset"]) > 1
    return {
        "results": [*map(sweep_table, sweeps(study)), *split_tables(study)],
        "overall": overall_tables(rankings([study])) if several else [],
        "differences": [
            *(
                study_differences(study, each, MARGIN)
                for each in (CONTROLS, FULL_LANGUAGE, UNTUNED)
            ),
            encoder_table(study, MARGIN, everywhere=True),
        ],
        "published": [published_table(study)],
        "seeds": [variance_table(study), seeds_table(study.results)],
        "search": [settings_table(study)],
        "failed": [failed_trials(study)],
    }


def _provenance(study: Study) -> dict[str, Any]:
    keys = {
        key
        for result in study.results
        for cell in result.cells.values()
        for key in cell.trials.values()
    }
    for placed in placed_searches(study):
        keys.update(placed.search.trials, *placed.search.finalists.values())
    trials = list(filter(None, map(study.trial, sorted(keys))))
    versions = {f"{name} {number}" for trial in trials for name, number in trial.versions.items()}
    config = io.StringIO()
    YAML().dump(study.manifest.config, config)
    return {
        "config": config.getvalue(),
        "versions": sorted(versions),
        "devices": sorted({trial.device for trial in trials if trial.device}),
        "trials": len(trials),
        "minutes": sum(trial.seconds for trial in trials) / 60,
    }
