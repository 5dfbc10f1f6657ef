"""One call of `study.predict`, from its arguments to a table. Notes and progress go to stderr."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from study.execution.display import Display
from study.labelling.assessment import assessment_lines, suspect_lines
from study.labelling.classifier import FewShotClassifier
from study.labelling.labels import find_images, label_table, read_photos
from study.labelling.sheet import DOUBTFUL, write_sheet
from trainables import encoders
from trainables.errors import InputError


def label_photos(
    classifier: FewShotClassifier,
    support: str | Path | None,
    images: Sequence[Path],
    top: int,
    min_probability: float,
    sheet: Path | None,
) -> pd.DataFrame:
    if top < 1:
        raise InputError(f"--top is {top}. Give 1 or more.")
    if not 0 <= min_probability <= 1:
        raise InputError(f"--min-probability is {min_probability:g}. Give 0 to 1, as 0.8.")
    if sheet and (sheet.suffix.lower() not in (".html", ".htm") or sheet.is_dir()):
        raise InputError(f"--sheet {sheet}: name a file that ends in .html.")
    with Display() as display, ExitStack() as stack:
        stack.callback(encoders.release)
        paths, progress = find_images(images), display.preparing
        classifier.fit(support or (), progress=progress)
        attrs, notes = _account(classifier)
        for line in (*notes, *suspect_lines(classifier.assessment_)):
            display.say(line)
        photos = read_photos(paths, classifier.preprocessing_.pixel_range, progress)
        rows = classifier.preprocessing_.rows(photos.pictures, progress)
        probabilities = softmax(classifier.logits(rows), axis=1)
        judge = classifier.familiarity_
        unfamiliar = judge.unfamiliar(rows) if judge else np.zeros(len(rows), bool)
        classes = classifier.classes_.tolist()
        table = label_table(photos, classes, probabilities, unfamiliar, top, min_probability)
        table.attrs = attrs
        if sheet:
            threshold = min_probability or DOUBTFUL
            write_sheet(sheet, table, photos.pictures, classifier, notes, threshold)
            display.say(f"Wrote {sheet}.")
    return table


def _account(classifier: FewShotClassifier) -> tuple[dict[str, Any], list[str]]:
    """What made the labels, as the table's `attrs` and in words."""
    given = (
        f"{len(classifier.examples_.shots)} classes, {len(classifier.example_names_)} examples, "
        f"and {classifier.text_read_}"
    )
    if stored := classifier.stored_:
        why = " (the best on validation)" if classifier.seed is None else ""
        attrs = {"method": stored.cell.method, "cell": stored.axes, "seed": stored.trial.seed}
        notes = [f"Using {stored}{why}: {given}. --cell and --seed choose another model."]
        if stored.trial.temperature is None:
            notes.append("Its study stored no calibration, so the probabilities are raw.")
    else:
        assessment, encoder = classifier.assessment_, str(classifier.encoder)
        attrs = {"method": classifier.method, "encoder": encoder, "assessment": assessment}
        notes = [f"Using {classifier.method} on {encoder}: {given}.", *assessment_lines(assessment)]
    if classifier.familiarity_ is None:
        notes.append("No image is marked `unfamiliar`: that cannot be judged here.")
    return attrs, notes
