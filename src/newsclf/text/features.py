"""Sparse n-gram features, and the optional statistics of the raw text."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from newsclf.kernels import ngrams
from newsclf.kernels.memory import for_lookups
from newsclf.kernels.perfect_hash import build_perfect_table
from newsclf.text.ragged import Ragged

STATISTICS = 4
STATISTICS_SCALE = 0.05  # keeps their logarithms on the scale of a TF-IDF value


class SparseRows(NamedTuple):
    """A CSR matrix's arrays, in the order that SciPy takes them."""

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Featuriser:
    settings: dict[str, Any]  # the config's `ngrams` entry
    keys: np.ndarray
    idf: np.ndarray

    @property
    def width(self) -> int:
        return len(self.keys) + self.settings["statistics"]

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        single = (self.keys > 0) & (self.keys < ngrams.NGRAM_BASE) & (self.settings["range"][0] == 1)
        token_columns = np.full(
            self.keys[single].max(initial=0) + 2, len(self.keys), np.uint32
        )  # later ids share the last
        token_columns[self.keys[single]] = np.flatnonzero(single)
        weighting = ngrams.WEIGHTING_NAMES.index(self.settings["weighting"])
        tables = token_columns, *build_perfect_table(self.keys), np.append(self.idf, np.float32(0))
        return *self.settings["range"], weighting, *map(for_lookups, tables)

    @cached_property
    def _per_thread(self) -> threading.local:
        return threading.local()

    def kernel_arguments(self) -> tuple[Any, ...]:
        """`kernels.ngrams.Features`, with this thread's own counts."""
        try:
            return self._per_thread.arguments
        except AttributeError:
            self._per_thread.arguments = *self._tables, for_lookups(np.zeros(len(self.keys) + 1, np.uint32))
            return self._per_thread.arguments

    def __call__(self, texts: Ragged, tokens: Ragged) -> SparseRows:
        rows = SparseRows(*ngrams.featurise(tokens.values, tokens.offsets, *self.kernel_arguments()))
        if not self.settings["statistics"]:
            return rows
        places = np.repeat(rows.offsets[1:], STATISTICS)
        return SparseRows(
            np.insert(rows.values, places, text_statistics(texts).ravel()),
            np.insert(rows.columns, places, np.tile(np.arange(len(self.keys), self.width), len(texts))),
            rows.offsets + STATISTICS * np.arange(len(rows.offsets)),
        )


def text_statistics(texts: Ragged) -> np.ndarray:
    """Words, characters, mean word length and capitalised words."""
    rows = []
    for text in texts.strings():
        words = text.split()
        mean_length = sum(map(len, words)) / max(1, len(words))
        rows.append((len(words), len(text), mean_length, sum(word[0].isupper() for word in words)))
    return np.log1p(rows) * STATISTICS_SCALE
