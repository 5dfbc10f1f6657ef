"""A table before it has a format, and its plain-text and Markdown forms."""

import re
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from rich.cells import cell_len

Rank = Literal["best", "close", ""]

_TEXT_WIDTH = 100
_FOLD_WIDTH = 120


@dataclass(frozen=True)
class TableEntry:
    text: str
    rank: Rank = ""
    suffix: str = ""
    """Follows the text, outside its emphasis."""


@dataclass(frozen=True)
class Table:
    """All its strings are plain text, which each format escapes."""

    name: str
    title: str
    notes: list[str]
    header: list[str]
    align: str
    """A letter per column: `l` for words, `r` for numbers, `p` for a last one of prose."""
    blocks: list[list[list[TableEntry]]]
    """Groups of rows, with a rule between groups."""
    stub: int = 1
    """How many leading columns name a row. They stay with it wherever the table is too wide."""
    groups: Sequence[str] = ()
    """A line above `header`, in which neighbours that are the same are joined."""
    latex: Mapping[str, str] = field(default_factory=dict)
    """LaTeX source for those entries and headers that are exactly these texts."""

    @property
    def full_header(self) -> list[str]:
        """For a format with one line of headers."""
        groups = self.groups or [""] * len(self.header)
        return [", ".join(filter(None, pair)) for pair in zip(groups, self.header, strict=True)]

    def spans(self, columns: Sequence[int]) -> list[tuple[str, list[int]]]:
        """Each group over some of `columns`."""
        found = groupby(columns, self.groups.__getitem__) if self.groups else ()
        return [(text, list(members)) for text, members in found]

    @property
    def rows(self) -> list[list[TableEntry]]:
        return [row for block in self.blocks for row in block]

    def caption(self, best: str, close: str) -> str:
        """With the key to its marks, which this format calls `best` and `close`."""
        marks = {entry.rank for row in self.rows for entry in row}
        key = f"{best}: highest mean." * ("best" in marks)
        if "close" in marks:
            key += f" {close}: not distinguished from it (paired t, Holm-corrected over all pairs)."
        return " ".join(filter(None, [*self.notes[:1], key, *self.notes[1:]]))

    def row_name(self, row: Sequence[TableEntry]) -> str:
        return ", ".join(each.text + each.suffix for each in row[: self.stub] if each.text != "–")

    def with_one_stub(self) -> "Table":
        stub = self.stub
        return replace(
            self,
            header=[", ".join(self.header[:stub]), *self.header[stub:]],
            align="l" + self.align[stub:],
            blocks=[[[TableEntry(self.row_name(r)), *r[stub:]] for r in b] for b in self.blocks],
            groups=self.groups[stub - 1 :],
            stub=1,
        )

    def panels(self, widths: Sequence[float], limit: float) -> list[list[int]]:
        """The columns of each panel that fits within `limit`. A group stays whole if it can."""
        stub, rest = list(range(self.stub)), range(self.stub, len(self.header))

        def fits(columns: list[int]) -> bool:
            return sum(widths[column] for column in stub + columns) <= limit

        parts: list[list[int]] = [[]]
        for _, group in self.spans(rest) or [("", [column]) for column in rest]:
            for unit in [group] if fits(group) else [[column] for column in group]:
                parts += [[]] * bool(parts[-1] and not fits(parts[-1] + unit))
                parts[-1] = parts[-1] + unit
        return [stub + part for part in parts]

    def keeping(self, names: Collection[str]) -> "Table | None":
        """With its stub, and the columns of these headers or groups (in lower case), if any."""
        titles = zip(self.groups or self.header, self.header, strict=True)
        named = [n for n, texts in enumerate(titles) if any(t.casefold() in names for t in texts)]
        kept = sorted({*range(self.stub), *named})
        narrowed = replace(
            self,
            header=[self.header[n] for n in kept],
            align="".join(self.align[n] for n in kept),
            blocks=[[[row[n] for n in kept] for row in block] for block in self.blocks],
            groups=[self.groups[n] for n in kept if self.groups],
        )
        return narrowed if len(kept) > self.stub else None


def plain_row(*texts: str) -> list[TableEntry]:
    return [TableEntry(text) for text in texts]


def one_line(text: str) -> str:
    """Without the control characters that would break a row or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:80]


def as_text(table: Table) -> str:
    marks = {"best": " *", "close": " ~", "": ""}
    header = [one_line(text) for text in table.header]
    blocks = [[[one_line(entry.text) for entry in row] for row in block] for block in table.blocks]
    rows = [row for block in blocks for row in block]
    for column, align in enumerate(table.align):
        # Numbers line up on their right edge, with their marks hanging beyond it.
        tails = [marks[row[column].rank] + row[column].suffix for row in table.rows]
        if align == "r":
            width = max(cell_len(row[column]) for row in [header, *rows])
            for row in [header, *rows]:
                row[column] = " " * (width - cell_len(row[column])) + row[column]
        for row, tail in zip(rows, tails, strict=True):
            row[column] += tail
    widths = [max(map(cell_len, column)) + 2 for column in zip(header, *rows, strict=True)]
    for text, members in table.spans(range(len(header))):
        widths[members[-1]] += max(
            cell_len(one_line(text)) + 2 - sum(widths[c] for c in members), 0
        )
    lines = _wrap(table.title)
    needed = [min(w, 32) if kind == "p" else w for w, kind in zip(widths, table.align, strict=True)]
    for panel in table.panels(needed, _FOLD_WIDTH):
        line = _text_line(panel, widths, table.align)
        above = "".join(
            one_line(text) + " " * (sum(widths[c] for c in members) - cell_len(one_line(text)))
            for text, members in table.spans(panel)
        ).rstrip()
        firsts = (line(row).partition("\n")[0] for row in [header, *rows])
        rule = "-" * max(map(cell_len, [above, *firsts]))
        lines += [rule, *filter(None, [above]), line(header), rule]
        for position, block in enumerate(blocks):
            lines += [""] * (position > 0 and len(blocks) > 2 and len(rows) > len(blocks))
            lines += map(line, block)
    return "\n".join([*lines, rule, *_wrap(table.caption("*", "~"))])


def as_markdown(table: Table) -> str:
    def entry(entry: TableEntry) -> str:
        mark = {"best": "**", "close": "*", "": ""}[entry.rank]
        return f"{mark}{_markdown(entry.text)}{mark}{_markdown(entry.suffix)}"

    rows = [
        [_markdown(text) for text in table.full_header],
        ["---:" if align == "r" else ":---" for align in table.align],
        *([entry(each) for each in row] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    caption = _markdown(table.caption("Bold", "Italic"))
    return f"**{_markdown(table.title)}**\n\n{body}\n\n{caption}"


def _text_line(panel: list[int], widths: list[int], align: str) -> Callable[[list[str]], str]:
    def line(row: list[str]) -> str:
        start = "".join(row[c] + " " * (widths[c] - cell_len(row[c])) for c in panel[:-1])
        last, indent = row[panel[-1]], cell_len(start)
        if align[panel[-1]] == "p":
            last = ("\n" + " " * indent).join(_wrap(last, max(_TEXT_WIDTH - indent, 30)))
        return (start + last).rstrip()

    return line


def _wrap(text: str, width: int = _TEXT_WIDTH) -> list[str]:
    return textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
