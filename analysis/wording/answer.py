"""A study's answer in a few sentences: the best method, and what language adds."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from analysis.measures.comparisons import (
    SHUFFLED,
    WRONG_TEXT,
    Contrast,
    controls,
    every_pair,
    family,
    leaders,
    paired,
)
from analysis.measures.decisions import last_look
from analysis.stats.axes import GridPoint
from analysis.stats.intervals import ALPHA, Estimate, holm
from analysis.stats.pooled import Pooled
from analysis.stats.results import Result, Study
from analysis.stats.sweeps import task_points
from analysis.wording import notes
from analysis.wording.phrases import (
    condition,
    data_names,
    difference,
    listing,
    plus_minus,
    points,
    span,
)
from analysis.wording.protocols import protocol_words, task_name
from analysis.wording.searches import training_warnings
from analysis.wording.sizes import what_would_decide
from analysis.wording.verdicts import verdict_paragraphs

MARGIN = 1.0
"""Points. A gain that is shown to be smaller is called none."""
_MOST_TASKS = 4
_BALANCED = " Test classes are far from even, so this goes by the mean of their accuracies."


def answer_paragraphs(study: Study) -> list[str]:
    """Paragraphs of plain text."""
    whole = [_pooled_column(study, point) for point in _answered_points(study)]
    leaking = [row for rows in whole for row in rows if row.leak]
    columns = [
        [row for row in rows if not row.leak and row.first.info.transductive == apart]
        for rows in whole
        for apart in (False, True)
    ]
    results = [r for rows in columns for row in rows for r in row.parts]
    warnings = [f"Left out for failing the leak check: {_labels(leaking)}."] if leaking else []
    if not any(result.trials for result in results):
        return warnings or ["No seed has a result yet, so there is no answer."]
    findings = [" ".join([_best(rows), *_language(rows)]) for rows in columns if rows]
    warnings += [*_lacking_controls(study, results), *notes.failures(study.results)]
    warnings += training_warnings(results)
    own = " ".join(sentence for rows in columns for sentence in _against_rivals(rows))
    scope = _scope(results) + _BALANCED * study.balanced
    paragraphs = [*verdict_paragraphs(study), *findings, scope, " ".join(warnings), own]
    return list(filter(None, paragraphs))


def _answered_points(study: Study) -> list[GridPoint]:
    """The headline with each encoder, with imbalanced queries, and at the most shots."""
    headline, most = study.headline, study.values["shots"][-1]
    found = task_points(study, but="dataset")

    def moved(point: GridPoint) -> set[str]:
        return {name for name, value in point.items() if value != headline[name]}

    near = [point for point in found if moved(point) <= {"encoder"}][: _MOST_TASKS - 1]
    far = [point for point in found if moved(point) == {"shots"} and point["shots"] == most]
    skewed = [point for point in found if moved(point) == {"imbalance"}]
    return near + skewed[:1] + far or found[:1]


def _pooled_column(study: Study, point: GridPoint) -> list[Pooled]:
    """Each method at `point`, on every data set that has any there."""
    columns = study.by_dataset(point)
    rows = (
        [each[method] for each in columns.values() if method in each] for method in study.methods
    )
    return [Pooled(row, list(columns)) for row in rows if row]


def _condition(rows: Sequence[Pooled]) -> str:
    first = rows[0].first
    text = condition([r for row in rows for r in row.parts], but=["dataset", "transductive"])
    text += ", among transductive methods" * first.info.transductive
    return text + ", by balanced accuracy" * first.study.balanced


def _best(rows: Sequence[Pooled]) -> str:
    study, finished = rows[0].first.study, [row for row in rows if row.complete]
    if not finished:
        return f"{_condition(rows)}: no method has every result yet."
    best, close = leaders(finished) if len(finished) > 1 else (finished, [])
    top = best[0].estimate
    assert top is not None
    datasets = len(best[0].datasets)
    mean = f", as a mean of {datasets} data sets" * (datasets > 1)
    score = f"{top.mean:.1f}{plus_minus(top.half_width)}%{mean}"
    verb = "scores" if len(finished) == 1 else f"{'is' if len(best) == 1 else 'are'} best, at"
    text = f"{_condition(rows)}: {_labels(best)} {verb} {score}"
    if close and top.freedom:
        text += f", but not distinguished from {_labels(close)}"
    if study.balanced:
        text += f" (plain accuracy: {fmean(r.score(False) or 0 for r in best[0].parts):.1f}%)"
    lacking = [row for row in rows if len(row.results) < len(row.datasets)]
    return f"{text}." + (
        f" Not ranked, for lack of a data set: {_labels(lacking)}." if lacking else ""
    )


def _against_rivals(rows: Sequence[Pooled]) -> Iterator[str]:
    """Each of the user's own methods against the best of the others."""
    means = {row: row.estimate.mean for row in rows if row.complete and row.estimate}
    ranked = sorted(means, key=lambda row: -means[row])
    own = [row for row in ranked if row.first.info.own]
    others = [row for row in ranked if row not in own]
    tests = every_pair([*others, *own], MARGIN) if own else []
    for row in own:
        rival = next((each for each in others or own if each is not row), None)
        for each in (test for test in tests if {test.result, test.reference} == {row, rival}):
            gap = paired(row, each.reference if each.result is row else each.result)
            assert rival is not None and gap is not None
            verdict = "is not distinguished from"
            if each.distinguished:
                verdict = "is above" if gap.mean > 0 else "is below"
            elif each.equivalent:
                verdict = f"is within {points(MARGIN)} of"
            yield (
                f"{_condition(rows)}: {row.first.label} {verdict} its best rival, "
                f"{rival.first.label} ({difference(gap)} points{_new_classes(gap)})."
            )
            yield from what_would_decide([each], len(tests))


