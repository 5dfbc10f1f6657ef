"""What every kind of table is read into."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trainables.data.names import name_key

HeaderTest = Callable[[Sequence[str]], bool]


class Row(NamedTuple):
    where: str
    """Its file and line, for messages."""
    cells: list[str]
    uncalculated: frozenset[int] = frozenset()
    """Its cells that hold a formula with no saved value."""


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]
    """None is blank or shorter than the header."""

    def column(self, number: int) -> list[str]:
        return [row.cells[number].strip() for row in self.rows]


def table_under_header(rows: Sequence[Row], is_header: HeaderTest) -> Table | None:
    for at, (_, header, _) in enumerate(rows):
        if is_header(header):
            body = [
                row._replace(cells=row.cells + [""] * (len(header) - len(row.cells)))
                for row in rows[at + 1 :]
                if row.uncalculated or any(cell.strip() for cell in row.cells)
            ]
            return Table(header, [row for row in body if row.cells[: len(header)] != header])
    return None


def heading_key(cell: str) -> str:
    """`*Class-Name (str):` gives `class name`."""
    return re.sub(r" ?\((str|int)\)$", "", name_key(cell.replace("-", " ")).strip("#*: "))


def columns(header: Sequence[str], headings: re.Pattern[str]) -> list[int]:
    return [at for at, cell in enumerate(header) if headings.fullmatch(heading_key(cell))]
