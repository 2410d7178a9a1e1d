"""A split: texts with their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data import spill


@dataclass(frozen=True, eq=False)
class Split:
    source: pa.LargeStringArray  # every text of the table that it came from, so that taking rows copies none
    positions: np.ndarray  # [row]: where its text is in `source`
    targets: np.ndarray  # class numbers [row], or for multi-label data, indicators [row, label]
    labels: list[str]  # the model's, then any that only this split has
    groups: np.ndarray  # [row]: a number that the copies of a text share, in every split of a corpus
    soft: np.ndarray | None = None  # [row, label] probabilities from a teacher, to learn in place of the targets

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def multi_label(self) -> bool:
        return self.targets.ndim == 2

    @cached_property
    def texts(self) -> pa.LargeStringArray:
        is_whole = np.array_equal(self.positions, np.arange(len(self.source)))
        return self.source if is_whole else spill.join_texts(self.text_blocks())

    def text_blocks(self) -> Iterator[pa.LargeStringArray]:
        """The texts, a few megabytes at a time."""
        ends = np.cumsum(pc.binary_length(self.source).to_numpy()[self.positions])
        return map(self.source.take, np.split(self.positions, np.flatnonzero(np.diff(ends // spill.BLOCK_BYTES)) + 1))

    @cached_property
    def class_counts(self) -> np.ndarray:
        return self.targets.sum(0) if self.multi_label else np.bincount(self.targets, minlength=len(self.labels))

    def memberships(self) -> tuple[np.ndarray, ...]:
        """A row and a label number for each label that a row has, in the order of the rows."""
        return self.targets.nonzero() if self.multi_label else (np.arange(len(self)), self.targets)

    def indicators(self, labels: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[row, label]: whether the row has the label."""
        if self.multi_label:
            return self.targets[:, labels] == 1
        return self.targets[:, None] == np.arange(len(self.labels))[labels]

    def row_labels(self) -> list[str] | list[list[str]]:
        """Each row's label, or list of labels."""
        names = np.array(self.labels, object)
        return [names[row == 1].tolist() for row in self.targets] if self.multi_label else names[self.targets].tolist()

    def take(self, rows: np.ndarray) -> Self:
        soft = None if self.soft is None else self.soft[rows]
        return replace(
            self, positions=self.positions[rows], targets=self.targets[rows], groups=self.groups[rows], soft=soft
        )

    def with_first_labels(self, count: int) -> Self:
        """Without the later labels, and for single-label data, without their rows."""
        if count == len(self.labels):
            return self
        if self.multi_label:
            return replace(self, targets=self.targets[:, :count], labels=self.labels[:count])
        return replace(self.take(self.targets < count), labels=self.labels[:count])


def join_splits(splits: Sequence[Split]) -> Split:
    """The rows of each in turn, with the labels of the first."""
    first, parts = splits[0], [split.with_first_labels(len(splits[0].labels)) for split in splits]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    if all(part.source is first.source for part in parts):
        source, positions = first.source, joined("positions")
    else:
        source = spill.join_texts(part.texts for part in parts)
        positions = np.arange(len(source))
    soft = None if first.soft is None else joined("soft")
    return Split(source, positions, joined("targets"), first.labels, joined("groups"), soft)
