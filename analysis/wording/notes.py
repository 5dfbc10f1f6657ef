"""The sentences of captions. Each is about some results, which may be of several studies."""

from collections import Counter
from collections.abc import Callable, Sequence

from analysis.records import Encoding
from analysis.records.manifest import OWN_FEATURES
from analysis.stats.results import Result
from analysis.wording.phrases import cell_name, count, data_names, listing, place, span
from analysis.wording.protocols import protocol_words

LEAK_MARK = "§"


def by_dataset(results: Sequence[Result], say: Callable[[Sequence[Result]], str]) -> str:
    """What `say` says of them all or, where data sets differ, of each."""
    datasets: dict[tuple[object, str], list[Result]] = {}
    for result in results:
        datasets.setdefault((result.study, result.cell.dataset), []).append(result)
    alike: dict[str, list[Result]] = {}
    for group in datasets.values():
        alike.setdefault(say(group), []).extend(group)
    if len(alike) == 1:
        return next(iter(alike))
    return " ".join(f"{data_names(group)}: {text}" for text, group in alike.items())


def sample_noun(results: Sequence[Result]) -> str:
    """What an interval or a test is over."""
    nouns = ("class split" if r.study.unit == "splits" else "seed" for r in results)
    return listing(nouns, "or")


def samples_planned(result: Result) -> int:
    study = result.study
    return len(result.cells) if study.unit == "splits" else len(study.manifest.seeds)


def samples(result: Result) -> str:
    """Such as "3 seeds and the test images"."""
    fixed = f" and the test {protocol_words(result).fixed_item}s" * result.card.fixed_tasks
    return count(samples_planned(result), sample_noun([result])) + fixed


def sample(results: Sequence[Result]) -> str:
    """The class splits, seeds and episodes behind each figure of one study."""
    first, sizes = results[0], []
    study, words = first.study, protocol_words(first)
    for result in [result for result in results if result.trials] or results:
        if tested := next(iter(result.trials.values()), None):
            sizes.append(sum(tested.test[split].episodes for split in result.splits))
        elif words.counts_labels:
            sizes.append(result.card.splits["test"].images)
        else:
            sizes.append(int(study.config("episodes", "test") or 0) * len(result.splits))
    item = words.test_item
    if first.card.fixed_tasks and not words.counts_labels:
        item = "fixed test task"
    text = f"{count(len(study.manifest.seeds), 'seed')}, {span(sizes, item)} per seed"
    if study.class_splits > 1:
        text = f"{span((len(result.cells) for result in results), 'class split')}, each with {text}"
    elif len(first.card.class_splits) > 1:
        text = f"class split {first.cell.class_split} alone, {text}"
    if len(first.splits) > 1:
        return f"{text} (the mean of splits {listing(first.splits)})"
    return text if first.splits == ["test"] else f"{text} (split {first.splits[0]})"


def interval_name(result: Result, paired: bool = False) -> str:
    if result.study.interval == "episodes" and not paired:
        return "95% interval over one model's episodes (1.96 sd/√n, averaged over seeds)"
    fixed = f" plus the {protocol_words(result).fixed_item}s' sampling variance"
    return (
        f"95% Student's t interval over {sample_noun([result])}s{fixed * result.card.fixed_tasks}"
    )


def uncertainty(results: Sequence[Result], paired: bool = False) -> str:
    def of_one_study(results: Sequence[Result]) -> str:
        first = results[0]
        study, name = first.study, interval_name(first, paired)
        if study.unit == "splits" and (paired or study.interval == "splits"):
            return (
                f"Mean ± {name}; {sample(results)}. It covers the mean over splits of these "
                "classes, and is too narrow for other classes."
            )
        condition = f"conditional on {protocol_words(first).conditional_on}"
        if len(study.manifest.seeds) == 1 and (paired or study.interval == "seeds"):
            return f"{sample(results)}, {condition}. One seed gives no interval."
        return f"Mean ± {name}, {condition}; {sample(results)}."

    studies: dict[object, list[Result]] = {}
    for result in results:
        studies.setdefault((result.study, result.card.fixed_tasks), []).append(result)
    return of_one_study(results) if len(studies) == 1 else by_dataset(results, of_one_study)


