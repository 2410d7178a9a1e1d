"""A column that groups or orders the rows, such as a source or a date."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import numpy as np
import pyarrow as pa

from newsclf.data.cells import as_text
from newsclf.data.guessing.columns import match_column
from newsclf.data.labels import natural_order
from newsclf.errors import NewsclfError, suggest
from newsclf.messages import listing

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
MOST_GROUPS = 1000
BLANK = "(blank)"


class Grouping:
    """Numbers the values of `column` as they are met. Dates are grouped by `period`."""

    def __init__(self, column: str, period: str) -> None:
        if period not in PERIODS:
            raise NewsclfError(f"Unknown period '{period}'. {suggest(period, PERIODS)}")
        self.column, self.period = column, period
        self.numbers: dict[str, int] = {}

    def __call__(self, batch: pa.RecordBatch) -> np.ndarray:
        """Each row's group."""
        cells, codes = _distinct_cells(batch, self.column, "--by")
        names = (time.strftime(PERIODS[self.period]) if (time := as_time(cell)) else cell or BLANK for cell in cells)
        numbers = [self.numbers.setdefault(name, len(self.numbers)) for name in names]
        if len(self.numbers) > MOST_GROUPS:
            raise NewsclfError(
                f"The column {self.column!r} has over {MOST_GROUPS:,} values, such as {listing(self.numbers, 3)}. "
                "Give --by a column with fewer, or with dates written as 2024-01-31, and a longer --period."
            )
        return np.array(numbers, int)[codes]

    def in_order(self) -> list[tuple[str, int]]:
        """Each group's name and number."""
        return [(name, self.numbers[name]) for name in natural_order(self.numbers)]


def as_time(cell: str) -> datetime | None:
    """A date as ISO 8601 or RSS writes it, in UTC. None for others: 01/02/2024 is two different days."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime) if not cell.isdigit() else ():
        with suppress(ValueError, OverflowError):
            time = parse(cell)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


class Dates:
    """Takes the column of `data.date` out of rows as they are read."""

    def __init__(self, column: str) -> None:
        self.column = column
        self._times: list[np.ndarray] = []

    def taken_from(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            self._times.append(_row_times(batch, self.column))
            yield batch.drop_columns(_require_column(batch, self.column, "data.date"))

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Numbers that grow with the rows' dates. A row with none, or from a later source, has minus infinity."""
        return np.concatenate([*self._times, [-np.inf]]).take(positions, mode="clip")


def _row_times(batch: pa.RecordBatch, column: str) -> np.ndarray:

    def number(cell: str) -> float:
        if time := as_time(cell):
            return time.timestamp()
        if cell and not cell.replace(".", "", 1).isdecimal():
            raise NewsclfError(
                f"The column {column!r} (data.date) holds {listing([cell])}. Expected dates such as 2024-01-31, "
                "2024-01-31T09:30:00Z or Wed, 31 Jan 2024 09:30:00 GMT, or numbers that grow with time."
            )
        return float(cell or "-inf")

    cells, codes = _distinct_cells(batch, column, "data.date")
    return np.array([*map(number, cells)])[codes]


def _require_column(batch: pa.RecordBatch, name: str, option: str) -> str:
    if (found := match_column(name, batch.schema.names)) is None:
        raise NewsclfError(
            f"There is no column {name!r} for {option}; the columns are {listing(batch.schema.names, 30)}."
        )
    return found


def _distinct_cells(batch: pa.RecordBatch, name: str, option: str) -> tuple[list[str], np.ndarray]:
    encoded = as_text(batch.column(_require_column(batch, name, option))).dictionary_encode()
    return [cell.strip() for cell in encoded.dictionary.to_pylist()], np.from_dlpack(encoded.indices)
