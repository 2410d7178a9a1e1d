"""Labelled rows as they are read, before their classes have numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data import spill
from newsclf.data.labels import Labels
from newsclf.data.split import Split


@dataclass
class LabelledRows:
    texts: pa.LargeStringArray  # of every row in the source; `index` picks ours, so that taking rows copies no text
    index: np.ndarray
    labels: Labels
    unlabelled: np.ndarray  # the positions in `texts` of the rows that came without a label
    first_added: int | None = None  # the `texts` from here on came from `data.add`

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray) -> "LabelledRows":
        return replace(self, index=self.index[rows], labels=self.labels.take(rows))

    def relabelled(self, names: dict[str, str]) -> "LabelledRows":
        """Without the rows none of whose labels is in `names`."""
        rows = replace(self, labels=self.labels.renamed(names))
        return rows.take(rows.labels.labelled())

    def added(self) -> np.ndarray:
        """[row]: whether it came from `data.add`."""
        return self.index >= (len(self.texts) if self.first_added is None else self.first_added)

    def corrected_by(self, added: "LabelledRows") -> "LabelledRows":
        """These rows and then the added ones. Where a text is there twice, its last added row replaces the others."""
        texts, index = spill.join_texts([self.texts, added.texts]), np.r_[self.index, added.index + len(self.texts)]
        codes = np.r_[self.labels.codes, added.labels.codes + len(self.labels.cells)]
        labels = Labels(codes, self.labels.cells + added.labels.cells, added.labels.multi_label, self.labels.declared)
        last_first = index[len(self) :][::-1]
        keys = pc.utf8_trim_whitespace(texts)
        latest = pc.index_in(keys, keys.take(last_first)).fill_null(-1).to_numpy()[index]
        first_added = len(self.texts) if self.first_added is None else self.first_added
        rows = LabelledRows(texts, index, labels, self.unlabelled, first_added)
        return rows.take((latest < 0) | (last_first[latest] == index))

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
