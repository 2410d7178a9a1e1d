"""The labelled rows of a source, with their classes named."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from newsclf.console import note
from newsclf.data import checks, classes, limits, spill
from newsclf.data.cells import as_text, is_list
from newsclf.data.grouping import Dates
from newsclf.data.guessing.columns import class_names, find_label_column, find_text_columns, join_text
from newsclf.data.guessing.exports import read_export
from newsclf.data.guessing.names import LABEL_NAMES, label_key, last_word, name_key
from newsclf.data.labels import commonest_spellings, natural_order, read_labels
from newsclf.data.reading import Batches, Source, open_source
from newsclf.data.rows import LabelledRows
from newsclf.data.schema import Hints, Schema, as_names
from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.messages import counted, listing
from newsclf.recipe.sections import DataSpec, as_list

SAMPLE_ROWS = 2000
LONGEST_CLASS = 200  # characters


class NoLabels(NewsclfError):
    """The rows are there, but not their labels, as in a competition's test file."""


def read_labelled(
    spec: DataSpec, data: Any = None, *, few_labels: bool = False, dates: Dates | None = None
) -> tuple[LabelledRows, dict[str, LabelledRows], Schema, Source]:
    """The rows to train on, and the held-out splits that the user brought. `data` replaces `spec.source`.

    With `few_labels` and unlabelled text, a class in `spec.classes` needs no rows.
    """
    if data is None and spec.source is None:
        raise NewsclfError("There is no data to train on. Set data.source to a file, a folder or a Hub dataset.")
    hints = Hints(
        [*as_names(spec.text), *as_names(spec.label), *as_names(spec.date)], spec.header, spec.pattern, labelled=True
    )
    source = open_source(spec.source if data is None else data, subset=spec.subset, hints=hints)
    if dates and "train" in source.splits:
        source.splits["train"] = dates.taken_from(source.splits["train"])
    train, schema = _read_train(source, spec, few_labels)
    wanted = list(spec.classes or schema.labels)
    for added in spec.add:
        train, schema, new = _with_added(train, schema, added, wanted)
        wanted += new
    missing = classes.missing_classes(wanted, schema)
    if missing and not (few_labels and (spec.unlabelled is not None or len(train.unlabelled))):
        raise NewsclfError(
            f"data.classes has {listing(missing)}, but the classes are {listing(schema.labels, 30)}. "
            "To learn a class from its name, give `newsclf train` texts without labels, with --unlabelled."
        )
    schema = replace(schema, labels=[*schema.labels, *missing])
    given = _read_held_out(source, spec, schema)
    if spec.classes:
        chosen = set(classes.match_classes(wanted, schema).values())
        kept = {name: name for name in schema.labels if name in chosen}
        schema, train = replace(schema, labels=list(kept)), train.relabelled(kept)
        given = {split: left for split, rows in given.items() if len(left := rows.relabelled(kept))}
    return train, given, schema, source


def load_labelled(
    source: Any,
    schema: Schema,
    *,
    text: Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    header: bool | None = None,
    pattern: str | None = None,
    by: str | None = None,
    kept: list[pa.RecordBatch] | None = None,
) -> Split:
    """Data to evaluate a model on, in source order and numbered like its classes: its test split, if it has one.

    `kept` is given the rows as they were read, with all their columns, of which `by` is expected to be one.
    """
    text = as_list(text) if text else None
    try:
        DataSpec(pattern=pattern)
    except ValueError:
        raise NewsclfError(f"The pattern is {pattern!r}. Expected column names, once each, as in text@label.") from None
    told = replace(schema, label_column=as_names(label) or schema.label_column, pattern=pattern or schema.pattern)
    opened = open_source(source, hints=told.hints(text, header=header, by=by))
    batches = opened.held_out()
    if kept is not None:
        kept += spill.collect(filter(len, batches))
        batches = iter(kept)
    rows = _read_like(batches, opened.name, schema, text, label)
    checks.note_unseen(rows.labels.counts(), schema.labels, opened.name)
    return rows.numbered(schema.labels, schema.multi_label)


