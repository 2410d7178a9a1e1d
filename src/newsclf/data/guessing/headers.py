"""Rows of cells, from CSV or a worksheet: where the table starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, median_high

import pyarrow as pa

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import string_batch
from newsclf.data.guessing.names import count_known, positional_name
from newsclf.data.schema import PARTIAL_KEY, Hints
from newsclf.messages import counted

Row = list[str]

SAMPLE_ROWS = 500
MAX_TITLE_ROWS = 30
MAX_NAME_CHARACTERS = 40
NAME = re.compile(r"[\w.-]+( [\w.-]+)?")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")


@dataclass
class Layout:
    header: Row | None
    start: int  # the index of the first row of data

    def names(self, width: int) -> list[str]:
        limits.check_columns(width)
        names: dict[str, None] = {}
        for index, cell in enumerate(padded(self.header or [], width)):
            name = cell.strip() or positional_name(index)
            names[f"{name}_{index + 1}" if name in names else name] = None
        return list(names)

    @property
    def title_rows(self) -> int:
        return self.start - (self.header is not None)

    def metadata(self) -> dict[bytes, str]:
        return {PARTIAL_KEY: "rows above the table"} if self.title_rows else {}

    def announce(self) -> None:
        if self.title_rows:
            note(f"Skipped {counted(self.title_rows, 'row')} above the table.")
        if self.header is None:
            note("Found no header row, so the columns are called column_1, column_2 and so on.")

    def is_data(self, row: Row) -> bool:
        """Neither an empty row nor the header again. In a single column, an empty cell is an empty text."""
        return len(row) == 1 or (filled(row) > 0 and row != self.header)


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def padded(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))


def to_batch(rows: Sequence[Row], names: Sequence[str]) -> pa.RecordBatch:
    return string_batch({name: [row[index] for row in rows] for index, name in enumerate(names)})


def find_layout(rows: Sequence[Row], hints: Hints) -> Layout:
    """`rows` are the first rows that are not empty."""
    limits.check_columns(median_high(map(len, rows)))
    if (index := named_header(rows, hints)) is not None:
        return Layout(rows[index], index + 1)
    counts = [filled(row) for row in rows]
    usual = median_high(counts)
    first_wide = next(index for index, count in enumerate(counts) if count >= min(usual, 2))
    first_full = next(index for index, count in enumerate(counts) if count >= usual)
    for index in (first_wide, first_full):
        if index < MAX_TITLE_ROWS and _differs_from_data(rows[index], rows[index + 1 :]):
            return Layout(rows[index], index + 1)
    # With no header to stand above, a row as wide as the others is data with empty cells rather than a title.
    return Layout(None, next(index for index, row in enumerate(rows) if len(row) >= len(rows[first_wide])))


def named_header(rows: Sequence[Row], hints: Hints) -> int | None:
    """The index of the early row with the most usual column names, if any has one."""
    best, most = None, 0
    needed = min(2, median_high(map(filled, rows))) if rows else 0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(row) > limits.MAX_COLUMNS or filled(row) < needed or count_known(row, hints.columns) <= most:
            continue
        # A label such as "news" is a usual name too, but it comes again further down.
        known = count_known(
            (cell for cell, column in _columns(row, rows[index + 1 :]) if cell not in column), hints.columns
        )
        below_titles = all(filled(above) < filled(row) for above in rows[:index])
        if known > most and (known > 1 or below_titles):
            best, most = index, known
    return best


def _columns(first: Row, below: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells under it."""
    below = [row for row in below if row != first]
    return [
        (cell.strip(), [row[index].strip() for row in below if index < len(row) and row[index].strip()])
        for index, cell in enumerate(first)
        if cell.strip()
    ]


def _differs_from_data(first: Row, below: Sequence[Row]) -> bool:
    """Whether a row of unfamiliar words is a header, going by the columns under it."""
    columns = [(cell, column) for cell, column in _columns(first, below) if column]
    if len(first) > 1 and first == [str(index) for index in range(len(first))]:  # pandas' unnamed columns
        return any(not NUMBER.fullmatch(column[0]) for _, column in columns)
    if first in below or any(cell in column or NUMBER.fullmatch(cell) for cell, column in columns):
        return False
    if len(columns) == 1 and len(first) == 1:  # only its form tells a name from a short text
        return re.fullmatch(r"[a-z_]\w*", first[0], re.ASCII) is not None and all(" " in each for each in columns[0][1])
    if not all(len(cell) <= MAX_NAME_CHARACTERS or cell.endswith("?") for cell, _ in columns):  # as a survey asks
        return False
    over_numbers = any(all(map(NUMBER.fullmatch, column)) for _, column in columns)
    over_labels = any(len(column) >= 20 and min(Counter(column).values()) > 1 for _, column in columns)
    over_texts = any(len(cell) < min(min(map(len, column)), median(map(len, column)) / 2) for cell, column in columns)
    return over_numbers or over_labels or (over_texts and all(NAME.fullmatch(cell) for cell, _ in columns))