def _new_classes(gap: Estimate) -> str:
    return f";{plus_minus(gap.new_half_width)} for new classes" if gap.new_classes else ""


def _matched_pairs(rows: Sequence[Pooled]) -> Iterator[tuple[Pooled, Pooled]]:
    """Each row with each of its controls, on the data sets where both have a result."""
    for row in rows:
        by_method: dict[str, dict[str, Result]] = {}
        for name, result in row.results.items():
            for control in filter(result.shared_runs, controls(result)):
                by_method.setdefault(control.method, {})[name] = control
        for found in by_method.values():
            names = list(found)
            yield Pooled([row.results[n] for n in names], names), Pooled([*found.values()], names)


def _language(rows: Sequence[Pooled]) -> Iterator[str]:
    pairs = list(_matched_pairs(rows))
    adds, costs = [], []
    within: dict[str, list[str]] = {}
    undecided: dict[str, list[str]] = {}
    unasked = (pair for pair in pairs if not last_look(pair[0].parts, pair[1].parts))
    found = family(unasked, MARGIN)
    for comparison in found:
        gain = comparison.difference
        assert gain is not None
        name, against = _labels([comparison.result]), _against(comparison, len(rows[0].datasets))
        size, against = difference(gain).lstrip("+−"), against + _new_classes(gain)
        if comparison.equivalent or not comparison.distinguished:
            verdict = within if comparison.equivalent else undecided
            verdict.setdefault(name, []).append(f"{difference(gain)} {against}")
        elif gain.mean > 0:
            adds.append(f"{size} points to {name} ({against})")
        else:
            costs.append(f"{name} {size} points ({against})")

    def by_method(verdict: dict[str, list[str]]) -> list[str]:
        return [f"{name} ({'; '.join(gains)})" for name, gains in verdict.items()]

    sentences = {
        "Language adds": adds,
        "Language costs": costs,
        f"Language makes less than {points(MARGIN)} of difference to": by_method(within),
    }
    yield from (f"{opening} {listing(items)}." for opening, items in sentences.items() if items)
    yield from _for_new_classes(found)
    if undecided:
        yield f"The study cannot tell whether language helps {listing(by_method(undecided))}."
        yield from what_would_decide(found, len(found))
    yield from _misled(rows, [control for _, control in pairs if control.first.reads_text])


