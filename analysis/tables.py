"""`python -m analysis.tables`: a study's results as text, Markdown, LaTeX or CSV."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from analysis import command
from analysis.render.latex import as_latex
from analysis.render.layout import Table, as_markdown, as_text
from analysis.stats.comparisons import find_method
from analysis.stats.results import Interval, Study, UsageError, find_studies
from analysis.stats.sweeps import sweeps
from analysis.tabulate.accuracy import split_table, studies_table, sweep_table
from analysis.tabulate.differences import ablation_table, method_table
from analysis.tabulate.published import published_table
from analysis.tabulate.rows import as_csv, cell_rows
from analysis.tabulate.settings import settings_table

__all__ = ["summary"]

_FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}


def summary(folder: Path) -> str:
    """The default text tables of the study in `folder`."""
    return "\n\n".join(map(as_text, _study_tables(Study(Path(folder)))))


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser("tables", "Print the results of studies, finished or still running.")
    parser.add_argument(
        "--format",
        choices=[*_FORMATS, "csv"],
        default="text",
        type=str.lower,
        help="latex needs booktabs; csv has one row per cell (default: text)",
    )
    parser.add_argument(
        "--interval",
        choices=["seeds", "episodes"],
        default="seeds",
        type=str.lower,
        help="Student's t over seeds (default), or the papers' 1.96 sd/sqrt(episodes)",
    )
    parser.add_argument("--split", metavar="NAME", help="one test split (default: their mean)")
    paired = parser.add_mutually_exclusive_group()
    paired.add_argument(
        "--against", metavar="METHOD", help="add each method's paired difference from METHOD"
    )
    paired.add_argument(
        "--against-full-language",
        action="store_true",
        help="add each ablation's paired difference from the same method with full language",
    )
    arguments = parser.parse_intermixed_args(argv)
    return command.run(lambda: _print(arguments))


def _print(arguments: argparse.Namespace) -> list[Study]:
    studies = [Study(folder, arguments.split) for folder in find_studies(arguments.folders)]
    against = None if arguments.against is None else find_method(studies, arguments.against)
    interval, against_full = arguments.interval, arguments.against_full_language
    if against_full and not any(ablation_table(sweep) for s in studies for sweep in sweeps(s)):
        raise UsageError(
            "No method has both full language and an ablation. Add them to the study file's "
            "grid, as in `language: [full, shuffled_captions]`."
        )
    if arguments.format == "csv":
        sys.stdout.write(as_csv(cell_rows(studies, interval, against, against_full)))
        return studies
    methods = [method for study in studies for method in study.manifest.methods]
    tables = [studies_table(studies, interval)] if len(set(methods)) < len(methods) else []
    for study in studies:
        tables += _study_tables(study, interval, against, against_full)
    print("\n\n".join(map(_FORMATS[arguments.format], tables)))
    return studies


def _study_tables(
    study: Study,
    interval: Interval = "seeds",
    against: str | None = None,
    against_full: bool = False,
) -> list[Table]:
    tables: list[Table | None] = []
    for sweep in sweeps(study):
        tables.append(sweep_table(sweep, interval))
        if against:
            tables.append(method_table(sweep, against))
        if against_full:
            tables.append(ablation_table(sweep))
    if len(study.splits) > 1:
        tables.append(split_table(study, interval))
    tables += [published_table(study, interval), settings_table(study)]
    return [table for table in tables if table and table.rows]


if __name__ == "__main__":
    sys.exit(main())
