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
from newsclf.data.guessing.names import TEXT_NAMES, count_known, label_key, last_word, name_key, positional_name
from newsclf.data.schema import PARTIAL_KEY, Hints, how_to_set
from newsclf.messages import counted, listing

Row = list[str]

SAMPLE_ROWS = 500
MAX_TITLE_ROWS = 30
NAME = re.compile(r"[\w.#/()-]+( [\w.#/()-]+){0,2}(?<!\.)")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")
YEAR = re.compile(r"(19|20)\d\d")
# Last words of a text column's name that are too vague to choose the column by.
NAME_ENDINGS = (
    *TEXT_NAMES,
    "remark",
    "note",
    "answer",
    "response",
    "reply",
    "complaint",
    "query",
    "request",
    "details",
)


@dataclass
class Layout:
    header: Row | None
    start: int  # the index of the first row of data
    guessed: bool = False  # neither a usual column name nor the user says whether there is a header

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
        if self.guessed and self.header:
            fix = how_to_set("data.header=false", "--no-header")
            note(f"Taking {listing(self.header, 4)} as the header. If it is data, give {fix}.")
        elif self.guessed:
            fix = how_to_set("data.header=true", "--header")
            note(f"Found no header row, so the columns are column_1, column_2 and so on. If there is one, give {fix}.")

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
    if hints.header is not False and (index := named_header(rows, hints)) is not None:
        return Layout(rows[index], index + 1)
    counts = [filled(row) for row in rows]
    usual = median_high(counts)
    first_wide = next(index for index, count in enumerate(counts) if count >= min(usual, 2))
    first_full = next(index for index, count in enumerate(counts) if count >= usual)
    for index in (first_wide, first_full) if hints.header is not False else ():
        if index < MAX_TITLE_ROWS and _is_header(rows[index], rows[index + 1 :], hints):
            return Layout(rows[index], index + 1, guessed=hints.header is None)
    if hints.header:
        return Layout(rows[first_wide], first_wide + 1)
    # With no header to stand above, a row as wide as the others is data with empty cells rather than a title.
    start = next(index for index, row in enumerate(rows) if len(row) >= len(rows[first_wide]))
    return Layout(None, start, guessed=hints.header is None)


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


def _is_header(first: Row, below: Sequence[Row], hints: Hints) -> bool:
    """Whether a row of unfamiliar words is a header. Each cell has a vote, by how it differs from those under it."""
    columns = [(cell, column) for cell, column in _columns(first, below) if column]
    if len(first) > 1 and first == [str(index) for index in range(len(first))]:  # pandas' unnamed columns
        return any(not NUMBER.fullmatch(column[0]) for _, column in columns)
    classes = set(map(label_key, hints.classes))
    for cell, column in columns:
        if not YEAR.fullmatch(cell) and label_key(cell) in classes.union(label_key(each[:100]) for each in column):
            return False
    votes = sum(_vote(cell, column) for cell, column in columns)
    # A name over texts could be a short text, so the other cells must not be texts themselves.
    all_names = all(NAME.fullmatch(cell) or _is_question(cell, column) for cell, column in columns)
    return votes > 0 or (
        votes == 0 and all_names and any(_names_texts(*each, alone=len(columns) == 1) for each in columns)
    )


def _vote(cell: str, column: list[str]) -> int:
    """1 for a header, -1 for data, and 0 if the column does not tell."""
    if YEAR.fullmatch(cell):
        return -1 if all(map(YEAR.fullmatch, column)) else 0
    if NUMBER.fullmatch(cell):
        return -1
    numbered = sum(1 for each in column if len(each) <= 30 and 2 * sum(map(str.isdigit, each)) >= len(each))
    if numbered >= 0.9 * len(column):  # amounts, dates or codes
        return 1 if 2 * sum(map(str.isdigit, cell)) < len(cell) else -1
    # The share of values seen once estimates the chance that a row of data brings a new one (Good and Turing).
    seen_once = sum(1 for count in Counter(column).values() if count == 1)
    lower_case = sum(1 for each in column if each.islower() and " " not in each)
    other_case = cell[0].isupper() and "_" not in cell and lower_case >= 0.95 * len(column)
    return int((len(column) >= 4 and seen_once <= 0.05 * len(column)) or (len(column) >= 10 and other_case))


def _is_question(cell: str, column: list[str]) -> bool:
    """As a survey asks."""
    asks = cell.endswith("?") and not any(each.endswith("?") for each in column)
    numbered = re.match(r"Q\d+[.:)]", cell) is not None and not column[0].startswith("Q")
    return numbered or (asks and len(column) >= 20)


def _names_texts(cell: str, column: list[str], *, alone: bool) -> bool:
    """Whether a short cell is a name by its form. With no other column to go by, it takes more to say so."""
    if _is_question(cell, column) or (
        re.fullmatch(r"[a-z_]\w*", cell, re.ASCII) and all(" " in each for each in column)
    ):
        return True
    if re.fullmatch(rf"(\S+ )?({'|'.join(NAME_ENDINGS)})s?", name_key(cell)):
        return not any(last_word(each) == last_word(cell) for each in column if NAME.fullmatch(each))
    if len(cell) >= median(map(len, column)) / (4 if alone else 2):
        return False
    shorter = sum(1 for each in column if len(each) <= len(cell))
    if alone:
        return " " not in cell and len(column) >= 20 and shorter <= 0.01 * len(column)
    return shorter <= 0.02 * len(column)
