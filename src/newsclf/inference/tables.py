"""Predictions for the rows of a table, a batch at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from newsclf.data.cells import is_blank, string_batch
from newsclf.data.formats.writing import choose_writer, write_batches
from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.data.reading import read_batches
from newsclf.data.schema import Hints
from newsclf.inference import overwriting
from newsclf.inference.batching import BLOCK_SCORES
from newsclf.inference.classifier import Classifier
from newsclf.inference.predictions import Predictions, classify

Predicted = tuple[pa.RecordBatch, Predictions]


def predicted_batches(
    classifier: Classifier, source: Any, hints: Hints, text: Sequence[str] | None, options: dict[str, Any]
) -> Iterator[Predicted]:
    """Each batch of the source, with its predictions. `options` are those of `classify`."""
    batches = slices(classifier, read_batches(source, hints=hints), options)
    batch = next(batches)
    columns = find_text_columns(batch, given=text, remembered=classifier.schema.text_columns)
    if classifier.folder.config.needs_torch or options.get(
        "fallback"
    ):  # Ctrl-C would wait for a slow model's whole batch
        yield from (predicted(classifier, rows, columns, options) for rows in chain([batch], batches))
        return
    with ThreadPoolExecutor(1) as scorer:  # it works while this thread reads, and while the caller writes
        current = scorer.submit(predicted, classifier, batch, columns, options)
        for batch in batches:
            following = scorer.submit(predicted, classifier, batch, columns, options)
            yield current.result()
            current = following
        yield current.result()


def slices(
    classifier: Classifier, batches: Iterable[pa.RecordBatch], options: dict[str, Any]
) -> Iterator[pa.RecordBatch]:
    """The batches, cut smaller if each row may get many labels."""
    classes = len(classifier.labels)
    size = BLOCK_SCORES // min(classes, options["top_k"] or (classes if classifier.multi_label else 1))
    return (batch.slice(start, size) for batch in batches for start in range(0, len(batch) or 1, size))


def predicted(classifier: Classifier, batch: pa.RecordBatch, columns: list[str], options: dict[str, Any]) -> Predicted:
    texts = join_text(batch, columns)
    predictions, blank = classify(classifier, texts, **options), is_blank(texts)
    if blank.true_count:  # Arrow's `to_numpy` would import pandas
        predictions = predictions.withheld(np.from_dlpack(blank.cast(pa.uint8())).view(bool))
    return batch, predictions


def with_predictions(batch: pa.RecordBatch | None, predictions: Predictions) -> pa.RecordBatch:
    """The batch, or else the texts, with the columns of the predictions after its own."""
    if batch is None:
        batch = string_batch({"text": predictions.texts.strings()})
    added, taken = predictions.to_arrow(), set(batch.schema.names)
    schema, columns = batch.schema, batch.columns
    for new, column in zip(added.schema, added.columns, strict=True):
        for index in batch.schema.get_all_field_indices(new.name):  # earlier predictions are the user's data too
            schema = schema.set(index, schema.field(index).with_name(_unused(new.name, taken)))
        schema, columns = schema.append(new), [*columns, column.chunk(0)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"previous_{name}", taken) if name in taken else name


def write_predictions(output: Path, batches: Iterator[pa.RecordBatch], source: Any, *, overwrite: bool) -> None:
    """`source` is what the batches were read from."""
    choose_writer(output)
    is_path = isinstance(source, str | os.PathLike) and os.path.isfile(os.path.expanduser(source))  # noqa: PTH111, PTH113
    original = Path(source).expanduser() if is_path else None
    check, is_input = None, original is not None and output.is_file() and output.samefile(original)
    if not overwrite and output.is_file() and output.stat().st_size:
        first = next(batches)
        check, batches = overwriting.guard(output, first, is_input=is_input), chain([first], batches)
    write_batches(output, batches, original=original, check=check)
    if not is_input:  # which stays the user's own file
        overwriting.mark(output)