def read_texts(source: Any, schema: Schema) -> Iterator[pa.Array]:
    """The texts of a source's train split, whatever labels it has."""
    opened, columns = open_source(source, hints=schema.hints()), None
    for batch in filter(len, opened.splits.get("train") or opened.held_out()):
        columns = columns or find_text_columns(batch, remembered=schema.text_columns)
        yield join_text(batch, columns)
    if columns is None:
        raise NewsclfError(f"There are no rows in {opened.name}. Expected a text on each row.")


def _read_train(source: Source, spec: DataSpec, few_labels: bool) -> tuple[LabelledRows, Schema]:
    if "train" not in source.splits:
        raise NewsclfError(f"There is no train split in {source.name}, only {listing(source.splits)}. Name one file.")
    named = list(spec.classes or ()) if few_labels else []
    rows, text_columns, label_column = read_rows(
        source.splits["train"], source.name, text=spec.text, label=spec.label, named=named
    )
    if not len(rows):
        note(f"Read {counted(len(rows.texts), 'row')} without labels: the text from {listing(text_columns)}.")
        return rows, Schema([], rows.labels.multi_label, text_columns, label_column, {}, spec.pattern)
    if len(rows.unlabelled):
        note(f"Found {counted(len(rows.unlabelled), 'row')} without a label in {source.name}.")
    rows = checks.without_textless_classes(rows, source.name, text_columns)
    names, aliases = classes.name_classes(rows.labels, spec, label_column)
    schema = Schema(names, rows.labels.multi_label, text_columns, label_column, aliases, spec.pattern)
    note(
        f"Read {counted(len(rows), 'row')}: the text from {listing(text_columns)}, "
        f"{'several labels each' if schema.multi_label else 'the label'} from {listing(as_names(label_column))}."
    )
    return rows.relabelled(classes.match_classes(rows.labels.counts(), schema)), schema


def _with_added(
    train: LabelledRows, schema: Schema, data: Any, wanted: list[str]
) -> tuple[LabelledRows, Schema, list[str]]:
    """The rows and schema with more labelled data in them, and the classes that are new with it."""
    source = open_source(data, hints=replace(schema, labels=[*schema.labels, *wanted]).hints())
    batches = source.splits.get("train") or source.held_out()
    like = schema if len(train) else replace(schema, labels=[])
    rows = read_rows(batches, source.name, text=None, label=None, like=like)[0]
    checks.note_left_out(len(rows.unlabelled), source.name)
    if len(train):
        classes.check_one_label_each(rows.labels, schema, source.name)
    multi_label, counts = schema.multi_label if len(train) else rows.labels.multi_label, rows.labels.counts()
    known = replace(schema, labels=[*schema.labels, *classes.missing_classes(wanted, schema)])
    names = classes.match_classes(counts, known)
    new = commonest_spellings(Counter({label: count for label, count in counts.items() if label not in names}))
    new_classes = natural_order(set(new.values()))
    limits.check_classes(len(new_classes), schema.label_column)
    news = f", with classes that are new: {listing(new_classes)}" if new else ""
    note(f"Added {counted(len(rows), 'row')} from {source.name}{news}.")
    present = {*schema.labels, *names.values()}
    labels = [*(name for name in known.labels if name in present), *new_classes]
    schema = replace(schema, labels=labels, multi_label=multi_label)
    return train.corrected_by(rows.relabelled(names | new)), schema, new_classes


def _read_held_out(source: Source, spec: DataSpec, schema: Schema) -> dict[str, LabelledRows]:
    """The validation and test splits that the user brought."""
    given: dict[str, LabelledRows] = {}
    for split in ("validation", "test"):
        if split == "test" and spec.test:
            test = open_source(spec.test, hints=schema.hints(header=spec.header))
            given[split] = _read_like(test.held_out(), test.name, schema, None, None)
        elif split in source.splits:
            try:
                name = f"the {split} split of {source.name}"
                given[split] = _read_like(source.splits[split], name, schema, None, schema.label_column)
            except NoLabels:
                note(f"Not using the {split} split: it has no labels in {schema.label_column!r}.")
    return given


