"""Labelled rows: read from batches, and turned into a `Dataset`."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data import scratch
from newsclf.data.columns import find_label_column, find_text_columns, join_text
from newsclf.data.labels import Labels, read_labels
from newsclf.data.names import counted
from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError

CHUNK_BYTES = 1 << 30  # a `string` array holds 2 GB at most
SAMPLE_ROWS = 2000


class NoLabels(NewsclfError):
    """The rows are there, but not their labels, as in a competition's test file."""


@dataclass
class Rows:
    texts: pa.LargeStringArray  # of every row in the source; `index` picks ours, so that taking rows copies no text
    index: np.ndarray
    labels: Labels

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, index=self.index[rows], labels=self.labels.take(rows))

    def relabelled(self, names: dict[str, str]) -> "Rows":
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
            scratch.join_texts(map(self.texts.take, _split_by_size(self.index[part], ends[part], scratch.BLOCK_BYTES)))
            for part in _split_by_size(np.arange(len(self)), ends, CHUNK_BYTES)
        )
        texts = pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
        table = pa.table([texts, self.labels.to_arrow(names, multi_label)], schema=features.arrow_schema)
        # Left to itself, `datasets` would pickle and hash the whole table for a fingerprint.
        return datasets.Dataset(table, info=datasets.DatasetInfo(features=features), fingerprint=uuid.uuid4().hex)


def _split_by_size(rows: np.ndarray, ends: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(ends // size)) + 1)


def read_rows(
    batches: Iterable[pa.RecordBatch],
    name: str,
    *,
    text: Sequence[str] | None,
    label: str | None,
    like: Schema | None = None,
) -> tuple[Rows, list[str], str]:
    """The rows that have a label, and the text and label columns: those given, else those of `like`, else found."""
    table = _collect(batches, name)
    sample = _sample(table)
    try:
        label_column = find_label_column(sample, given=label, remembered=like.label_column if like else None, text=text)
    except NewsclfError as error:
        raise NoLabels(f"In {name}: {error}") from None
    try:
        text_columns = find_text_columns(
            sample, given=text, remembered=like.text_columns if like else None, label=label_column
        )
        if label_column in text_columns:
            raise NewsclfError(f"The column {label_column!r} cannot be both the text and the label.")
        labels = read_labels(table, label_column, multi_label=like.multi_label if like else None)
        texts = scratch.join_texts(join_text(batch, text_columns) for batch in table.to_batches())
    except NewsclfError as error:
        raise NewsclfError(f"In {name}: {error}") from None
    rows = Rows(texts, np.arange(len(texts)), labels).take(labels.labelled())
    if not len(rows):
        raise NoLabels(f"In {name}: No row has a label in {label_column!r}. Fill it in, or name another with --label.")
    if len(rows) < len(texts):
        note(f"Left out {counted(len(texts) - len(rows), 'row')} without a label in {name}.")
    return rows, text_columns, label_column


def _collect(batches: Iterable[pa.RecordBatch], name: str) -> pa.Table:
    kept = scratch.collect(filter(len, batches))
    if not kept:
        raise NoLabels(f"There are no rows in {name}. Expected a text and its label on each row.")
    return pa.Table.from_batches(kept)


def _sample(table: pa.Table) -> pa.RecordBatch:
    """Rows from all over the table, to find the columns by. `Table.take` would first copy all of it."""
    step = max(1, len(table) // SAMPLE_ROWS)
    return pa.concat_batches([batch.take(np.arange(0, len(batch), step)) for batch in table.to_batches()])
