"""Labelled rows as they are read, before their classes have numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from newsclf.data.labels import Labels
from newsclf.data.split import Split


@dataclass
class LabelledRows:
    texts: pa.LargeStringArray  # of every row in the source; `index` picks ours, so that taking rows copies no text
    index: np.ndarray
    labels: Labels

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray) -> "LabelledRows":
        return replace(self, index=self.index[rows], labels=self.labels.take(rows))

    def relabelled(self, names: dict[str, str]) -> "LabelledRows":
        """Without the rows none of whose labels is in `names`."""
        rows = replace(self, labels=self.labels.renamed(names))
        return rows.take(rows.labels.labelled())

    def numbered(self, classes: Sequence[str], multi_label: bool) -> Split:
        """Labels beyond `classes` are numbered after them."""
        names = [*classes, *sorted(self.labels.counts().keys() - set(classes))]
        numbers = {name: number for number, name in enumerate(names)}
        cells = [[numbers[label] for label in cell or () if label in numbers] for cell in self.labels.cells]
        if multi_label:
            targets = np.zeros((len(cells), len(names)), np.int8)
            for row, cell in zip(targets, cells, strict=True):
                row[cell] = 1
        else:
            targets = np.array([cell[0] if cell else -1 for cell in cells], np.int64)
        return Split(self.texts, self.index, targets[self.labels.codes], names, self.index)
