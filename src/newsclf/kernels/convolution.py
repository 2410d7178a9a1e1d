"""Convolution and max-pooling without padding.

A `table` [rows, width, filters] holds each distinct vector's product with each filter tap, and `index` gives each
position's row, so a window's value is a sum of table rows. A segment is (first, last + 1, text start, text end):
the positions that are pooled together, and the text that their windows may read. `filters` is a multiple of LANES.
"""

from typing import Any

import numpy as np
from numba import prange

from newsclf.kernels.jit import borrowing, helper, inlined, kernel, threaded
from newsclf.kernels.simd import LANES, as_floats, filled, if_greater, load, prefetch, store

WIDE = 4 * LANES  # inference takes this many filters at a time
LOOK_AHEAD = 8  # tokens
TOGETHER = 4  # texts that share each pass over the head


@inlined
def _window(table: np.ndarray, index: np.ndarray, centre: int, start: int, end: int, column: int) -> Any:
    _, width, filters = table.shape
    first = centre - (width - 1) // 2
    total = filled(table, 0)
    for position in range(max(first, start), min(first + width, end)):
        total += load(table, (index[np.uint64(position)] * width + position - first) * filters + column)
    return total


@threaded
def pool_windows(table: np.ndarray, index: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's greatest window value for each filter, and that window's centre. Empty segments give -inf."""
    filters = table.shape[2]
    maxima = np.empty((len(segments), filters), np.float32)
    winners = np.empty((len(segments), filters), np.int32)
    for segment in prange(len(segments)):
        first, last, start, end = segments[segment]
        for column in range(0, filters, LANES):
            best, winner = filled(table, -np.inf), filled(winners, first)
            for centre in range(first, last):
                value = _window(table, index, centre, start, end, column)
                winner = if_greater(value, best, centre, winner)
                best = if_greater(value, best, value, best)
            store(maxima, np.int64(segment) * filters + column, best)
            store(winners, np.int64(segment) * filters + column, winner)
    return maxima, winners


@inlined
def _greater(left: Any, right: Any) -> Any:
    return if_greater(left, right, left, right)


@helper
def _pool_text(table: np.ndarray, ids: np.ndarray, ahead: np.ndarray, maxima: np.ndarray) -> None:
    """Raise `maxima` to the text's greatest window values. `ahead` runs on past the text, for prefetching."""
    _, width, filters = table.shape
    for column in range(0, filters, WIDE):
        best_a, best_b = load(maxima, column), load(maxima, column + LANES)
        best_c, best_d = load(maxima, column + 2 * LANES), load(maxima, column + 3 * LANES)
        for centre in range(len(ids)):
            first, coming = centre - (width - 1) // 2, ahead[min(centre + LOOK_AHEAD, len(ahead) - 1)]
            a = b = c = d = filled(table, 0)
            for tap in range(width):
                for lanes in range(0, WIDE, LANES):
                    prefetch(table, (coming * width + tap) * filters + column + lanes)
                if np.uint64(first + tap) < np.uint64(len(ids)):
                    at = (ids[np.uint64(first + tap)] * width + tap) * filters + column
                    a, b = a + load(table, at), b + load(table, at + LANES)
                    c, d = c + load(table, at + 2 * LANES), d + load(table, at + 3 * LANES)
            best_a, best_b = _greater(a, best_a), _greater(b, best_b)
            best_c, best_d = _greater(c, best_c), _greater(d, best_d)
        for number, best in enumerate((best_a, best_b, best_c, best_d)):
            store(maxima, column + number * LANES, best)


@borrowing
def add_conv_scores(
    ids: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    table: np.ndarray,
    floor: np.ndarray,
    head: np.ndarray,
    maxima: np.ndarray,
    pooled: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Inference, on an int16 table with a row for each token: `scores += (max(windows, floor) - floor) @ head`.

    The head has a multiple of LANES columns. The last three are room: [filter], [TOGETHER, filter], [TOGETHER, column].
    """
    (filters, columns), row = head.shape, table.shape[1] * table.shape[2]
    for token in ids[offsets[0] : min(offsets[0] + LOOK_AHEAD, offsets[-1])]:
        for unit in range(0, row, LANES):
            prefetch(table, token * row + unit)
    for first in range(0, len(offsets) - 1, TOGETHER):
        count = min(TOGETHER, len(offsets) - 1 - first)
        for text in range(first, first + count):
            for unit in range(0, filters, LANES):
                store(maxima, unit, load(floor, unit))
            _pool_text(table, ids[offsets[text] : offsets[text + 1]], ids[offsets[text] : offsets[-1]], maxima)
            for unit in range(0, filters, LANES):
                store(pooled[text - first], unit, as_floats(load(maxima, unit)) - as_floats(load(floor, unit)))
        for column in range(0, columns, LANES):
            a = b = c = d = filled(head, 0)
            for unit in range(np.uint64(filters)):
                weights = load(head, np.int64(unit) * columns + column)
                a += weights * pooled[0, unit]
                if count > 1:  # with many classes, the spare sums would be most of a single text's time
                    b += weights * pooled[1, unit]
                    c += weights * pooled[2, unit]
                    d += weights * pooled[3, unit]
            for text, total in enumerate((a, b, c, d)):
                store(sums, text * columns + column, total)
        for text in range(count):
            for label in range(np.uint64(scores.shape[1])):
                scores[first + text, label] += sums[text, label]


@threaded
def winning_rows(
    gradient: np.ndarray, winners: np.ndarray, index: np.ndarray, segments: np.ndarray, width: int
) -> np.ndarray:
    """[filter, tap, segment]: the row that each winning window read, or -1 where no gradient flows."""
    rows = np.empty((gradient.shape[1], width, len(segments)), np.int32)
    for unit in prange(gradient.shape[1]):
        for segment in range(len(segments)):
            first = winners[segment, unit] - (width - 1) // 2
            end = segments[segment, 3] * (gradient[segment, unit] != 0)
            for tap in range(width):
                rows[unit, tap, segment] = index[first + tap] if segments[segment, 2] <= first + tap < end else -1
    return rows


@threaded
def table_gradient(gradient: np.ndarray, rows: np.ndarray, result: np.ndarray) -> None:
    """Add the gradient [filter, segment] into `result`, which is shaped as the table is."""
    filters, width, segments = rows.shape
    for job in prange(width * (filters // LANES)):
        tap, block = divmod(np.int64(job), filters // LANES)
        for segment in range(segments):
            for unit in range(block * LANES, (block + 1) * LANES):
                if rows[unit, tap, segment] >= 0:
                    result[rows[unit, tap, segment], tap, unit] += gradient[unit, segment]


@inlined
def _weighted_sum(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, result: np.ndarray, row: int) -> None:
    size = matrix.shape[1]
    for column in range(0, size, LANES):
        a = b = c = filled(result, 0)  # three sums, so that each addition need not wait for the last
        for entry in range(0, len(rows) - 2, 3):
            at = np.uint64(entry)
            a += load(matrix, rows[at] * size + column) * weights[at]
            b += load(matrix, rows[at + np.uint64(1)] * size + column) * weights[at + np.uint64(1)]
            c += load(matrix, rows[at + np.uint64(2)] * size + column) * weights[at + np.uint64(2)]
        for entry in range(len(rows) - len(rows) % 3, len(rows)):
            a += load(matrix, rows[entry] * size + column) * weights[entry]
        store(result, row * size + column, a + b + c)


@threaded
def filter_gradient(gradient: np.ndarray, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """[filter, tap, channel], from the winning windows alone. The channels are a multiple of LANES."""
    filters, width, segments = rows.shape
    result = np.empty((filters, width, vectors.shape[1]), np.float32)
    for unit in prange(filters):
        read, weights = np.empty(segments, np.int32), np.empty(segments, np.float32)
        for tap in range(width):
            count = 0
            for segment in range(segments):
                read[count], weights[count] = rows[unit, tap, segment], gradient[unit, segment]
                count += rows[unit, tap, segment] >= 0
            _weighted_sum(vectors, read[:count], weights, result, np.int64(unit) * width + tap)
    return result


@kernel
def _by_row(gradient: np.ndarray, rows: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort of the (filter tap, gradient) pairs; those of row `r` lie from `ends[r]` to `ends[r + 1]`."""
    filters, width, segments = rows.shape
    ends = np.zeros(row_count + 2, np.int32)
    for row in rows.ravel():
        ends[np.uint64(row + 2)] += 1
    ends = np.cumsum(ends)
    taps, weights = np.empty(rows.size, np.int32), np.empty(rows.size, np.float32)
    for unit in range(filters):
        for tap in range(width):
            for segment in range(segments):
                bucket = np.uint64(rows[unit, tap, segment] + 1)
                place = np.uint64(ends[bucket])
                taps[place], weights[place] = tap * filters + unit, gradient[unit, segment]
                ends[bucket] += 1
    return ends, taps, weights


@threaded
def vector_gradient(gradient: np.ndarray, rows: np.ndarray, filter_taps: np.ndarray, row_count: int) -> np.ndarray:
    """[row, channel], from the winning windows alone. `filter_taps` is [tap x filter, channel]."""
    ends, taps, weights = _by_row(gradient, rows, row_count)
    result = np.empty((row_count, filter_taps.shape[1]), np.float32)
    stripes = 64  # frequent tokens have neighbouring rows, so threads take turns rather than halves
    for stripe in prange(stripes):
        for row in range(np.int64(stripe), row_count, stripes):
            _weighted_sum(filter_taps, taps[ends[row] : ends[row + 1]], weights[ends[row] :], result, row)
    return result


@threaded
def take_channels(vectors: np.ndarray, channels: np.ndarray, result: np.ndarray) -> None:
    """Fill `result` with `vectors[:, channels]`, then zeros. A uint16 result gets bfloat16."""
    for row in prange(len(result)):
        target, filled_to = result[row], len(channels) * (row < len(vectors))
        source = vectors[min(np.int64(row), len(vectors) - 1)]
        for column in range(filled_to):
            value = source[np.uint32(channels[column])]
            target[column] = value if result.itemsize == 4 else (np.float32(value).view(np.uint32) + 0x8000) >> 16
        for column in range(filled_to, len(target)):
            target[column] = 0


@threaded
def put_channels(values: np.ndarray, channels: np.ndarray, size: int) -> np.ndarray:
    """Rows of `size` zeros, with the leading columns of `values` at `channels`."""
    result = np.empty((len(values), size), np.float32)
    for row in prange(len(values)):
        target, source = result[row], values[row]
        target[:] = 0
        for column in range(len(channels)):
            target[np.uint32(channels[column])] = source[column]
    return result
