"""N-gram features from token ids, as `models.parts.Ngrams` defines them.

The loops over a text's n-grams have no branch that depends on the data, so the CPU overlaps their cache misses.
"""

import numpy as np

from newsclf.kernels.hashing import ABSENT, scatter, slot_of, table_size
from newsclf.kernels.jit import borrowing, inlined, kernel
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
def _find_columns(
    ids: np.ndarray, features: Features, weights: np.ndarray, scratch: np.ndarray, columns: np.ndarray
) -> int:
    """Write the column of each of a text's n-grams, in whole groups of four, and return how many that makes.

    An unknown n-gram gets the spare last column, whose idf is 0. The rows of `weights` are prefetched.
    """
    shortest, longest, _, token_columns, pilots, table, idf, counts = features
    keys, rows, spare, found = scratch[0], scratch[1], len(idf) - 1, len(ids) * (shortest == 1)
    for position in range(len(ids)):
        keys[position] = ids[position]
        columns[position] = token_columns[min(np.uint64(ids[position]), np.uint64(len(token_columns) - 1))]
    for size in range(2, longest + 1):
        ends, written = ids[size - 1 :], columns[found:]
        for position in range(len(ends)):
            keys[position] = key = keys[position] * NGRAM_BASE + ends[position]
            rows[position] = row = row_of(pilots, len(table), key)
            prefetch(table, np.uint64(2) * row)
        for position in range(len(ends) if size >= shortest else 0):
            row = np.uint64(rows[position])
            missing = -np.int64(table[row, 0] != keys[position])
            written[position] = column = min(np.uint64(table[row, 1] | missing), np.uint64(spare))
            prefetch(counts, column)
            prefetch(idf, column)
            prefetch(weights, column * np.uint64(weights.shape[1]))
        found += len(ends) if size >= shortest else 0
    while found % 4:
        columns[found], found = spare, found + 1
    return found


@borrowing
def _weigh(columns: np.ndarray, features: Features, values: np.ndarray) -> float:
    """Write a value for the first of each column, and 0 for its repeats. Returns what to scale them all by."""
    weighting, idf, counts = features[2], features[6], features[7]
    # Four columns are read before any count is written: some CPUs hold a load until earlier stores know their address.
    for at in range(np.uint64(len(columns) // 4)):
        group = columns[4 * np.int64(at) :]
        for column in (group[0], group[1], group[2], group[3]):
            counts[column] += 1
    counts[-1] = 0  # the spare column's
    for at in range(np.uint64(len(columns) // 4)):
        group, written = columns[4 * np.int64(at) :], values[4 * np.int64(at) :]
        for member, column in enumerate((group[0], group[1], group[2], group[3])):
            written[member], counts[column] = counts[column], 0
    squares = np.float32(0)
    for entry in range(len(columns)):
        value = min(values[entry], np.float32(1)) if weighting == MULTI_HOT else values[entry]
        if weighting == SUBLINEAR_TFIDF:
            value = SUBLINEAR[np.uint32(value)] if value < len(SUBLINEAR) else np.float32(1) + np.log(value)
        values[entry] = value = value * idf[columns[entry]]
        squares += value * value
    return np.float32(1) / np.sqrt(squares) if weighting >= TFIDF and squares > 0 else np.float32(1)


@inlined
def _room(offsets: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    longest = longest_row(offsets)
    most = longest * (features[1] - features[0] + 1) + 4
    return np.empty((2, longest), np.int64), np.empty(most, np.uint32), np.empty(most, np.float32)


@kernel
def featurise(ids: np.ndarray, offsets: np.ndarray, *features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (values, columns, row offsets) of a sparse matrix."""
    all_columns = np.empty((offsets[-1] - offsets[0]) * (features[1] - features[0] + 1) + 1, np.int32)
    all_values, rows = np.empty(len(all_columns), np.float32), np.zeros(len(offsets), np.int64)
    (scratch, columns, values), no_weights = _room(offsets, features), np.empty((1, 0), np.float32)
    end = np.uint64(0)
    for text in range(len(offsets) - 1):
        count = _find_columns(ids[offsets[text] : offsets[text + 1]], features, no_weights, scratch, columns)
        scale = _weigh(columns[:count], features, values)
        for entry in range(count):
            all_columns[end], all_values[end] = columns[entry], values[entry] * scale
            end += np.uint64(values[entry] != 0)
        rows[text + 1] = end
    return all_values[: rows[-1]], all_columns[: rows[-1]], rows


@borrowing
def _score_texts(
    ids: np.ndarray, offsets: np.ndarray, features: Features, weights: np.ndarray, room: tuple, scores: np.ndarray
) -> None:
    scratch, columns, values = room
    for text in range(len(offsets) - 1):
        count = _find_columns(ids[offsets[text] : offsets[text + 1]], features, weights, scratch, columns)
        add_rows(weights, columns[:count], values, _weigh(columns[:count], features, values), scores[text])


@kernel
def add_linear_scores(
    ids: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scores: np.ndarray, *features: Features
) -> None:
    """`scores += featurise(...) @ weights`, without the matrix. `weights` has a row for the spare column too."""
    _score_texts(ids, offsets, features, weights, _room(offsets, features), scores)
