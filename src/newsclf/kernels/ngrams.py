"""N-gram features from token ids, as `models.parts.Ngrams` defines them.

The loops over a text's n-grams have no branch that depends on the data, so the CPU overlaps their cache misses.
"""

import numpy as np

from newsclf.kernels.jit import borrowing, inlined, kernel
from newsclf.kernels.perfect_hash import row_of
from newsclf.kernels.rows import add_rows
from newsclf.kernels.scanning import longest_row
from newsclf.kernels.simd import load_eight, prefetch

NGRAM_BASE = 2_097_143
COUNTS, MULTI_HOT, TFIDF, SUBLINEAR_TFIDF = range(4)
WEIGHTING_NAMES = ("counts", "multi_hot", "tfidf", "sublinear_tfidf")

# A record is a float32 row with all that scoring needs of an n-gram, so that one cache miss fetches it: the bits of
# its key, its idf, the bits of its column, then any weights. Token ids number the first records, and a perfect hash
# the others. Record 0 is blank.
IDF, COLUMN, WEIGHTS = 2, 3, 4
# (shortest, longest, weighting, how many records are tokens', pilots, records, term frequencies, zero counts)
Features = tuple[int, int, int, int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
ONE, TWO, THREE, FOUR = np.arange(1, 5, dtype=np.uint64)  # unsigned indices spare numba its check for negative ones


@kernel
def term_frequencies(weighting: int, highest: int) -> np.ndarray:
    """The value of each count, up to the highest."""
    frequencies = np.zeros(highest + 1, np.float32)
    for count in range(1, highest + 1):
        frequencies[count] = 1 if weighting == MULTI_HOT else 1 + np.log(count) if weighting > TFIDF else count
    return frequencies


@borrowing
def _find_records(ids: np.ndarray, features: Features, keys: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
    """Write each n-gram's key, and the only record that can be its own. Returns which of them the model reads."""
    shortest, longest, _, tokens, pilots, records, _, counts = features
    for position in range(np.uint64(len(ids))):
        keys[position], rows[position] = ids[position], min(ids[position], tokens - 1)
    first, last = 0, len(ids)
    start = 0 if shortest == 1 else last
    for size in range(2, min(longest, len(ids)) + 1):
        ends, shorter, longer, found = ids[size - 1 :], keys[first:], keys[last:], rows[last:]
        for position in range(np.uint64(len(ends))):
            longer[position] = key = shorter[position] * NGRAM_BASE + ends[position]
            found[position] = row = row_of(pilots, len(records) - tokens, key) + np.uint64(tokens)
            prefetch(records, row * np.uint64(records.shape[1]))
            prefetch(counts, row)
        first, last = last, last + len(ends)
        start = start if size >= shortest else last
    while (last - start) % 4:
        keys[last], rows[last], last = -1, 0, last + 1
    return start, last


@inlined
def _count(
    at: np.uint64, row: np.uint64, keys: np.ndarray, rows: np.ndarray, records: np.ndarray, counts: np.ndarray
) -> None:
    known = np.uint32(np.int64(load_eight(records, row * np.uint64(records.shape[1]))) == keys[at])
    keys[at] = count = counts[row]
    counts[row], rows[at] = count + known, row * known


@borrowing
def _weigh(
    keys: np.ndarray, rows: np.ndarray, features: Features, frequencies: np.ndarray, values: np.ndarray
) -> float:
    """Count the n-grams, write what each adds to its feature's value, and return what to scale the values by.

    The rows of those that the model lacks become 0. The keys are spent, and the caller clears the counts.
    """
    weighting, records, counts = features[2], features[5], features[7]
    for group in range(np.uint64(len(rows) // 4)):
        # Four rows are read before any count is written: some CPUs hold a load until earlier stores know their address.
        at = group * FOUR
        first, second, third, fourth = rows[at], rows[at + ONE], rows[at + TWO], rows[at + THREE]
        _count(at, first, keys, rows, records, counts)
        _count(at + ONE, second, keys, rows, records, counts)
        _count(at + TWO, third, keys, rows, records, counts)
        _count(at + THREE, fourth, keys, rows, records, counts)
    squares = np.float32(0)
    for entry in range(np.uint64(len(rows))):
        idf, count = records[rows[entry], IDF], np.uint64(keys[entry])
        before, after = frequencies[count] * idf, frequencies[count + ONE] * idf
        values[entry] = after - before
        squares += (after - before) * (after + before)
    return np.float32(1) / np.sqrt(squares) if weighting >= TFIDF and squares > 0 else np.float32(1)


@inlined
def _room(offsets: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = longest_row(offsets) * features[1] + 4
    frequencies = features[6] if most < len(features[6]) else term_frequencies(features[2], most)
    return np.empty(most, np.int64), np.empty(most, np.uint32), np.empty(most, np.float32), frequencies


@borrowing
def _featurise_texts(ids: np.ndarray, offsets: np.ndarray, features: Features, room: tuple, matrix: tuple) -> None:
    (keys, rows, values, frequencies), (all_values, all_columns, ends) = room, matrix
    records, counts, end = features[5], features[7], np.uint64(0)
    for text in range(len(offsets) - 1):
        start, last = _find_records(ids[offsets[text] : offsets[text + 1]], features, keys, rows)
        found = rows[start:last]
        scale = _weigh(keys[start:last], found, features, frequencies, values)
        for entry, row in enumerate(found):  # an n-gram's first entry takes its whole value
            values[entry], counts[row] = frequencies[counts[row]] * records[row, IDF] * scale, 0
            keys[entry] = load_eight(records, row * np.uint64(records.shape[1]) + np.uint64(IDF)) >> np.uint64(32)
        for entry in range(len(found)):
            all_values[end], all_columns[end] = values[entry], keys[entry]
            end += np.uint64(values[entry] != 0)
        ends[text + 1] = end


@kernel
def featurise(ids: np.ndarray, offsets: np.ndarray, *features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (values, columns, row offsets) of a sparse matrix."""
    most = (offsets[-1] - offsets[0]) * (features[1] - features[0] + 1) + 1
    values, columns, ends = np.empty(most, np.float32), np.empty(most, np.int32), np.zeros(len(offsets), np.int64)
    _featurise_texts(ids, offsets, features, _room(offsets, features), (values, columns, ends))
    return values[: ends[-1]], columns[: ends[-1]], ends


@borrowing
def _score_texts(ids: np.ndarray, offsets: np.ndarray, features: Features, room: tuple, scores: np.ndarray) -> None:
    (keys, rows, values, frequencies), records, counts = room, features[5], features[7]
    for text in range(len(offsets) - 1):
        start, last = _find_records(ids[offsets[text] : offsets[text + 1]], features, keys, rows)
        found = rows[start:last]
        scale = _weigh(keys[start:last], found, features, frequencies, values)
        add_rows(records, WEIGHTS, found, values, scale, scores[text])
        for entry in range(np.uint64(len(found))):
            counts[found[entry]] = 0


@kernel
def add_linear_scores(ids: np.ndarray, offsets: np.ndarray, scores: np.ndarray, *features: Features) -> None:
    """`scores += featurise(...) @ weights`, without the matrix."""
    _score_texts(ids, offsets, features, _room(offsets, features), scores)
