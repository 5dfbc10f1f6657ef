"""`python -m analysis.tables`: a study's results as text, Markdown, LaTeX or CSV."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from analysis import command
from analysis.measures.comparisons import check_pairs, find_reference
from analysis.measures.overall import rankings
from analysis.render.latex import as_latex
from analysis.render.layout import as_markdown, as_text
from analysis.render.spreadsheet import as_csv, table_as_csv
from analysis.stats.pivot import pivot
from analysis.stats.results import Interval, Study, UsageError
from analysis.stats.selection import Where, open_studies
from analysis.tabulate.choice import chosen_tables, default_tables
from analysis.tabulate.overall import overall_tables
from analysis.tabulate.rows import cell_rows, overall_rows

__all__ = ["summary", "table"]

_FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": table_as_csv}


def summary(folder: Path) -> str:
    """The default text tables of the study in `folder`."""
    return table(folder)


def table(
    *folders: str | Path,
    format: str = "text",
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    where: Where | None = None,
    overall: bool = False,
    against: str | None = None,
    margin: float | None = None,
    interval: Interval | None = None,
    split: str | None = None,
) -> str:
    """What the command prints with the options of these names."""
    if format not in _FORMATS:
        raise UsageError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}.")
    studies = open_studies(folders, split, interval, where)
    return _render(studies, format, _names(rows), _names(columns), overall, against, False, margin)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_intermixed_args(argv)

    def work() -> list[Study]:
        where = _filter(arguments.where)
        studies = open_studies(arguments.folders, arguments.split, arguments.interval, where)
        layout = _names(arguments.rows), _names(arguments.columns), arguments.overall
        paired = arguments.against, arguments.against_full_language, arguments.margin
        print(_render(studies, arguments.format, *layout, *paired).removesuffix("\n"))
        return studies

    return command.run(work)


def _parser() -> argparse.ArgumentParser:
    parser = command.parser("tables", "Print the results of studies, finished or still running.")
    parser.add_argument(
        "--format",
        choices=list(_FORMATS),
        default="text",
        type=str.lower,
        help="latex needs booktabs; csv has one row per cell (default: text)",
    )
    parser.add_argument(
        "--interval",
        choices=["splits", "seeds", "episodes"],
        type=str.lower,
        help="Student's t over class splits (the default where there are several) or seeds, or "
        "the papers' 1.96 sd/sqrt(episodes)",
    )
    parser.add_argument("--split", metavar="NAME", help="one test split (default: their mean)")
    parser.add_argument(
        "--where",
        metavar="AXIS=VALUE[,VALUE]",
        action="append",
        default=[],
        help="keep these values of an axis, and the methods that ignore it; may repeat",
    )
    for side, example in (("rows", "method,language"), ("columns", "dataset,shots")):
        parser.add_argument(
            f"--{side}",
            metavar="AXIS[,AXIS]",
            action="append",
            default=[],
            help=f"print one table, with these {side}, as in {example}",
        )
    parser.add_argument(
        "--overall", action="store_true", help="each method's mean and rank across the data sets"
    )
    paired = parser.add_mutually_exclusive_group()
    paired.add_argument(
        "--against",
        metavar="REFERENCE",
        help="add paired differences from a method, from AXIS=VALUE (as in encoder=dino), or from "
        "no-language, which is each method's control",
    )
    paired.add_argument(
        "--against-full-language",
        action="store_true",
        help="add each ablation's paired difference from the same method with full language",
    )
    parser.add_argument(
        "--margin", metavar="POINTS", type=float, help="test whether each difference is within this"
    )
    return parser


def _render(
    studies: Sequence[Study],
    format: str,
    rows: Sequence[str],
    columns: Sequence[str],
    overall: bool,
    against: str | None,
    against_full_language: bool,
    margin: float | None,
) -> str:
    reference = find_reference(studies, against, against_full_language, margin, overall)
    if reference and not overall:
        check_pairs(studies, reference)
    if overall:
        if rows or columns:
            raise UsageError(
                "--overall has its own rows and columns. Choose among them with --where."
            )
        ranked = rankings(studies)
        if format == "csv":
            return as_csv(overall_rows(ranked, reference, margin))
        tables = overall_tables(ranked, reference, margin)
    elif rows or columns:
        tables = chosen_tables(pivot(studies, rows, columns), reference, margin)
    elif format == "csv":
        return as_csv(cell_rows(studies, reference, margin))
    else:
        tables = default_tables(studies, reference, margin)
    return "\n\n".join(map(_FORMATS[format], tables))


def _names(written: str | Sequence[str]) -> list[str]:
    joined = written if isinstance(written, str) else ",".join(written)
    return [name.strip() for name in joined.split(",") if name.strip()]


def _filter(conditions: Sequence[str]) -> Where:
    where: dict[str, list[str]] = {}
    for condition in conditions:
        axis, _, values = condition.partition("=")
        if not _names(values):
            raise UsageError(f"--where {condition}: give an axis and values, as in shots=1,5.")
        where.setdefault(axis.strip(), []).extend(_names(values))
    return where


if __name__ == "__main__":
    sys.exit(main())
