"""Which tables a study gets, in what order."""

from collections.abc import Sequence

from analysis.measures.comparisons import Reference, families
from analysis.render.layout import Table
from analysis.stats.pivot import Pivot
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import sweeps
from analysis.tabulate.accuracy import pivot_table, split_tables, studies_table, sweep_table
from analysis.tabulate.differences import (
    UNTUNED,
    difference_table,
    encoder_table,
    method_differences,
    study_differences,
)
from analysis.tabulate.published import published_table
from analysis.tabulate.settings import settings_table
from analysis.tabulate.spread import variance_table


def default_tables(
    studies: Sequence[Study], reference: Reference | None = None, margin: float | None = None
) -> list[Table]:
    methods = [method for study in studies for method in study.methods]
    tables: list[Table | None] = (
        [studies_table(studies)] if len(set(methods)) < len(methods) else []
    )
    for study in studies:
        for sweep in sweeps(study):
            tables.append(sweep_table(sweep))
            if reference and reference.axis == "method":
                tables.append(method_differences(sweep, reference, margin))
        if reference and reference.axis != "method":
            tables.append(study_differences(study, reference, margin))
        if not reference or reference.axis != "encoder":
            tables.append(encoder_table(study, margin))
        if reference != UNTUNED:
            tables.append(study_differences(study, UNTUNED, margin))
        tables += [*split_tables(study), published_table(study)]
        tables += [variance_table(study)] if study.class_splits > 1 else []
        tables.append(settings_table(study))
    return [table for table in tables if table and table.rows]


def chosen_tables(pivot: Pivot, reference: Reference | None, margin: float | None) -> list[Table]:
    """The one table, and then each study's differences among its results."""
    tables: list[Table | None] = [pivot_table(pivot)]
    shown = set(pivot.results.values())
    for study in dict.fromkeys(result.study for result in pivot.results.values()):
        found, listed = [], set[tuple[Result, Result]]()
        for family in families(study, reference, margin) if reference else ():
            new = [c for c in family if c.result in shown and (c.result, c.reference) not in listed]
            listed.update((c.result, c.reference) for c in new)
            found += [new] if new else []
        tables += [difference_table(found, reference)] if reference else []
    return [table for table in tables if table]
