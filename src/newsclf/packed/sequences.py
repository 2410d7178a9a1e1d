"""The operations of `models.sequences.Sequences`, on texts laid end to end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from newsclf.kernels.rows import distinct_rows
from newsclf.models.parts import Network
from newsclf.packed.convolution import conv_relu_max
from newsclf.packed.recurrence import recurrent_states
from newsclf.text.ragged import Ragged, offsets_of

BATCH_TOKENS = 20_000


def use_torch_thread_count() -> None:
    """The kernels use as many threads as torch. Starting numba's pool resets OpenMP's count, so put it back."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def score_packed(network: Network, tokens: Ragged, dtype: torch.dtype = torch.float32) -> Tensor:
    """What `network(padded ids)` gives. Only the batch's distinct tokens are embedded, with a sparse gradient."""
    use_torch_thread_count()
    ids = tokens.values[tokens.offsets[0] : tokens.offsets[-1]]
    distinct, index = distinct_rows(ids, network.embedding.num_embeddings)
    rows = functional.embedding(torch.from_numpy(distinct), network.embedding.weight, sparse=True)
    words = Packed(rows, torch.from_numpy(index), tokens.offsets - tokens.offsets[0], dtype)
    return network.score(words, torch.from_numpy(ids))  # type: ignore[arg-type]


def score_texts(network: Network, tokens: Ragged) -> np.ndarray:
    """Scores for any number of texts, a batch at a time and without gradients."""
    with torch.inference_mode():
        return torch.cat([score_packed(network, batch) for batch in tokens.blocks(BATCH_TOKENS)]).numpy()


@dataclass(frozen=True)
class Packed:
    """Text `i` is `rows[index[offsets[i] : offsets[i + 1]]]`. Large products are taken in `dtype`."""

    unscaled: Tensor
    index: Tensor
    offsets: np.ndarray
    dtype: torch.dtype
    scale: Tensor | None = None  # kept apart, since a convolution or a mean can apply it to something smaller

    @cached_property
    def rows(self) -> Tensor:
        return self.unscaled if self.scale is None else self.unscaled * self.scale

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, unscaled=function(self.rows), scale=None)

    def scaled(self, channels: Tensor) -> Self:
        return replace(self, unscaled=self.rows, scale=channels)

    def beside(self, other: Self) -> Self:
        return self._of(torch.cat([self._vectors(), other._vectors()], 1), self.offsets)

    def then(self, other: Self) -> Self:
        order = torch.cat([self._texts(), other._texts()]).argsort(stable=True)
        index = torch.cat([self.index, other.index + len(self.rows)])[order]
        return type(self)(torch.cat([self.rows, other.rows]), index, self.offsets + other.offsets, self.dtype)

    def mean(self) -> Tensor:
        return self._bags("sum") / torch.from_numpy(np.diff(self.offsets).clip(min=1))[:, None]

    def max(self) -> Tensor:
        return self._bags("max")

    def first(self) -> Tensor:
        return self._one_each(self.offsets[:-1])

    def last(self) -> Tensor:
        return self._one_each(self.offsets[1:] - 1)

    def attend(self, score: Callable[[Tensor], Tensor]) -> Tensor:
        texts, scores = self._texts(), self.map(score)
        weights = (scores._vectors() - scores.max().detach()[texts]).exp()
        totals = self._of(weights, self.offsets)._bags("sum")
        return self._bags("sum", (weights / totals[texts])[:, 0])

    def conv_max(self, conv: nn.Conv1d) -> Tensor:
        segments = np.stack([self.offsets[:-1], self.offsets[1:]] * 2, 1)
        return conv_relu_max(self.unscaled, self.scale, self.index, segments, conv, self.dtype)

    def conv_pool(self, conv: nn.Conv1d, size: int) -> Self:
        counts = -(-np.diff(self.offsets) // size)
        offsets = offsets_of(counts)
        starts, ends = np.repeat(self.offsets[:-1], counts), np.repeat(self.offsets[1:], counts)
        firsts = starts + size * (np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts))
        segments = np.stack([firsts, np.minimum(firsts + size, ends), starts, ends], 1)
        return self._of(conv_relu_max(self.unscaled, self.scale, self.index, segments, conv, self.dtype), offsets)

    def recur(self, layer: nn.GRU | nn.LSTM, reverse: bool = False) -> Self:
        states = recurrent_states(self.rows, self.index, self.offsets, layer, reverse, self.dtype)
        return self._of(states, self.offsets)

    def by_sentence(self, ends: Tensor, encode: Callable[[Self], Tensor]) -> Self:
        bounds = np.union1d(self.offsets, np.flatnonzero(ends.numpy()) + 1)
        return self._of(encode(replace(self, offsets=bounds)), np.searchsorted(bounds, self.offsets))

    def _of(self, vectors: Tensor, offsets: np.ndarray) -> Self:
        return type(self)(vectors, torch.arange(len(vectors)), offsets, self.dtype)

    def _vectors(self) -> Tensor:
        in_order = len(self.rows) == len(self.index) and bool((self.index.diff() == 1).all())
        return self.rows if in_order else self.rows.index_select(0, self.index)

    def _texts(self) -> Tensor:
        return torch.repeat_interleave(torch.from_numpy(np.diff(self.offsets)))

    def _bags(self, mode: str, weights: Tensor | None = None) -> Tensor:
        starts = torch.from_numpy(self.offsets[:-1])
        bags = functional.embedding_bag(self.index, self.unscaled, starts, mode=mode, per_sample_weights=weights)
        return bags if self.scale is None else bags * self.scale  # dropout's scale is never negative

    def _one_each(self, positions: np.ndarray) -> Tensor:
        present = np.diff(self.offsets) > 0
        return replace(self, index=self.index[positions[present]], offsets=offsets_of(present))._bags("sum")
