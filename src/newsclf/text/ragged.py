"""Many sequences laid end to end, the form in which kernels take texts and tokens."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from newsclf.errors import NewsclfError
from newsclf.kernels.strings import utf8_of

FEW_VALUES = 8192


@dataclass(frozen=True, slots=True)
class Ragged:
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`: UTF-8 bytes for texts, ids for tokens."""

    values: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.values[start:end] for start, end in zip(self.offsets, self.offsets[1:], strict=False))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def longest_bound(self) -> int:
        """No row is longer. Where there are few values, their number is much quicker to find than the longest row."""
        return len(self.values) if len(self.values) <= FEW_VALUES else int(self.lengths.max(initial=0))

    def take(self, rows: np.ndarray) -> "Ragged":
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = offsets_of(lengths)
        return Ragged(self.values[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets)

    def blocks(self, size: int, most_rows: int | None = None) -> Iterator["Ragged"]:
        """Views of consecutive rows, each with about `size` values or a single longer row."""
        weights = self.offsets + np.arange(len(self.offsets))  # empty rows count too
        start = 0
        while start < len(self):
            stop = max(start + 1, int(np.searchsorted(weights, weights[start] + size, side="right")) - 1)
            stop = min(stop, start + (most_rows or len(self)))
            yield Ragged(self.values, self.offsets[start : stop + 1])
            start = stop

    def strings(self) -> list[str]:
        return [row.tobytes().decode() for row in self]


def offsets_of(lengths: Any) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate(parts: Iterable[Ragged]) -> Ragged:
    parts = list(parts)
    values = np.concatenate([part.values[part.offsets[0] : part.offsets[-1]] for part in parts])
    return Ragged(values, offsets_of(np.concatenate([part.lengths for part in parts])))


def pack_strings(texts: list[str]) -> Ragged:
    packed = utf8_of(texts)
    if packed is None:
        return pack_strings([_as_text(text) for text in texts])
    packed[0].setflags(write=False)  # as an Arrow column's bytes are, so that one compiled kernel serves both
    return Ragged(*packed)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="ignore").decode()  # drops lone surrogates
    pandas = sys.modules.get("pandas")  # there is no `pd.NA` until someone has imported it
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)) or (pandas and value is pandas.NA):
        return ""
    raise NewsclfError(f"Expected texts, but found a value of type {type(value).__name__}. Pass a list of strings.")


def pack_column(column: Any) -> Ragged:
    """A pandas or Arrow column's bytes, without a copy where it is one Arrow chunk. Missing values are empty."""
    import pyarrow as pa

    array = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
    array = array.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if array.null_count:
        array = array.fill_null("")
    _, offsets, data = array.buffers()
    values = np.frombuffer(data or b"", np.uint8)
    values.flags.writeable = False
    return Ragged(values, np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset).copy())
