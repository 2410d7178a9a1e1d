"""Phrases that notes and errors share."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    quoted = [repr(name if len(name) <= 60 else name[:60] + "...") for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
