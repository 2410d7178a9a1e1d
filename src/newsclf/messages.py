"""Phrases that notes and errors share, and one that users type."""

import re
from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    quoted = [repr(name if len(name) <= 60 else name[:60] + "...") for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str, longest: int = 60) -> str:
    """A user's text for a cell of a table: short, and with nothing that a terminal would obey."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text[: 2 * longest]).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def parse_classes(entries: Iterable[str] | None) -> dict[str, str]:
    """Each class's description, from `NAME` or `NAME=DESCRIPTION`."""
    return {name.strip(): text.strip() for name, _, text in (each.partition("=") for each in entries or ())}
