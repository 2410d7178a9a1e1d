"""Sums, maxima and updates of the table rows that each text selects."""

import numpy as np
from numba import prange

from newsclf.kernels.jit import borrowing, inlined, kernel, threaded
from newsclf.kernels.simd import LANES, NARROW, as_floats, filled, lane_of, load, load_narrow, store

ONE = np.float32(1)


def quantised(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """A table for `add_rows`, and what its unit is worth. As int16, twice as many rows stay in the cache."""
    step = max(float(np.abs(weights).max(initial=0)), 1e-12) / np.iinfo(np.int16).max
    return np.pad(np.rint(weights / step).astype(np.int16), [(0, 0), (0, -weights.shape[1] % NARROW)]), step


@inlined
def add_rows(
    table: np.ndarray, skip: int, rows: np.ndarray, weights: np.ndarray | None, scale: float, result: np.ndarray
) -> None:
    """Add the sum of some int16 table rows from column `skip` on, each times its weight if given, times `scale`."""
    size, wide = table.shape[1], len(result) // LANES * LANES
    for column in range(0, wide, LANES):
        total = filled(result, 0)
        for entry in range(np.uint64(len(rows))):
            total += as_floats(load(table, rows[entry] * size + skip + column)) * _weight(weights, entry)
        store(result, column, load(result, column) + total * scale)
    for column in range(wide, len(result), NARROW):
        at = skip + column
        even = odd = as_floats(load_narrow(table, at)) * 0  # two sums, so that each addition need not wait for the last
        for entry in range(np.uint64(len(rows) // 2)):
            first, second = np.uint64(2) * entry, np.uint64(2) * entry + np.uint64(1)
            even += as_floats(load_narrow(table, rows[first] * size + at)) * _weight(weights, first)
            odd += as_floats(load_narrow(table, rows[second] * size + at)) * _weight(weights, second)
        if len(rows) % 2:
            even += as_floats(load_narrow(table, rows[-1] * size + at)) * _weight(weights, np.uint64(len(rows) - 1))
        for lane in range(min(NARROW, len(result) - column)):
            result[column + lane] += lane_of(even + odd, lane) * scale


@inlined
def _weight(weights: np.ndarray | None, entry: np.uint64) -> float:
    return ONE if weights is None else weights[entry]


@borrowing
def add_mean_rows(ids: np.ndarray, offsets: np.ndarray, result: np.ndarray, table: np.ndarray, step: float) -> None:
    for text in range(len(offsets) - 1):
        rows = ids[offsets[text] : offsets[text + 1]]
        add_rows(table, 0, rows, None, np.float32(step / max(1, len(rows))), result[text])


@kernel
def max_rows(table: np.ndarray, index: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The greatest value in each column of each text's rows; zeros for a text with none."""
    result = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    for text in range(len(offsets) - 1):
        best = result[text]
        for entry in range(offsets[text], offsets[text + 1]):
            row = table[index[entry]]
            for column in range(len(row)):
                best[column] = row[column] if entry == offsets[text] else max(best[column], row[column])
    return result


@borrowing
def rescale_rows(values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, scale: np.ndarray, unit: bool) -> None:
    """Multiply a sparse matrix's columns by `scale`, in place. With `unit`, each row then has length 1."""
    for row in range(len(offsets) - 1):
        entries, squares = values[offsets[row] : offsets[row + 1]], np.float32(0)
        for entry, column in enumerate(columns[offsets[row] : offsets[row + 1]]):
            entries[entry] *= scale[np.uint32(column)]
            squares += entries[entry] * entries[entry]
        for entry in range(len(entries) if unit and squares > 0 else 0):
            entries[entry] *= ONE / np.sqrt(squares)


@kernel
def distinct_rows(index: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(index, return_inverse=True)` for numbers below `row_count`, without sorting."""
    places = np.zeros(row_count, np.int32)
    for row in index:
        places[row] = 1
    distinct = np.flatnonzero(places)
    for place, row in enumerate(distinct):
        places[row] = place
    return distinct, places[index].astype(np.int64)


@threaded
def update_rows(
    table: np.ndarray, averages: np.ndarray, rows: np.ndarray, gradient: np.ndarray, rate: float, decay: float
) -> None:
    """`training.neural.optimizer.update_rows_in_torch`, in one pass."""
    for entry in prange(len(rows)):
        row, change, total = rows[entry], gradient[entry], np.float32(0)
        for column in range(len(change)):
            total += change[column] * change[column]
        if total != 0:
            averages[row, 0] += (1 - decay) * (total / len(change) - averages[row, 0])
            averages[row, 1] += (1 - decay) * (1 - averages[row, 1])
            scale = np.float32(rate / (np.sqrt(averages[row, 0] / averages[row, 1]) + 1e-8))
            weights = table[row]
            for column in range(len(change)):
                weights[column] -= scale * change[column]
