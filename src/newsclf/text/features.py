"""Sparse n-gram features, and the optional statistics of the raw text."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from newsclf.kernels import ngrams
from newsclf.kernels.memory import for_lookups, zeros_for_lookups
from newsclf.kernels.perfect_hash import place_keys
from newsclf.kernels.rows import quantised
from newsclf.text.ragged import Ragged

WEIGHTINGS = ("counts", "multi_hot", "tfidf", "sublinear_tfidf")
STATISTICS = 4
STATISTICS_SCALE = 0.05  # keeps their logarithms on the scale of a TF-IDF value


class NgramSettings(TypedDict):
    """The config's `ngrams` entry."""

    range: list[int]  # the shortest and the longest, in tokens
    weighting: str
    size: int
    statistics: int
    hidden: list[int]
    dropout: float
    kept: NotRequired[int]  # how many weights each label has, if not one for every n-gram


class SparseRows(NamedTuple):
    """A CSR matrix's arrays, in the order that SciPy takes them."""

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        return cls(matrix.data, matrix.indices, matrix.indptr.astype(np.int64))


@dataclass(frozen=True)
class Featuriser:
    settings: NgramSettings
    keys: np.ndarray
    idf: np.ndarray

    @property
    def width(self) -> int:
        return len(self.keys) + self.settings["statistics"]

    @cached_property
    def _columns(self) -> "_Records":
        return _Records(self, np.arange(len(self.keys), dtype=np.int32)[:, None].view(np.int16))

    def scoring(self, weights: np.ndarray) -> Callable[[Ragged, np.ndarray], partial]:
        """From tokens and scores, the call that adds `features @ weights` to the scores, apart from any statistics."""
        table, step = quantised(weights[: len(self.keys)])
        records = _Records(self, table)
        return lambda tokens, scores: partial(
            ngrams.add_linear_scores, tokens.values, tokens.offsets, scores, step, records.tables(tokens)
        )

    def __call__(self, texts: Ragged, tokens: Ragged) -> SparseRows:
        shortest, longest = self.settings["range"]
        most = (tokens.offsets[-1] - tokens.offsets[0]) * (longest - shortest + 1) + 1
        values, columns, ends = (
            np.empty(most, np.float32),
            np.empty(most, np.int32),
            np.empty(len(tokens) + 1, np.int64),
        )
        ngrams.featurise(tokens.values, tokens.offsets, values, columns, ends, self._columns.tables(tokens))
        rows = SparseRows(values[: ends[-1]], columns[: ends[-1]], ends)
        if not self.settings["statistics"]:
            return rows
        places = np.repeat(rows.offsets[1:], STATISTICS)
        return SparseRows(
            np.insert(rows.values, places, text_statistics(texts).ravel()),
            np.insert(rows.columns, places, np.tile(np.arange(len(self.keys), self.width), len(texts))),
            rows.offsets + STATISTICS * np.arange(len(rows.offsets)),
        )


class _Records:
    """The kernels' tables for some n-grams, each with a row of the int16 `payload`."""

    def __init__(self, featuriser: Featuriser, payload: np.ndarray) -> None:
        keys, self._weighting = featuriser.keys, featuriser.settings["weighting"]
        single = (keys > 0) & (keys < ngrams.NGRAM_BASE)
        tokens = int(keys[single].max(initial=0)) + 2  # later ids share the last record, which is blank
        pilots, places, place_count = place_keys(keys[~single])
        rows = keys.copy()
        rows[~single] = tokens + places
        records = zeros_for_lookups((tokens + place_count, 2 * ngrams.PAYLOAD + payload.shape[1]), np.int16)
        fingerprints, idfs = records.view(np.uint32), records.view(np.float32)
        fingerprints[rows, ngrams.FINGERPRINT], idfs[rows, ngrams.IDF] = ngrams.fingerprints_of(keys), featuriser.idf
        records[rows, 2 * ngrams.PAYLOAD :] = payload
        self._sizes, self._size, self._per_thread = featuriser.settings["range"], len(records), threading.local()
        self._shared: tuple[Any, ...] = (
            *self._sizes,
            "tfidf" in self._weighting,
            tokens,
            for_lookups(pilots),
            records,
            fingerprints,
            idfs,
        )

    def tables(self, tokens: Ragged) -> ngrams.Tables:
        """For this thread and these tokens."""
        if not hasattr(self._per_thread, "counts"):
            self._per_thread.counts = zeros_for_lookups((self._size,), np.uint8), np.zeros(self._size, np.uint32)
        longest = tokens.longest_bound
        most, frequencies = longest * self._sizes[1] + 4, _term_frequencies(self._weighting, (longest + 4).bit_length())
        room = np.empty((2, most), np.int64), np.empty((2, most), np.uint32), np.empty(most, np.float32)
        return ngrams.Tables(*self._shared, *self._per_thread.counts, frequencies, *room)  # type: ignore[call-arg]


@cache
def _term_frequencies(weighting: str, bits: int) -> np.ndarray:
    """The value of each count that has so many bits."""
    counts = np.arange(1 << bits, dtype=np.float32)
    if weighting == "sublinear_tfidf":
        counts[1:] = 1 + np.log(counts[1:])
    return counts.clip(max=1) if weighting == "multi_hot" else counts


def sparse_weights(weights: np.ndarray, columns: np.ndarray, width: int) -> Any:
    """SciPy's [column, label] matrix, from the [kept, label] weights that each label keeps and their columns."""
    from scipy import sparse

    kept, labels = weights.shape
    matrix = sparse.csc_matrix((weights.T.ravel(), columns.T.ravel(), np.arange(labels + 1) * kept), (width, labels))
    matrix.eliminate_zeros()
    return matrix.tocsr()


def text_statistics(texts: Ragged) -> np.ndarray:
    """Words, characters, mean word length and capitalised words."""
    rows = []
    for text in texts.strings():
        words = text.split()
        mean_length = sum(map(len, words)) / max(1, len(words))
        rows.append((len(words), len(text), mean_length, sum(word[0].isupper() for word in words)))
    return np.log1p(rows) * STATISTICS_SCALE
