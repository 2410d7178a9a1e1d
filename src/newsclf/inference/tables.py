"""Predictions for the rows of a table, a batch at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from newsclf.data.cells import string_array
from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.data.reading import read_batches
from newsclf.data.schema import Hints
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier
from newsclf.inference.runtimes import needs_torch


def scored_batches(
    classifier: Classifier, source: Any, text: Sequence[str] | None = None
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """Each batch of the source, with its [row, label] probabilities."""
    remembered = classifier.schema.text_columns
    batches = read_batches(source, hints=classifier.schema.hints(text))
    batch = next(batches)
    columns = find_text_columns(batch, given=text, remembered=remembered)

    def score(rows: pa.RecordBatch) -> np.ndarray:
        return classifier.predict_proba(join_text(rows, columns))

    if needs_torch(classifier.folder.config):  # Ctrl-C would have to wait for a slow model's whole batch
        yield from ((rows, score(rows)) for rows in chain([batch], batches))
        return
    with ThreadPoolExecutor(1) as scorer:  # it works while this thread reads, and while the caller writes
        scores = scorer.submit(score, batch)
        for following in batches:
            coming = scorer.submit(score, following)
            yield batch, scores.result()
            batch, scores = following, coming
        yield batch, scores.result()


def check_replaceable(output: Path) -> None:
    """Earlier predictions may be written over. A slip of the keyboard must not cost any other file."""
    if not output.is_file() or not output.stat().st_size:
        return
    with suppress(NewsclfError):
        first = next(read_batches(output, hints=Hints(["predicted_label"])))
        if "predicted_label" in first.schema.names or not len(first):
            return
    raise NewsclfError(f"{output} exists, and does not hold predictions. Choose another --output, or pass --overwrite.")


def with_predictions(
    classifier: Classifier,
    batch: pa.RecordBatch,
    probabilities: np.ndarray,
    *,
    top_k: int | None = None,
    threshold: float | None = None,
) -> pa.RecordBatch:
    """The batch plus `predicted_label` and `predicted_score`: lists if multi-label, and `_2` and so on for `top_k`."""
    names, added = string_array(classifier.labels), {}
    if classifier.multi_label:
        order, shown = classifier.ranking(probabilities, top_k=top_k, threshold=threshold)
        offsets = _arrow(np.append(0, shown.sum(1).cumsum()).astype(np.int32))
        added["label"] = pa.ListArray.from_arrays(offsets, names.take(_arrow(order[shown])))
        added["score"] = pa.ListArray.from_arrays(offsets, _scores(np.take_along_axis(probabilities, order, 1)[shown]))
    else:
        order, shown = classifier.ranking(probabilities, top_k=top_k or 1, threshold=threshold)
        for rank, (labels, present) in enumerate(zip(order.T, shown.T, strict=True)):
            ending = f"_{rank + 1}" if rank else ""
            added[f"label{ending}"] = names.take(_arrow(labels, present))
            added[f"score{ending}"] = _scores(probabilities[np.arange(len(labels)), labels])
    taken = set(batch.schema.names)
    for name, column in added.items():
        name = f"predicted_{name}"
        if name in taken:  # an earlier model's predictions are the user's data too
            batch = batch.rename_columns({name: _unused(f"previous_{name}", taken)})
        batch = batch.append_column(name, column)
    return batch


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"previous_{name}", taken) if name in taken else name


def _scores(probabilities: np.ndarray) -> pa.Array:
    return _arrow(probabilities.astype(float).round(6))


def _arrow(numbers: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """`pa.array` would import pandas, which takes longer than most files do."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, data])
