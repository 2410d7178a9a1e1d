"""The two kinds of part that score a text. Both take ids [batch, time] that are 0 after each text's end."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoders import ENCODERS
from .sequences import Sequences

UNKNOWN_ID = 1
NGRAM_BASE = 2_097_143  # a prime above any token id: the keys of up to three tokens are exact, and longer ones wrap


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        """On a CPU, uniform numbers take a third of the time of torch's Bernoulli draws."""
        return values * ((torch.rand_like(values) >= self.p) / (1 - self.p)) if self.training and self.p else values


def dense_layers(size: int, hidden: list[int], dropout: float, labels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(size, width), nn.ReLU()]
        size = width
    return nn.Sequential(*layers, Dropout(dropout), nn.Linear(size, labels))


class Network(nn.Module):
    """Embedding, encoder, head."""

    def __init__(self, settings: dict[str, Any], vocab_size: int, labels: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, settings["dim"])
        self.encoder = ENCODERS[settings["kind"]](settings["dim"], **settings["encoder"])  # type: ignore[operator]
        self.head = dense_layers(self.encoder.size, settings["hidden"], settings["dropout"], labels)
        self.channel_dropout = settings["channel_dropout"]

    def forward(self, ids: Tensor) -> Tensor:
        return self.score(Sequences(self.embedding(ids), ids != 0), ids)

    def score(self, words: Sequences, ids: Tensor) -> Tensor:
        if self.training and self.channel_dropout:
            # One mask for the whole batch, so that a token has the same vector wherever it occurs.
            channels = functional.dropout(torch.ones_like(self.embedding.weight[0]), self.channel_dropout)
            words = words.scaled(channels)
        return self.head(self.encoder(words, ids))


class Ngrams(nn.Module):
    """A linear model or an MLP on counts, presence or TF-IDF of the n-grams whose sorted keys it holds."""

    keys: Tensor
    idf: Tensor
    columns: Tensor

    def __init__(self, settings: dict[str, Any], labels: int) -> None:
        super().__init__()
        self.settings = settings
        first, *rest = settings["hidden"] or [labels]
        self.register_buffer("keys", torch.zeros(settings["size"], dtype=torch.long))
        self.register_buffer("idf", torch.ones(settings["size"]))
        self.embedding = nn.Embedding(settings.get("kept") or settings["size"] + settings["statistics"], first)
        if settings.get("kept"):  # with very many labels, each has weights for only these n-grams
            self.register_buffer("columns", torch.zeros(settings["kept"], labels, dtype=torch.int32))
        self.bias = nn.Parameter(torch.zeros(first))
        self.head = dense_layers(first, rest, settings["dropout"], labels) if settings["hidden"] else None

    def forward(self, ids: Tensor) -> Tensor:
        if self.settings["statistics"]:
            raise ValueError("This model reads statistics of the raw text. Open it with newsclf.load.")
        features, values = self._weighted(self._features(ids))
        if self.settings.get("kept"):
            row = values.new_zeros(ids.shape[0], self.settings["size"]).scatter_add(1, features, values)
            blocks = zip(self.columns.long().split(64), self.embedding.weight.split(64), strict=True)  # to spare memory
            return self.score(torch.stack([(row[:, columns] * weights).sum(1) for columns, weights in blocks]).sum(0))
        return self.score((values[:, None] @ self.embedding(features))[:, 0])

    def score(self, summed_rows: Tensor) -> Tensor:
        return summed_rows + self.bias if self.head is None else self.head((summed_rows + self.bias).relu())

    def _features(self, ids: Tensor) -> Tensor:
        """The feature number of every n-gram, or -1, sorted within each row."""
        shortest, longest = self.settings["range"]
        key, known, keys = torch.zeros_like(ids), torch.ones_like(ids, dtype=torch.bool), []
        for size in range(1, longest + 1):
            key, known = key * NGRAM_BASE + ids, known & (ids > UNKNOWN_ID)
            if size >= shortest:
                keys.append(key * known)
            ids = functional.pad(ids, (0, 1))[:, 1:]
        wanted = torch.cat(keys, 1)
        found = torch.zeros_like(wanted)
        for bit in reversed(range(self.settings["size"].bit_length())):  # ONNX has no searchsorted
            further = (found + (1 << bit)).clamp(max=self.settings["size"] - 1)
            found = torch.where(self.keys[further] <= wanted, further, found)
        return torch.where(self.keys[found] == wanted, found, -1).sort(1).values

    def _weighted(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """A value for the first of each run of equal features, and 0 for the others."""
        first = features != functional.pad(features, (1, 0), value=-1)[:, :-1]
        run = first.long().cumsum(1)
        ones = torch.ones_like(features, dtype=self.idf.dtype)
        counts = functional.pad(ones * 0, (0, 1)).scatter_add(1, run, ones).gather(1, run)
        weighting = self.settings["weighting"]
        values = {"multi_hot": ones, "sublinear_tfidf": 1 + counts.log()}.get(weighting, counts)
        features = features.clamp(min=0)
        values = values * first * self.idf[features]
        return features, functional.normalize(values, dim=1) if weighting.endswith("tfidf") else values