def _read_like(
    batches: Batches, name: str, schema: Schema, text: Sequence[str] | None, label: str | Sequence[str] | None
) -> LabelledRows:
    rows, _, label_column = read_rows(batches, name, text=text, label=label, like=schema)
    checks.note_left_out(len(rows.unlabelled), name)
    if label is None and label_column != schema.label_column:
        note(f"Taking the labels of {name} from {label_column!r}.")
    return rows.relabelled(classes.match_held_out(rows.labels, schema, name))


def read_rows(
    batches: Iterable[pa.RecordBatch],
    name: str,
    *,
    text: Sequence[str] | None,
    label: str | Sequence[str] | None,
    like: Schema | None = None,
    named: Sequence[str] = (),
) -> tuple[LabelledRows, list[str], str | list[str]]:
    """The rows that have a label, and the text and label columns: those given, else those of `like`, else found.

    Where the user has `named` the classes, there may be no such rows, and no label column.
    """
    known = like.hints().classes if like else ()
    table = read_export(_collect(batches, name), known)
    sample = _sample(table)
    if named and not label and not _may_have_labels(sample, named):
        label = "label"
        table = table.append_column(label, pa.nulls(len(table), pa.string()))
        sample = _sample(table)
    try:
        label_column = find_label_column(sample, given=label, remembered=like.label_column if like else None, text=text)
    except NewsclfError as error:
        raise NoLabels(f"In {name}: {error}") from None
    try:
        text_columns = find_text_columns(
            sample, given=text, remembered=like.text_columns if like else None, label=label_column
        )
        if both := set(as_names(label_column)).intersection(text_columns):
            raise NewsclfError(f"The column {min(both)!r} cannot be both the text and the label.")
        multi_label = like.multi_label if like and known else None
        labels = read_labels(table, label_column, multi_label=multi_label, classes=set(known))
        texts = spill.join_texts(join_text(batch, text_columns) for batch in table.to_batches())
    except NewsclfError as error:
        raise NewsclfError(f"In {name}: {error}") from None
    rows = LabelledRows(texts, np.arange(len(texts)), labels, np.flatnonzero(~labels.labelled()))
    rows = rows.take(labels.labelled())
    if not len(rows) and not named:
        raise NoLabels(f"In {name}: No row has a label in {label_column!r}. Fill it in, or name another with --label.")
    return rows, text_columns, label_column


def _may_have_labels(sample: pa.RecordBatch, named: Sequence[str]) -> bool:
    """Whether a column is called like labels or holds a class, or columns are called like classes. A sender is not."""
    keys = set(map(label_key, named))

    def holds_a_class(column: pa.Array) -> bool:
        cells = column.flatten() if is_list(column.type) else column
        values = [] if pa.types.is_nested(cells.type) else as_text(cells).to_pylist()
        return sum(label_key(cell) in keys for cell in values if len(cell) <= LONGEST_CLASS) > 1  # once may be an id

    are_flags = len(keys.intersection(map(label_key, sample.schema.names))) > 1  # one class may be called "text"
    return are_flags or any(
        name_key(name) in LABEL_NAMES
        or last_word(name) == "label"
        or class_names(sample.schema, name)
        or (sample.num_columns > 1 and holds_a_class(sample.column(name)))
        for name in sample.schema.names
    )


def _collect(batches: Iterable[pa.RecordBatch], name: str) -> pa.Table:
    kept = spill.collect(filter(len, batches))
    if not kept:
        raise NoLabels(f"There are no rows in {name}. Expected a text and its label on each row.")
    return pa.Table.from_batches(kept)


def _sample(table: pa.Table) -> pa.RecordBatch:
    """Rows from all over the table, to find the columns by. `Table.take` would first copy all of it."""
    step = max(1, len(table) // SAMPLE_ROWS)
    return pa.concat_batches([batch.take(np.arange(0, len(batch), step)) for batch in table.to_batches()])
