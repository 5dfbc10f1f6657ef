"""`python -m analysis.report`: a whole study as one self-contained HTML file."""

import base64
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from analysis import command
from analysis.measures.comparisons import CONTROLS, FULL_LANGUAGE
from analysis.measures.searches import placed_searches
from analysis.render.latex import as_latex
from analysis.render.layout import Table
from analysis.stats.results import Study
from analysis.stats.selection import open_studies
from analysis.stats.sweeps import sweeps
from analysis.tabulate.accuracy import split_tables, sweep_table
from analysis.tabulate.diagnostics import failed_trials, hardest_classes
from analysis.tabulate.differences import encoder_table, study_differences
from analysis.tabulate.published import published_table
from analysis.tabulate.settings import edge_warnings, settings_table
from analysis.wording import notes, phrases

__all__ = ["write_report"]


def write_report(folder: Path) -> Path:
    """Write `folder/report.html` from the trials finished so far, and return its path."""
    return _write(Study(Path(folder)))


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser("report", "Write each study's report to STUDY_DIR/report.html.")
    folders = parser.parse_args(argv).folders

    def work() -> list[Study]:
        studies = open_studies(folders)
        for study in studies:
            print(_write(study))
        return studies

    return command.run(work)


def _write(study: Study) -> Path:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from analysis.plots.gallery import gallery

    figures: dict[str, list[dict[str, str]]] = {}
    for section, sketch in gallery(study):
        plot = sketch.draw()
        image = _base64(plot.render("png", dpi=240))
        figures.setdefault(section, []).append({"image": image, "caption": plot.caption})
    accuracy = [sweep_table(sweep) for sweep in sweeps(study)]
    environment = Environment(
        loader=PackageLoader("analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        manifest=study.manifest,
        generated=any(result.card.generated for result in study.results),
        data=phrases.data_names(study.results),
        sample=notes.sample(study.results),
        unfinished=[
            f"{phrases.cell_name(result)}: {notes.absence(result)}"
            for result in study.results
            if result.missing
        ],
        edges=edge_warnings(study),
        accuracy=accuracy + split_tables(study),
        differences=[table for table in _differences(study) if table],
        published=published_table(study),
        settings=settings_table(study),
        hardest=[
            hardest_classes(found, split)
            for column in study.by_dataset(study.headline).values()
            if (found := [r for r in column.values() if r.trials])
            for split in found[0].splits
        ],
        failed=failed_trials(study),
        decoded=list(_decoded(study)),
        figures=figures,
        latex=as_latex,
        **_provenance(study),
    )
    path = study.store.folder / "report.html"
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(page, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def _differences(study: Study) -> Iterator[Table | None]:
    yield from (study_differences(study, each, None) for each in (CONTROLS, FULL_LANGUAGE))
    yield encoder_table(study, None, everywhere=True)


def _decoded(study: Study) -> Iterator[dict[str, Any]]:
    """One seed's sample for each cell that has a decoder."""
    for result in study.results:
        for (_, seed), trial in list(result.trials.items())[:1]:
            folder = study.store.trial_folder(trial.key)
            samples = [
                {
                    "name": said.name,
                    "text": said.text,
                    "image": said.image and _base64((folder / Path(said.image).name).read_bytes()),
                }
                for said in study.store.decoded(trial.key)
            ]
            if samples:
                yield {"title": f"{phrases.cell_name(result)}, seed {seed}", "samples": samples}


def _provenance(study: Study) -> dict[str, Any]:
    from ruamel.yaml import YAML

    searched = (t for each in placed_searches(study) for _, t in study.search_trials(each.search))
    seeded = (trial for result in study.results for trial in result.trials.values())
    trials = list({trial.key: trial for trial in (*searched, *seeded)}.values())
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


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


if __name__ == "__main__":
    sys.exit(main())
