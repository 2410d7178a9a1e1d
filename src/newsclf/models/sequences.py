"""The operations that encoders are written in, on padded batches. Padding never changes a result."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional


def compact(values: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
    """Move each row's kept positions to its front, in order, and zero the rest. Returns the values and their mask."""
    steps = torch.arange(keep.shape[1], device=keep.device)
    kept_before, total = keep.long().cumsum(1), keep.long().sum(1, keepdim=True)
    target = torch.where(keep, kept_before - 1, total + steps - kept_before)
    mask = steps < total
    if values.dim() == 2:
        return torch.zeros_like(values).scatter(1, target, values) * mask, mask
    return torch.zeros_like(values).scatter(1, target[..., None].expand_as(values), values) * mask[..., None], mask


class Sequences:
    """Vectors [batch, time, channels] with a mask [batch, time] that is true for a prefix of each row.

    Pooling a sequence of no vectors gives zeros.
    """

    def __init__(self, vectors: Tensor, mask: Tensor) -> None:
        self.vectors, self.mask = vectors, mask

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Apply a function to every vector."""
        return type(self)(function(self.vectors), self.mask)

    def scaled(self, channels: Tensor) -> Self:
        return self.map(lambda vectors: vectors * channels)

    def beside(self, other: Self) -> Self:
        """Join along channels."""
        return type(self)(torch.cat([self.vectors, other.vectors], -1), self.mask)

    def then(self, other: Self) -> Self:
        """Join along time."""
        return type(self)(*compact(torch.cat([self.vectors, other.vectors], 1), torch.cat([self.mask, other.mask], 1)))

    def mean(self) -> Tensor:
        return self._filled(0).sum(1) / self.mask.sum(1, keepdim=True).clamp(min=1)

    def max(self) -> Tensor:
        return torch.where(self.mask[:, :1], self._filled(-torch.inf).max(1).values, 0)

    def first(self) -> Tensor:
        return self.vectors[:, 0] * self.mask[:, :1]

    def last(self) -> Tensor:
        return self._reversed().first()

    def attend(self, score: Callable[[Tensor], Tensor]) -> Tensor:
        """The mean, weighted by the softmax of each vector's score."""
        weights = score(self.vectors).masked_fill(~self.mask[..., None], -1e4).softmax(1)
        return (self._filled(0) * weights).sum(1)

    def conv_max(self, conv: nn.Conv1d) -> Tensor:
        """Convolution, ReLU, then the maximum over time."""
        return self._convolved(conv).max(2).values

    def conv_pool(self, conv: nn.Conv1d, size: int) -> Self:
        """Convolution, ReLU, then the maximum of each `size` steps."""
        pooled = functional.max_pool1d(functional.pad(self._convolved(conv), (0, size - 1)), size).transpose(1, 2)
        starts = torch.arange(pooled.shape[1], device=pooled.device) * size
        return type(self)(pooled, starts < self.mask.sum(1, keepdim=True))

    def recur(self, layer: nn.GRU | nn.LSTM, reverse: bool = False) -> Self:
        """The states of a one-way layer that reads from the start, or from the end."""
        if reverse:
            return self._reversed().recur(layer)._reversed()
        return type(self)(layer(self.vectors)[0], self.mask)

    def by_sentence(self, ends: Tensor, encode: Callable[[Self], Tensor]) -> Self:
        """One vector for each sentence. `ends` is laid out as the tokens are, and marks each sentence's last."""
        batch, time = self.mask.shape
        steps = torch.arange(time, device=ends.device)
        starts = functional.pad(ends.long(), (1, 0), value=1)[:, :-1].bool() & self.mask
        first_token = torch.nonzero(starts.flatten())[:, 0]
        sentence = starts.flatten().long().cumsum(0) * self.mask.flatten()  # from 1; 0 collects the padding
        lengths = torch.zeros(batch * time + 1, dtype=torch.long, device=ends.device)
        lengths = lengths.scatter_add(0, sentence, self.mask.flatten().long())[: first_token.shape[0] + 1]
        within = steps[: lengths.max().clamp(min=1)]
        positions = (functional.pad(first_token, (1, 0))[:, None] + within).clamp(max=batch * time - 1)
        encoded = encode(type(self)(self.vectors.flatten(0, 1)[positions], within < lengths[:, None]))
        counts = starts.sum(1, keepdim=True)
        within = steps[: counts.max().clamp(min=1)]
        mask = within < counts
        return type(self)(encoded[(counts.cumsum(0) - counts + 1 + within) * mask], mask)

    def _filled(self, padding: float) -> Tensor:
        return self.vectors.masked_fill(~self.mask[..., None], padding)

    def _convolved(self, conv: nn.Conv1d) -> Tensor:
        """[batch, filters, time]: a window centred on each position, with zeros beyond both ends of the text."""
        width = conv.kernel_size[0]
        padded = functional.pad(self._filled(0).transpose(1, 2), ((width - 1) // 2, width // 2))
        return conv(padded).relu() * self.mask[:, None]

    def _reversed(self) -> Self:
        steps = torch.arange(self.mask.shape[1], device=self.mask.device)
        source = (self.mask.sum(1, keepdim=True) - 1 - steps).clamp(min=0)
        return type(self)(self.vectors.gather(1, source[..., None].expand_as(self.vectors)), self.mask)