def budget(results: Sequence[Result]) -> str:
    """What each method was given: trials of a search, and episodes of training."""
    return " ".join(filter(None, [_search_budget(results), _training_budget(results)]))


def _training_budget(results: Sequence[Result]) -> str:
    episodes: dict[str, set[int]] = {}
    for result in results:
        for trial in result.trials.values():
            if trial.training_episodes:
                episodes.setdefault(result.label, set()).add(trial.training_episodes)
    alike: dict[str, list[str]] = {}
    for label, counts in episodes.items():
        alike.setdefault(span(counts, "episode"), []).append(label)
    parts = [f"{amount} for {listing(labels)}" for amount, labels in alike.items()]
    return f"Training: {'; '.join(parts)}." if parts else ""


def _search_budget(results: Sequence[Result]) -> str:
    searched = [result for result in results if result.searches]
    if not searched:
        return "Settings were not searched."
    trials = span((s.budget for r in searched for s in r.searches.values()), "trial")
    tuned = {result.method for result in searched}
    fixed = [result.label for result in results if result.method not in tuned]
    exception = f" (no search for {listing(fixed)})" if fixed else ""
    apart = ["class split"] * any(len(result.cells) > 1 for result in searched)
    apart += ["seed"] * any(result.cell.seed_searches for result in searched)
    finalists = [len(s.finalists) for r in searched for s in r.searches.values() if s.finalists]
    final = ""
    if finalists:
        final = f" Each search's {span(finalists, 'finalist')} then competed on fresh episodes."
    each = f", with a search for each {listing(apart)}" if apart else ""
    return f"Settings were chosen on validation, in {trials} per search{each}{exception}.{final}"


def text_source(result: Result) -> str | None:
    if not result.reads_text:
        return None
    if result.study.manifest.encoding(result.cell).text_encoder is None and result.language_at_test:
        return "features"
    names_only = result.card.described is False or result.axes["language"] == "names"
    return "class names" if names_only else "descriptions"


def encoders(results: Sequence[Result]) -> str:
    """Which models made the features."""
    frozen = [result for result in results if not _learns_from_pixels(result)]
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in frozen:
        encoding = result.study.manifest.encoding(result.cell)
        groups.setdefault((encoding.encoder, _image_model(encoding)), []).append(result)
    parts = []
    for (name, image), group in groups.items():
        encodings = (r.study.manifest.encoding(r.cell) for r in group if r.language_at_test)
        texts = [e.text_encoder.name for e in encodings if e.text_encoder]
        part = image if name in (image, OWN_FEATURES) else f"{name}, which is {image}"
        if texts:
            part += " (text too)" if set(texts) == {image} else f" (text: {listing(texts)})"
        everywhere = {r.cell.dataset for r in group} == {r.cell.dataset for r in frozen}
        parts.append(part if everywhere else f"{part} for {data_names(group)}")
    sentences = [f"Encoder{'s' * (len(parts) > 1)}: {'; '.join(parts)}."] if parts else []
    if learners := [result for result in results if result not in frozen]:
        some = {r.method for r in learners} & {r.method for r in frozen}
        sentences.append(
            f"No frozen image encoder{' where there is a backbone' * bool(some)}: "
            f"{listing(result.label for result in learners)}, trained on pixels."
        )
    return " ".join(sentences)


