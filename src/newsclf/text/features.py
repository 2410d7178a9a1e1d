"""Sparse n-gram features, and the optional statistics of the raw text."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from newsclf.kernels import ngrams
from newsclf.kernels.memory import for_lookups, zeros_for_lookups
from newsclf.kernels.perfect_hash import place_keys
from newsclf.kernels.simd import NARROW
from newsclf.text.ragged import Ragged

TABULATED_COUNTS = 8192  # a longer text makes its own table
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
    weights: np.ndarray | None = None  # [column, score], for `add_scores`

    @property
    def width(self) -> int:
        return len(self.keys) + self.settings["statistics"]

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        single = (self.keys > 0) & (self.keys < ngrams.NGRAM_BASE)
        tokens = int(self.keys[single].max(initial=0)) + 2  # later ids share the last record, which is blank
        pilots, places, place_count = place_keys(self.keys[~single])
        rows = self.keys.copy()
        rows[~single] = tokens + places
        weights = np.zeros((len(rows), 0)) if self.weights is None else self.weights
        width = ngrams.WEIGHTS + weights.shape[1] + -weights.shape[1] % NARROW
        records = zeros_for_lookups((tokens + place_count, width), np.float32)
        records.view(np.int64)[rows, 0], records.view(np.int32)[rows, ngrams.COLUMN] = self.keys, np.arange(len(rows))
        records[rows, ngrams.IDF] = self.idf
        records[rows, ngrams.WEIGHTS : ngrams.WEIGHTS + weights.shape[1]] = weights[: len(rows)]
        weighting = ngrams.WEIGHTING_NAMES.index(self.settings["weighting"])
        return (
            *self.settings["range"],
            weighting,
            tokens,
            for_lookups(pilots),
            records,
            ngrams.term_frequencies(weighting, TABULATED_COUNTS),
        )

    @cached_property
    def _per_thread(self) -> threading.local:
        return threading.local()

    def _kernel_arguments(self) -> tuple[Any, ...]:
        """`kernels.ngrams.Features`, with this thread's own counts."""
        try:
            return self._per_thread.arguments
        except AttributeError:
            self._per_thread.arguments = *self._tables, zeros_for_lookups((len(self._tables[-2]),), np.uint32)
            return self._per_thread.arguments

    def __call__(self, texts: Ragged, tokens: Ragged) -> SparseRows:
        rows = SparseRows(*ngrams.featurise(tokens.values, tokens.offsets, *self._kernel_arguments()))
        if not self.settings["statistics"]:
            return rows
        places = np.repeat(rows.offsets[1:], STATISTICS)
        return SparseRows(
            np.insert(rows.values, places, text_statistics(texts).ravel()),
            np.insert(rows.columns, places, np.tile(np.arange(len(self.keys), self.width), len(texts))),
            rows.offsets + STATISTICS * np.arange(len(rows.offsets)),
        )

    def add_scores(self, texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
        """`scores += features @ weights`."""
        assert self.weights is not None
        ngrams.add_linear_scores(tokens.values, tokens.offsets, scores, *self._kernel_arguments())
        if self.settings["statistics"]:
            scores += text_statistics(texts) @ self.weights[-STATISTICS:]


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
