"""Labelled texts."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data import spill
from newsclf.data.labels import Labels

CHUNK_BYTES = 1 << 30  # a `string` array holds 2 GB at most


@dataclass
class Split:
    texts: pa.LargeStringArray  # of every row in the source; `index` picks ours, so that taking rows copies no text
    index: np.ndarray
    labels: Labels

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray) -> "Split":
        return replace(self, index=self.index[rows], labels=self.labels.take(rows))

    def relabelled(self, names: dict[str, str]) -> "Split":
        """Without the rows none of whose labels is in `names`."""
        rows = replace(self, labels=self.labels.renamed(names))
        return rows.take(rows.labels.labelled())

    def to_dataset(self, classes: Sequence[str], multi_label: bool) -> Any:
        """Labels beyond `classes` are numbered after them."""
        names = [*classes, *sorted(self.labels.counts().keys() - set(classes))]
        label = datasets.ClassLabel(names=names)
        features = datasets.Features(
            text=datasets.Value("string"), label=datasets.List(label) if multi_label else label
        )
        ends = np.cumsum(pc.binary_length(self.texts).to_numpy()[self.index])
        chunks = (
            spill.join_texts(map(self.texts.take, _split_by_size(self.index[part], ends[part], spill.BLOCK_BYTES)))
            for part in _split_by_size(np.arange(len(self)), ends, CHUNK_BYTES)
        )
        texts = pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
        table = pa.table([texts, self.labels.to_arrow(names, multi_label)], schema=features.arrow_schema)
        # Left to itself, `datasets` would pickle and hash the whole table for a fingerprint.
        return datasets.Dataset(table, info=datasets.DatasetInfo(features=features), fingerprint=uuid.uuid4().hex)


def _split_by_size(rows: np.ndarray, ends: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(ends // size)) + 1)
