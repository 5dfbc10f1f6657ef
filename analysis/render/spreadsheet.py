"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Sequence

from analysis.records import Value

Row = dict[str, Value]


def column_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def as_csv(rows: Sequence[Row]) -> str:
    names = column_names(rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escape_formula, names))
    writer.writerows([escape_formula(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def escape_formula(value: Value) -> Value:
    """Text that a spreadsheet will not run as a formula."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", "\n")
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
