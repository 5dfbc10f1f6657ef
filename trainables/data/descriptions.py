"""Descriptions."""

from trainables.errors import InputError

MAX_CHARACTERS = 10_000


def tidy(description: str, where: str) -> str:
    """`description` on one line. `where` names its place, should it be over the limit."""
    if len(description) > MAX_CHARACTERS:
        raise InputError(
            f"{where}: a description has {len(description):,} characters, and the limit is "
            f"{MAX_CHARACTERS:,}. Shorten it, or split it into several."
        )
    return " ".join(description.split())
