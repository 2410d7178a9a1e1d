"""N-gram features from token ids, as `models.parts.Ngrams` defines them."""

import numpy as np

from newsclf.kernels.hashing import ABSENT, find, scatter, slot_of, table_size
from newsclf.kernels.jit import inlined, kernel
from newsclf.kernels.scanning import UNKNOWN_ID

NGRAM_BASE = 2_097_143
COUNTS, MULTI_HOT, TFIDF, SUBLINEAR_TFIDF = range(4)
WEIGHTING_NAMES = ("counts", "multi_hot", "tfidf", "sublinear_tfidf")


@inlined
def _longest_row(offsets: np.ndarray) -> int:
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@kernel
def _distinct_keys(
    ids: np.ndarray, shortest: int, longest: int, keys: np.ndarray, counts: np.ndarray, seen: np.ndarray
) -> int:
    """Write a text's distinct n-gram keys and their counts; return how many. `seen` is scratch space."""
    mask = np.uint64(min(len(seen), 4 * table_size(len(ids) * (longest - shortest + 1))) - 1)
    seen[: mask + np.uint64(1)] = 0
    distinct = 0
    for start in range(len(ids)):
        key = 0
        for position in range(start, min(start + longest, len(ids))):
            token = ids[np.uint64(position)]
            if token <= UNKNOWN_ID:
                break
            key = key * NGRAM_BASE + token
            if position - start + 1 >= shortest:
                slot = scatter(key) & mask
                while seen[slot] and keys[seen[slot]] != key:
                    slot = (slot + np.uint64(1)) & mask
                if seen[slot]:
                    counts[seen[slot]] += 1
                else:
                    distinct += 1  # entries count from 1, since 0 marks an empty slot
                    seen[slot], keys[np.uint64(distinct)], counts[np.uint64(distinct)] = distinct, key, 1
    return distinct


@inlined
def _scratch(offsets: np.ndarray, shortest: int, longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = _longest_row(offsets) * (longest - shortest + 1)
    return np.empty(most + 1, np.int64), np.empty(most + 1, np.int32), np.empty(4 * table_size(most), np.uint32)


@kernel
def count_ngrams(ids: np.ndarray, offsets: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    """A row for each distinct n-gram: its key, its count, and the number of texts that hold it."""
    keys, counts, seen = _scratch(offsets, shortest, longest)
    table = np.full((table_size(len(ids) // 8), 3), ABSENT, np.int64)
    entries = 0
    for text in range(len(offsets) - 1):
        distinct = _distinct_keys(ids[offsets[text] : offsets[text + 1]], shortest, longest, keys, counts, seen)
        if 2 * (entries + distinct) > len(table):
            old, table = table, np.full((table_size(entries + distinct), 3), ABSENT, np.int64)
            for row in range(len(old)):
                if old[row, 1] != ABSENT:
                    slot = slot_of(table, old[row, 0])
                    table[slot, 0], table[slot, 1], table[slot, 2] = old[row, 0], old[row, 1], old[row, 2]
        for entry in range(1, distinct + 1):
            slot = slot_of(table, keys[entry])
            entries += table[slot, 1] == ABSENT
            table[slot, 0] = keys[entry]
            table[slot, 1] = max(table[slot, 1], 0) + counts[entry]
            table[slot, 2] = max(table[slot, 2], 0) + 1
    return table[table[:, 1] != ABSENT]


@kernel
def featurise(
    ids: np.ndarray,
    offsets: np.ndarray,
    shortest: int,
    longest: int,
    table: np.ndarray,
    idf: np.ndarray,
    weighting: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (values, columns, row offsets) of a sparse matrix. `table` maps an n-gram's key to its column."""
    keys, counts, seen = _scratch(offsets, shortest, longest)
    columns = np.empty((offsets[-1] - offsets[0]) * (longest - shortest + 1) + 1, np.int32)
    values = np.empty(len(columns), np.float32)
    rows = np.zeros(len(offsets), np.int64)
    end = 0
    for text in range(len(offsets) - 1):
        distinct = _distinct_keys(ids[offsets[text] : offsets[text + 1]], shortest, longest, keys, counts, seen)
        for entry in range(1, distinct + 1):
            column = find(table, keys[entry])
            columns[np.uint64(end)], values[np.uint64(end)] = column, counts[entry]
            end += column != ABSENT
        row_values, row_columns = values[rows[text] : end], columns[rows[text] : end]
        squares = np.float32(0)
        for entry in range(len(row_values)):
            value = row_values[entry]
            if value > 1 and weighting in (MULTI_HOT, SUBLINEAR_TFIDF):
                value = np.float32(1) + (np.log(value) if weighting == SUBLINEAR_TFIDF else np.float32(0))
            value *= idf[np.uint32(row_columns[entry])]
            row_values[entry], squares = value, squares + value * value
        if weighting >= TFIDF and squares > 0:
            scale = np.float32(1) / np.sqrt(squares)
            for entry in range(len(row_values)):
                row_values[entry] *= scale
        rows[text + 1] = end
    return values[:end], columns[:end], rows
