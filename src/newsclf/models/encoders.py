"""Encoders turn a text's vectors into one vector of `size` numbers."""

from functools import partial, reduce

import torch
from torch import Tensor, nn

from .sequences import Sequences


class Pool(nn.Module):
    def __init__(self, dim: int, pooling: str) -> None:
        super().__init__()
        self.pooling, self.size = pooling, dim

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        return words.max() if self.pooling == "max" else words.mean()


class Cnn(nn.Module):
    """Kim (2014), optionally with the mean of the embeddings beside the filters' maxima."""

    def __init__(self, dim: int, filters: int, widths: list[int], mean_branch: bool) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv1d(dim, filters, width) for width in widths)
        self.mean_branch, self.size = mean_branch, filters * len(widths) + dim * mean_branch

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        pooled = [words.conv_max(conv) for conv in self.convs]  # type: ignore[arg-type]
        return torch.cat([*pooled, words.mean()] if self.mean_branch else pooled, 1)


class DeepCnn(nn.Module):
    """Stacked convolution and pooling. The first layer has one branch for each width, joined along time."""

    def __init__(self, dim: int, filters: int, widths: list[int], layers: int, pool: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv1d(dim, filters, width) for width in widths)
        self.middle = nn.ModuleList(nn.Conv1d(filters, filters, max(widths)) for _ in range(layers - 2))
        self.top = nn.Conv1d(filters, filters, max(widths))
        self.pool, self.size = pool, filters

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        branches = [words.conv_pool(conv, self.pool) for conv in self.branches]  # type: ignore[arg-type]
        phrases = reduce(type(words).then, branches)
        for conv in self.middle:
            phrases = phrases.conv_pool(conv, self.pool)  # type: ignore[arg-type]
        return phrases.conv_max(self.top)


class Recurrent(nn.Module):
    def __init__(self, cell: type[nn.GRU | nn.LSTM], dim: int, units: int, bidirectional: bool, pooling: str) -> None:
        super().__init__()
        self.ahead = cell(dim, units, batch_first=True)
        self.back = cell(dim, units, batch_first=True) if bidirectional else None
        self.pooling, self.size = pooling, units * (1 + bidirectional)

    def states(self, words: Sequences) -> Sequences:
        ahead = words.recur(self.ahead)
        return ahead if self.back is None else ahead.beside(words.recur(self.back, reverse=True))

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        if self.pooling != "last":
            return self.states(words).max() if self.pooling == "max" else self.states(words).mean()
        ahead = words.recur(self.ahead).last()
        return ahead if self.back is None else torch.cat([ahead, words.recur(self.back, reverse=True).first()], 1)


class CnnLstm(nn.Module):
    def __init__(self, dim: int, filters: int, width: int, pool: int, units: int, pooling: str) -> None:
        super().__init__()
        self.conv = nn.Conv1d(dim, filters, width)
        self.lstm = Recurrent(nn.LSTM, filters, units, False, pooling)
        self.pool, self.size = pool, units

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        return self.lstm(words.conv_pool(self.conv, self.pool), ids)


class Rcnn(nn.Module):
    """Lai et al. (2015): each word beside its left and right context, projected, then max-pooled."""

    def __init__(self, dim: int, units: int, filters: int) -> None:
        super().__init__()
        self.context = Recurrent(nn.GRU, dim, units, True, "max")
        self.project = nn.Sequential(nn.Linear(dim + 2 * units, filters), nn.Tanh())
        self.size = filters

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        return words.beside(self.context.states(words)).map(self.project).max()


class AttentiveGru(nn.Module):
    def __init__(self, dim: int, units: int) -> None:
        super().__init__()
        self.gru = Recurrent(nn.GRU, dim, units, True, "max")
        self.score = nn.Sequential(nn.Linear(2 * units, 2 * units), nn.Tanh(), nn.Linear(2 * units, 1, bias=False))

    def forward(self, sequences: Sequences) -> Tensor:
        return self.gru.states(sequences).attend(self.score)


class Han(nn.Module):
    """Yang et al. (2016): attention over each sentence's words, then over the sentences."""

    def __init__(self, dim: int, units: int, sentence_ends: list[int]) -> None:
        super().__init__()
        self.words = AttentiveGru(dim, units)
        self.sentences = AttentiveGru(2 * units, units)
        self.sentence_ends, self.size = sentence_ends, 2 * units

    def forward(self, words: Sequences, ids: Tensor) -> Tensor:
        ends = (ids[..., None] == torch.tensor(self.sentence_ends, dtype=ids.dtype, device=ids.device)).any(-1)
        return self.sentences(words.by_sentence(ends, self.words))


ENCODERS = {
    "pool": Pool,
    "cnn": Cnn,
    "deep_cnn": DeepCnn,
    "gru": partial(Recurrent, nn.GRU),
    "lstm": partial(Recurrent, nn.LSTM),
    "cnn_lstm": CnnLstm,
    "rcnn": Rcnn,
    "han": Han,
}
