"""One call of `study.predict`, from its arguments to blocks of rows."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from study.execution.display import Display
from study.labelling.assessment import summary, suspect_lines
from study.labelling.encoding import encoder_keys, layout_options
from study.labelling.labeller import DEFAULT_METHOD, untrained_method
from study.labelling.labels import Columns, find_images, label_blocks
from study.labelling.sheet import Sheet
from study.labelling.sources import Prepared, from_encoder, from_study, reads_text
from study.labelling.stored_model import choose_model
from study.labelling.support import find_support, mean_shots
from trainables import encoders
from trainables.data.folder import FolderClasses
from trainables.errors import InputError


@dataclass(frozen=True)
class LabellingJob:
    """The arguments of `predict`."""

    study: Path | None
    encoder: str | None
    method: str | None
    support: Path | None
    images: Sequence[Path]
    descriptions: Path | None
    cell: Mapping[str, object]
    seed: int | None
    data: Mapping[str, Any]
    columns: Columns
    sheet: Path | None

    def __post_init__(self) -> None:
        if (self.study is None) == (self.encoder is None):
            raise InputError("Give either a study's folder or --encoder, and not both.")
        if self.study and not self.method:
            raise InputError("Give --method, as the study file names it.")
        if self.encoder and (self.cell or self.seed is not None):
            raise InputError("--cell and --seed choose among a study's models. Remove them.")

    def blocks(self) -> Generator[pd.DataFrame, None, None]:
        """Each block's `attrs` say what labelled it. Notes and progress go to stderr."""
        with Display() as display, ExitStack() as stack:
            say, progress = display.say, display.preparing
            stack.callback(encoders.release)
            floor = self.columns.min_probability
            sheet = self.sheet and stack.enter_context(Sheet(self.sheet, floor))
            options = layout_options(self.data, with_encoder=self.encoder is not None)
            descriptions = self.descriptions or options.descriptions
            classes = find_support(replace(options, path=self.support, descriptions=descriptions))
            paths = find_images(self.images)
            prepare = self._with_encoder if self.encoder else self._with_study
            prepared, attrs, notes = prepare(classes, progress)
            if prepared.labeller.familiarity is None:
                notes.append("No image is marked `unfamiliar`: that cannot be judged here.")
            for line in (*notes, *suspect_lines(prepared.labeller.assessment)):
                say(line)
            for block in label_blocks(prepared, paths, self.columns, progress):
                if sheet:
                    sheet.add(block, prepared.labeller.classes)
                block.rows.attrs = attrs
                yield block.rows
            if sheet:
                sheet.write(prepared, notes)
                say(f"Wrote {self.sheet}.")

    def _with_study(
        self, classes: FolderClasses, progress: encoders.OnProgress
    ) -> tuple[Prepared, dict[str, Any], list[str]]:
        assert self.study and self.method
        stored = choose_model(self.study, self.method, mean_shots(classes), self.cell, self.seed)
        why = " (the best on validation)" if self.seed is None else ""
        attrs = {"method": stored.cell.method, "cell": stored.axes, "seed": stored.trial.seed}
        note = f"Using {stored}{why}. --cell and --seed choose another."
        return from_study(stored, classes, progress), attrs, [note]

    def _with_encoder(
        self, classes: FolderClasses, progress: encoders.OnProgress
    ) -> tuple[Prepared, dict[str, Any], list[str]]:
        assert self.encoder
        method = untrained_method(name := self.method or DEFAULT_METHOD)
        keys = encoder_keys(self.encoder, self.data, progress)
        prepared = from_encoder(method, keys, classes, progress)
        support, assessment = prepared.support, prepared.labeller.assessment
        text = "descriptions" if support.described else "names"
        note = (
            f"Using {name} on {self.encoder}: {len(support.classes)} classes, "
            f"{sum(map(len, support.members))} examples, and "
            f"{f'their {text}' if reads_text(method, keys) else 'no text'}."
        )
        attrs = {"method": name, "encoder": self.encoder, "assessment": assessment}
        return prepared, attrs, [note, *summary(assessment)]
