"""N-gram features from token ids, as `models.parts.Ngrams` defines them.

The loops over a text's n-grams have no branch that depends on the data, and its records are fetched while the text
before it is weighed, so the CPU seldom waits for memory.
"""

from typing import Any, NamedTuple

import numpy as np

from newsclf.kernels.hashing import GOLDEN
from newsclf.kernels.jit import borrowing, helper, inlined
from newsclf.kernels.perfect_hash import row_of
from newsclf.kernels.rows import add_rows
from newsclf.kernels.simd import prefetch

NGRAM_BASE = 2_097_143

# A record has all that scoring needs of an n-gram, so that one cache miss fetches it: a 32-bit fingerprint of its key,
# its float32 idf, then its int16 weights or else its int32 column. One unknown n-gram in four billion passes for a
# known one. Token ids number the first records, and a perfect hash the others. Record 0 is blank.
FINGERPRINT, IDF, PAYLOAD = range(3)  # in four-byte numbers
FULL = 255
ONE, TWO, THREE, FOUR = np.arange(1, 5, dtype=np.uint64)  # unsigned indices spare numba its check for negative ones


class Tables(NamedTuple):
    shortest: int
    longest: int
    is_normalised: bool  # whether a text's values have length 1
    tokens: int  # how many records are those of tokens
    pilots: np.ndarray
    records: np.ndarray  # int16
    fingerprints: np.ndarray  # the records as uint32,
    idfs: np.ndarray  # and as float32
    counts: np.ndarray  # [record] zeros, for one thread: bytes, so that they stay in the cache,
    overflows: np.ndarray  # and what a count has beyond FULL
    frequencies: np.ndarray  # [count]: its value
    keys: np.ndarray  # [2, entry]: room for two texts' n-grams,
    rows: np.ndarray  # for their records' numbers,
    values: np.ndarray  # and for one text's values


def _fingerprint(key: Any) -> Any:
    return np.uint32((np.uint64(key) * GOLDEN) >> np.uint64(32))


fingerprints_of, fingerprint = _fingerprint, inlined(_fingerprint)  # for an array, and in a kernel


@helper
def _find_records(ids: np.ndarray, tables: Tables, keys: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
    """Write each n-gram's key, and the only record that can be its own. Returns which of them the model reads."""
    records, counts, tokens = tables.records, tables.counts, tables.tokens
    size, hashed = np.uint64(records.shape[1]), len(records) - tokens
    for position in range(np.uint64(len(ids))):
        keys[position], rows[position] = ids[position], min(ids[position], tokens - 1)
        prefetch(records, rows[position] * size)
    first, last = 0, len(ids)
    start = 0 if tables.shortest == 1 else last
    for length in range(2, min(tables.longest, len(ids)) + 1):
        ends, shorter, longer, found = ids[length - 1 :], keys[first:], keys[last:], rows[last:]
        for position in range(np.uint64(len(ends))):
            longer[position] = key = shorter[position] * NGRAM_BASE + ends[position]
            found[position] = row = row_of(tables.pilots, hashed, key) + np.uint64(tokens)
            prefetch(records, row * size)
            prefetch(counts, row)
        first, last = last, last + len(ends)
        start = start if length >= tables.shortest else last
    while (last - start) % 4:
        keys[last], rows[last], last = 0, 0, last + 1
    return start, last


@inlined
def _count(at: np.uint64, row: np.uint64, keys: np.ndarray, rows: np.ndarray, tables: Tables) -> None:
    is_known = np.uint32(tables.fingerprints[row, FINGERPRINT] == fingerprint(keys[at]))
    if tables.counts[row] == FULL:
        tables.overflows[row] += is_known
    else:
        tables.counts[row] += is_known
    rows[at] = row * is_known


@inlined
def _take_value(at: np.uint64, row: np.uint64, tables: Tables) -> float:
    """An n-gram's first entry takes its whole value, and leaves its count 0."""
    count, tables.counts[row] = np.uint64(tables.counts[row]), 0
    if count == FULL:
        count, tables.overflows[row] = count + tables.overflows[row], 0
    tables.values[at] = value = tables.frequencies[count] * tables.idfs[row, IDF]
    return value * value


@helper
def _weigh(keys: np.ndarray, rows: np.ndarray, tables: Tables) -> float:
    """Write the n-grams' values, and return what to scale them by. The rows of those that the model lacks become 0."""
    # Four rows are read before any count is written: some CPUs hold a load until earlier stores know their address.
    for group in range(np.uint64(len(rows) // 4)):
        at = group * FOUR
        first, second, third, fourth = rows[at], rows[at + ONE], rows[at + TWO], rows[at + THREE]
        _count(at, first, keys, rows, tables)
        _count(at + ONE, second, keys, rows, tables)
        _count(at + TWO, third, keys, rows, tables)
        _count(at + THREE, fourth, keys, rows, tables)
    squares = np.float32(0)
    for group in range(np.uint64(len(rows) // 4)):
        at = group * FOUR
        first, second, third, fourth = rows[at], rows[at + ONE], rows[at + TWO], rows[at + THREE]
        squares += (_take_value(at, first, tables) + _take_value(at + ONE, second, tables)) + (
            _take_value(at + TWO, third, tables) + _take_value(at + THREE, fourth, tables)
        )
    return np.float32(1) / np.sqrt(squares) if tables.is_normalised and squares > 0 else np.float32(1)


@inlined
def _step(
    text: int, ids: np.ndarray, offsets: np.ndarray, tables: Tables, found: tuple[int, int]
) -> tuple[np.ndarray, float, tuple[int, int]]:
    """Find the records of the next text, and weigh this one's, which are `found`. The first text to pass is -1."""
    coming, (start, last) = ids[offsets[text + 1] : offsets[min(text + 2, len(offsets) - 1)]], found
    found = _find_records(coming, tables, tables.keys[~text & 1], tables.rows[~text & 1])
    rows = tables.rows[text & 1][start:last]
    return rows, _weigh(tables.keys[text & 1][start:last], rows, tables), found


@borrowing
def featurise(
    ids: np.ndarray, offsets: np.ndarray, values: np.ndarray, columns: np.ndarray, ends: np.ndarray, tables: Tables
) -> None:
    """Write the values, columns and row offsets of a sparse matrix."""
    found, end = (np.int64(0), np.int64(0)), np.uint64(0)
    for text in range(-1, len(offsets) - 1):
        rows, scale, found = _step(text, ids, offsets, tables, found)
        for entry in range(np.uint64(len(rows))):
            values[end], columns[end] = tables.values[entry] * scale, tables.fingerprints[rows[entry], PAYLOAD]
            end += np.uint64(tables.values[entry] != 0)
        ends[text + 1] = end


@borrowing
def add_linear_scores(ids: np.ndarray, offsets: np.ndarray, scores: np.ndarray, step: float, tables: Tables) -> None:
    """`scores += features @ weights * step`, without the matrix."""
    found = np.int64(0), np.int64(0)
    for text in range(-1, len(offsets) - 1):
        rows, scale, found = _step(text, ids, offsets, tables, found)
        if text >= 0:
            add_rows(tables.records, 2 * PAYLOAD, rows, tables.values, np.float32(scale * step), scores[text])
