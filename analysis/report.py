"""`python -m analysis.report`: a whole study as one self-contained HTML file."""

import base64
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from analysis import command
from analysis.render.latex import as_latex
from analysis.render.layout import Table
from analysis.stats.comparisons import BASELINES
from analysis.stats.results import Study, find_studies
from analysis.stats.sweeps import sweeps
from analysis.tabulate import captions
from analysis.tabulate.accuracy import split_table, sweep_table
from analysis.tabulate.diagnostics import failed_trials, hardest_classes
from analysis.tabulate.differences import ablation_table, method_table
from analysis.tabulate.published import published_table
from analysis.tabulate.settings import edge_warnings, settings_table

__all__ = ["write_report"]


def write_report(folder: Path) -> Path:
    """Write `folder/report.html` from the trials finished so far, and return its path."""
    return _write(Study(Path(folder)))


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser("report", "Write each study's report to STUDY_DIR/report.html.")
    folders = parser.parse_args(argv).folders

    def work() -> list[Study]:
        studies = [Study(folder) for folder in find_studies(folders)]
        for study in studies:
            print(_write(study))
        return studies

    return command.run(work)


def _write(study: Study) -> Path:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from analysis.plots.gallery import gallery

    figures: dict[str, list[dict[str, str]]] = {}
    for section, plot in gallery(study):
        image = _base64(plot.render("png", dpi=240))
        figures.setdefault(section, []).append({"image": image, "caption": plot.caption})
    accuracy = [sweep_table(sweep, "seeds") for sweep in sweeps(study)]
    environment = Environment(
        loader=PackageLoader("analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        manifest=study.manifest,
        generated=study.card.generated,
        data=captions.data_name(study),
        sample=captions.sample(study),
        unfinished=[
            f"{captions.cell_name(result)}: {captions.absence(result)}"
            for result in study.results
            if result.missing
        ],
        edges=edge_warnings(study),
        accuracy=accuracy + ([split_table(study, "seeds")] if len(study.splits) > 1 else []),
        differences=[table for table in _differences(study) if table],
        published=published_table(study, "seeds"),
        settings=settings_table(study),
        hardest=list(hardest_classes(study)),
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
    """Against each baseline that the study has a language-using counterpart of."""
    baselines = dict.fromkeys(BASELINES[m] for m in study.manifest.methods if m in BASELINES)
    for sweep in sweeps(study):
        if sweep.axis == "language":
            yield ablation_table(sweep)
        if sweep.axis != "descriptions":
            yield from (method_table(sweep, m) for m in baselines)


def _decoded(study: Study) -> Iterator[dict[str, Any]]:
    """One seed's sample for each cell that has a decoder."""
    for result in study.results:
        for seed, trial in list(result.trials.items())[:1]:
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
                yield {"title": f"{captions.cell_name(result)}, seed {seed}", "samples": samples}


def _provenance(study: Study) -> dict[str, Any]:
    from ruamel.yaml import YAML

    searched = (t for search in study.searches.values() for _, t in study.search_trials(search))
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
