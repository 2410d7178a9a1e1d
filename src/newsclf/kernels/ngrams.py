"""N-gram features from token ids, as `models.parts.Ngrams` defines them.

The loops over a text's n-grams have no branch that depends on the data, so the CPU overlaps their cache misses.
"""

import numpy as np

from newsclf.kernels.hashing import ABSENT, scatter, slot_of, table_size
from newsclf.kernels.jit import borrowing, kernel
from newsclf.kernels.perfect_hash import row_of
from newsclf.kernels.rows import add_rows
from newsclf.kernels.scanning import UNKNOWN_ID, longest_row
from newsclf.kernels.simd import prefetch

NGRAM_BASE = 2_097_143
COUNTS, MULTI_HOT, TFIDF, SUBLINEAR_TFIDF = range(4)
WEIGHTING_NAMES = ("counts", "multi_hot", "tfidf", "sublinear_tfidf")
SUBLINEAR = np.append(0, 1 + np.log(np.arange(1, 256))).astype(np.float32)

# (shortest, longest, weighting, each token's column, pilots, table, idf, a zero count for each column)
Features = tuple[int, int, int, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@borrowing
def _count_text(ids: np.ndarray, shortest: int, longest: int, text: int, table: np.ndarray, keys: np.ndarray) -> int:
    """Count one text's n-grams of known tokens, and return how many were new to the table."""
    found = new = 0
    for start in range(len(ids)):
        key = 0
        for position in range(start, min(start + longest, len(ids))):
            if ids[position] <= UNKNOWN_ID:
                break
            keys[found] = key = key * NGRAM_BASE + ids[position]
            prefetch(table, (scatter(key) & np.uint64(len(table) - 1)) * np.uint64(4))
            found += position - start + 1 >= shortest
    for key in keys[:found]:
        slot = slot_of(table, key)
        new += table[slot, 1] == ABSENT
        table[slot, 2] = max(table[slot, 2], 0) + (table[slot, 3] != text)
        table[slot, 0], table[slot, 1], table[slot, 3] = key, max(table[slot, 1], 0) + 1, text
    return new


@borrowing
def _count_while_room(
    ids: np.ndarray,
    offsets: np.ndarray,
    sizes: tuple[int, int],
    table: np.ndarray,
    keys: np.ndarray,
    done: tuple[int, int],
) -> tuple[int, int]:
    text, entries = done
    while text < len(offsets) - 1 and 3 * (entries + len(keys)) <= 2 * len(table):
        entries += _count_text(ids[offsets[text] : offsets[text + 1]], sizes[0], sizes[1], text, table, keys)
        text += 1
    return text, entries


@borrowing
def _move_rows(old: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(old)):
        if old[row, 1] != ABSENT:
            slot = slot_of(table, old[row, 0])
            for column in range(4):
                table[slot, column] = old[row, column]


def count_ngrams(ids: np.ndarray, offsets: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    """A row for each distinct n-gram: its key, its count, and the number of texts that hold it."""
    keys = np.empty(int(np.diff(offsets).max(initial=0)) * (longest - shortest + 1) + 1, np.int64)
    table, done = np.zeros((0, 4), np.int64), (0, 0)  # its last column is the last text that held the n-gram
    expected = min(int(offsets[-1] - offsets[0]) // 4 if longest > 1 else 0, 1 << 20)
    while done[0] < len(offsets) - 1:
        size = max(2 * len(table), table_size.py_func(max(expected, len(keys))))
        old, table = table, np.full((size, 4), ABSENT, np.int64)
        _move_rows(old, table)
        done = _count_while_room(ids, offsets, (shortest, longest), table, keys, done)
    return table.compress(table[:, 1] != ABSENT, 0)[:, :3]


@borrowing
def _text_features(
    ids: np.ndarray, features: Features, scratch: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> int:
    """Write one text's distinct features and their values, and return how many there are."""
    shortest, longest, weighting, token_columns, pilots, table, idf, counts = features
    keys, rows, found = scratch[0], scratch[1], np.uint64(0)
    for position in range(len(ids)):
        keys[position] = ids[position]
        columns[found] = column = token_columns[min(np.uint64(ids[position]), np.uint64(len(token_columns) - 1))]
        found += np.uint64(column != ABSENT)
    for size in range(2, longest + 1):
        ends = ids[size - 1 :]
        for position in range(len(ends)):
            keys[position] = keys[position] * NGRAM_BASE + ends[position]
            rows[position] = row_of(pilots, len(table), keys[position])
            prefetch(table, 2 * rows[position])
        for position in range(len(ends) if size >= shortest else 0):
            row = np.uint64(rows[position])
            columns[found] = table[row, 1]
            found += np.uint64((table[row, 0] == keys[position]) & (table[row, 1] != ABSENT))
    distinct = np.uint64(0)
    for entry in range(found):
        columns[distinct] = at = np.uint32(columns[entry])
        prefetch(idf, at)
        distinct += np.uint64(counts[at] == 0)
        counts[at] += 1
    squares = np.float32(0)
    for entry in range(distinct):
        at = np.uint32(columns[entry])
        count, counts[at] = counts[at], 0
        value = np.float32(1 if weighting == MULTI_HOT else count)
        if weighting == SUBLINEAR_TFIDF:
            value = SUBLINEAR[count] if count < len(SUBLINEAR) else np.float32(1) + np.log(value)
        values[entry] = value = value * idf[at]
        squares += value * value
    scale = np.float32(1) / np.sqrt(squares) if weighting >= TFIDF and squares > 0 else np.float32(1)
    for entry in range(distinct):
        values[entry] *= scale
    return np.int64(distinct)


@kernel
def featurise(ids: np.ndarray, offsets: np.ndarray, *features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (values, columns, row offsets) of a sparse matrix."""
    columns = np.empty((offsets[-1] - offsets[0]) * (features[1] - features[0] + 1) + 1, np.int32)
    values, rows = np.empty(len(columns), np.float32), np.zeros(len(offsets), np.int64)
    scratch = np.empty((2, longest_row(offsets)), np.int64)
    for text in range(len(offsets) - 1):
        tokens, at = ids[offsets[text] : offsets[text + 1]], rows[text]
        rows[text + 1] = at + _text_features(tokens, features, scratch, columns[at:], values[at:])
    return values[: rows[-1]], columns[: rows[-1]], rows


@borrowing
def _score_texts(
    ids: np.ndarray, offsets: np.ndarray, features: Features, weights: np.ndarray, room: tuple, scores: np.ndarray
) -> None:
    scratch, columns, values = room
    for text in range(len(offsets) - 1):
        count = _text_features(ids[offsets[text] : offsets[text + 1]], features, scratch, columns, values)
        add_rows(weights, columns[:count], values, scores[text])


@kernel
def add_linear_scores(
    ids: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scores: np.ndarray, *features: Features
) -> None:
    """`scores += featurise(...) @ weights`, without the matrix."""
    longest = longest_row(offsets)
    most = longest * (features[1] - features[0] + 1) + 1
    room = np.empty((2, longest), np.int64), np.empty(most, np.int32), np.empty(most, np.float32)
    _score_texts(ids, offsets, features, weights, room, scores)