def inputs(results: Sequence[Result]) -> list[str]:
    """What the models read, and whether their scores can be trusted."""
    notes = [encoders(results)]
    if named := [result for result in results if result.card.described is False]:
        if features := [result for result in named if text_source(result) == "features"]:
            notes.append(f"The text features of {data_names(features)} came with the data.")
        elif any(result.reads_text for result in named):
            notes.append(f"The text of {data_names(named)} is only class names.")
    leaks = dict.fromkeys(f"{result.label}: {result.leak}" for result in results if result.leak)
    if leaks:
        notes.append(
            f"{LEAK_MARK} May be inflated, since one query can affect another's scores "
            f"({'; '.join(list(leaks)[:3]).rstrip('.')})."
        )
    return notes


def absence(result: Result) -> str:
    """Such as "1 diverged, 2 pending"."""
    return ", ".join(f"{n} {why}" for why, n in Counter(result.missing.values()).items())


def missing_seeds(results: Sequence[Result]) -> list[str]:
    lacking = [result for result in dict.fromkeys(results) if result.missing]
    if not lacking:
        return []
    if len(lacking) > 4:
        reasons = Counter(why for result in lacking for why in result.missing.values())
        totals = ", ".join(f"{n} {why}" for why, n in reasons.items())
        return [f"Seeds are missing in {len(lacking)} cells: {totals}."]
    return [f"Missing seeds: {'; '.join(f'{cell_name(r)}, {absence(r)}' for r in lacking)}."]


def inheritance(results: Sequence[Result], subject: str = "† Settings") -> str:
    heirs = [result for result in results if result.cell.inherited and result.searches]
    if not heirs:
        return ""
    anchors = {r: r.study.anchor(r.cell, next(iter(r.searches.values()))) for r in heirs}
    places = dict.fromkeys(
        place(result.study, {**anchor, "dataset": None, "encoder": None})
        for result, anchor in anchors.items()
    )
    source = f"at {' or '.join(places)}" if len(places) < 3 else "in another cell"
    for axis, whole in (("language", "full"), ("descriptions", "all")):
        searched_whole = {anchor[axis] for anchor in anchors.values()} <= {None, whole}
        if searched_whole and any(result.axes[axis] not in (None, whole) for result in heirs):
            source += f", with {whole} {axis}"
    return f"{subject} inherited from the method's search {source}."


def labels_used(results: Sequence[Result]) -> str:
    """Of one row of a table: in all or, where that varies, per class."""
    totals = {result.labels_per_class * result.cell.ways for result in results}
    per_class = {result.labels_per_class for result in results}
    if len(totals) == 1:
        return f"{totals.pop():,}"
    if len(per_class) == 1:
        return _times_classes(per_class.pop())
    further = {int(result.axes["shots"] or 0): result.cell.val_shots for result in results}
    most = max(further.values())
    if len(further) == len({(result.axes["shots"], result.cell.val_shots) for result in results}):
        if not most:
            return "KC"
        if all(number == shots for shots, number in further.items()):
            return "2KC"
        if all(number == most for number in further.values()):
            return f"(K + {most})C"
        if all(number == min(shots, most) for shots, number in further.items()):
            return f"(K + min(K, {most}))C"
    if len({result.cell.ways for result in results}) == 1:
        return f"{min(totals):,} to {max(totals):,}"
    return " to ".join(map(_times_classes, (min(per_class), max(per_class))))


def labels_note(results: Sequence[Result], entries: Sequence[str]) -> str:
    """What `entries`, each from `labels_used`, mean."""
    text = "Labels: the labelled images used in all, as support and for the search"
    if any("C" in entry for entry in entries):
        shots = "K shots and " * any("K" in entry for entry in entries)
        classes = listing(f"{result.cell.ways:,} in {data_names([result])}" for result in results)
        text += f", with {shots}C classes ({classes})"
    return f"{text}."


def _times_classes(number: int) -> str:
    return {0: "0", 1: "C"}.get(number, f"{number}C")


def _image_model(encoding: Encoding) -> str:
    return encoding.image_encoder.name if encoding.image_encoder else "the data set's own features"


def _learns_from_pixels(result: Result) -> bool:
    return any(len(trial.task.get("image_shape", ())) > 1 for trial in result.trials.values())