def _for_new_classes(found: Sequence[Contrast[Pooled]]) -> Iterator[str]:
    """Whether the verdicts for these classes stand on the wider interval too."""
    wider = [each.tested and each.tested.new_classes for each in found]
    signs = holm([each.p if each else None for each in wider])
    sizes = holm([each.p_equivalence(MARGIN) if each else None for each in wider])
    shown = [
        (each.result, (p := size if each.equivalent else sign) is not None and p < ALPHA)
        for each, gap, sign, size in zip(found, wider, signs, sizes, strict=True)
        if gap and each.decided
    ]
    if unshown := [row for row, holds in shown if not holds]:
        which = f" for {_labels(unshown)}" * (len(unshown) < len(shown))
        yield f"For new classes, that is not shown{which}."
    elif shown:
        yield "That holds for new classes of this kind too."


def _misled(rows: Sequence[Pooled], shuffled: Sequence[Pooled]) -> Iterator[str]:
    """A method that trusts wrong text falls below any without text, and that is no gain."""
    baselines = [row for row in rows if not row.first.reads_text]

    def falls_below(control: Pooled) -> bool:
        gaps = [gap.mean for row in baselines if (gap := control.minus(row))]
        return bool(gaps) and max(gaps) < -MARGIN

    if misled := list(filter(falls_below, shuffled)):
        yield (
            f"Shuffled text puts {_labels(misled)} below every method without text, so a gain "
            "against it is partly the harm of wrong text."
        )
    elif shuffled and not baselines and shuffled[0].first.axes["shots"]:
        yield "A gain against shuffled text includes any harm that wrong text does."


def _against(comparison: Contrast[Pooled], datasets: int) -> str:
    control = comparison.reference
    text = "against shuffled text" if control.first.reads_text else f"against {_labels([control])}"
    if len(control.datasets) < datasets:
        text += f", on {data_names(control.parts)} alone"
    if not (control.complete and comparison.result.complete):
        text += ", with seeds missing"
    return text


def _scope(results: Sequence[Result]) -> str:
    first = results[0]
    study, words = first.study, protocol_words(first)
    tested = (len(set(r.card.splits[split].classes)) for r in results for split in r.splits)
    classes = span(tested, words.one if words.counts_labels else f"test {words.one}")
    each = " a split" * (study.class_splits > 1)
    task = f"{task_name(results)} " * (not words.counts_labels)
    sentences = [
        f"This holds for {task.lstrip()}tests on {data_names(results)}, with {classes}{each}, "
        "and says nothing of other data.",
        *notes.inputs(results),
    ]
    if tuned := [result.label for result in results if result.cell.val_shots]:
        sentences.append(f"{listing(tuned)} used further labels for a search.")
    if notes.samples_planned(first) > 1:
        sentences.append(f"Each ± is a 95% interval over {notes.sample(results)}.")
    else:
        sentences.append("One seed gives no interval and no test: raise `seeds`.")
    return " ".join(filter(None, sentences))


def _lacking_controls(study: Study, results: Sequence[Result]) -> Iterator[str]:
    readers = {
        r.method: r for r in results if r.reads_text and r.axes["language"] not in WRONG_TEXT
    }
    controlled = {result.method for result in results if controls(result)}
    lacking = [result for method, result in readers.items() if method not in controlled]
    counterparts = (result.info.counterpart for result in lacking)
    absent = [f"`{name}`" for name in counterparts if name and name not in study.methods]
    # Only where the study asks of language, or a pair's missing half leaves it no answer at all.
    if not lacking or not (len(study.values["language"]) > 1 or (absent and not controlled)):
        return
    yield (
        f"Nothing here shows what language adds to {listing(r.label for r in lacking)}. For the "
        f"control, put `language: [full, {SHUFFLED}]` in the study file's `grid`"
        + (f", or add {listing(absent)} to its `methods`." if absent else ".")
    )


def _labels(rows: Sequence[Pooled]) -> str:
    return listing(row.first.label for row in rows)
