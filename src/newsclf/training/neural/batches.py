"""What `Trainer` draws its batches from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from newsclf.text.ragged import Ragged

Batch = dict[str, Tensor]
# 2 - φ, the golden ratio's step: its multiples spread evenly over [0, 1) (Knuth, TAOCP vol. 3, section 6.4).
GOLDEN_STEP = 0.382
BATCHES_SORTED_TOGETHER = 50  # as in transformers' LengthGroupedSampler


@dataclass(frozen=True)
class RaggedDataset(torch.utils.data.Dataset):
    """Rows of token or feature ids. A batch holds them end to end, with their `offsets`."""

    ids: Ragged
    labels: np.ndarray
    weights: np.ndarray | None = None  # one for each id
    soft: np.ndarray | None = None  # [row, label] probabilities to learn in place of the labels
    chances: np.ndarray | None = None  # each row's inclusion probability: the chance that an epoch holds it

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def mean_chance(self) -> float:
        return 1.0 if self.chances is None else float(self.chances.mean(dtype=float))

    def shortest_first(self) -> torch.utils.data.Subset:
        """The rows by length, so that little of a batch is padding."""
        return torch.utils.data.Subset(self, np.argsort(self.ids.lengths, kind="stable").tolist())

    def __getitems__(self, rows: list[int]) -> Batch:
        chosen = np.array(rows)
        ids = self.ids.take(chosen)
        batch = {"labels": self.labels[chosen], "ids": ids.values, "offsets": ids.offsets}
        if self.weights is not None:
            batch["weights"] = Ragged(self.weights, self.ids.offsets).take(chosen).values
        if self.soft is not None:
            batch["soft"] = self.soft[chosen]
        if self.chances is not None:
            # Inverse probability weighting keeps the mean loss unbiased (Horvitz and Thompson, 1952).
            batch["importance"] = self.mean_chance / self.chances[chosen]
        return {name: torch.from_numpy(array) for name, array in batch.items()}


def padded_ids(batch: Batch, padding: int = 0) -> tuple[Tensor, Tensor]:
    """[text, time] ids, at least one column wide, and their mask."""
    lengths = batch["offsets"].diff()
    mask = torch.arange(max(1, int(lengths.max())), device=lengths.device) < lengths[:, None]
    return torch.full_like(mask, padding, dtype=torch.long).masked_scatter(mask, batch["ids"].long()), mask


class Shuffled(torch.utils.data.Sampler[int]):
    """The rows in an order set by the seed and the epoch. torch's own sampler would make a Python list of them all."""

    def __init__(self, rows: RaggedDataset, seed: int) -> None:
        self.rows, self.seed, self.epoch = rows, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return int(len(self.rows) * self.rows.mean_chance)

    def __iter__(self) -> Iterator[int]:
        return map(int, self._order())

    def _order(self) -> np.ndarray:
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(self.seed + self.epoch)).numpy()
        if self.rows.chances is None:
            return order
        # Systematic sampling with unequal probabilities (Madow, 1949): for k = 0, 1, ..., take the row at which the
        # running sum of chances passes start + k. The start moves each epoch, so that other rows get their turn.
        start = (self.epoch * GOLDEN_STEP) % 1
        return self.rows.chances.cumsum(dtype=float).searchsorted(start + order, "right")


class LikeLengths(Shuffled):
    """Length bucketing: batches of texts of like length, in random order, so that little of a batch is padding."""

    def __init__(self, rows: RaggedDataset, seed: int, batch_size: int) -> None:
        super().__init__(rows, seed)
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[int]:
        random, lengths = np.random.default_rng([self.seed, self.epoch]), self.rows.ids.lengths
        rows = self._order()
        in_full_batches = len(rows) - len(rows) % self.batch_size
        pool_size = BATCHES_SORTED_TOGETHER * self.batch_size
        pools = np.split(rows[:in_full_batches], range(pool_size, in_full_batches, pool_size))
        ordered = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        return map(int, chain(random.permutation(ordered.reshape(-1, self.batch_size)).flat, rows[in_full_batches:]))
