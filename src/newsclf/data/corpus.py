"""Any labelled source as a `DatasetDict` of `text` and `label`, split for training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from newsclf.console import note
from newsclf.data import checks, classes, scratch, splitting
from newsclf.data.labels import read_labels
from newsclf.data.names import counted, listing
from newsclf.data.reading import Batches, Source, open_source
from newsclf.data.rows import NoLabels, Rows, read_rows
from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.recipe.sections import DataSpec, as_list

__all__ = ["Corpus", "Schema", "folds", "load_corpus", "load_labelled"]


@dataclass
class Corpus:
    splits: datasets.DatasetDict  # train (shuffled), validation, and test if there is one
    schema: Schema
    hub_id: str | None = None
    # Where each row of a split was, from 0, in the table that it came from. For a fold: in train then validation.
    positions: dict[str, np.ndarray] = field(default_factory=dict)
    # For each split that the user brought, whether each of its texts is in the training data too.
    copied: dict[str, np.ndarray] = field(default_factory=dict)


def load_corpus(spec: DataSpec, seed: int, data: Any = None, *, remarks: bool = True) -> Corpus:
    """`data`, a table object, takes the place of `spec.source`. `remarks` are notes on duplicates and small classes."""
    if data is None and spec.source is None:
        raise NewsclfError("There is no data to train on. Set data.source to a file, a folder or a Hub dataset.")
    expected = [*(spec.text or ()), *filter(None, [spec.label])]
    source = open_source(spec.source if data is None else data, subset=spec.subset, expected=expected)
    train, schema = _read_train(source, spec)
    given = _read_held_out(source, spec, schema)
    if spec.classes:
        schema = replace(schema, labels=classes.chosen_classes(spec.classes, schema))
        kept = {name: name for name in schema.labels}
        train = train.relabelled(kept)
        given = {split: left for split, rows in given.items() if len(left := rows.relabelled(kept))}
    rng = _generator(seed)
    train = train.take(rng.permutation(len(train))[: spec.rows])
    checks.check_trainable(train, source.name, schema.label_column)
    groups, copied = _copies(train, given)
    splits = _split(train, groups, given, spec, rng)
    corpus = replace(_assemble(splits, schema, source.hub_id), copied=copied)
    if remarks:
        checks.note_duplicates(train, groups)
        checks.note_copied(copied)
        checks.note_classes(splits, corpus.schema.labels)
    return corpus


def load_labelled(
    source: Any, schema: Schema, *, text: Sequence[str] | None = None, label: str | None = None
) -> datasets.Dataset:
    """Data to evaluate a model on, in source order and numbered like its classes: its test split, if it has one."""
    text = as_list(text) if text else None
    expected = [*(text or schema.text_columns), label or schema.label_column]
    opened = open_source(source, expected=expected)
    rows = _read_like(opened.held_out(), opened.name, schema, text, label)
    checks.note_unseen(rows.labels.counts(), schema.labels, opened.name)
    return rows.to_dataset(schema.labels, schema.multi_label)


def folds(corpus: Corpus, k: int, seed: int) -> Iterator[Corpus]:
    """Stratified folds of train plus validation, in which each row is held out once, together with its copies.

    A class whose only text is held out is missing from that fold's `schema.labels`, so compare classes by name.
    """
    parts = [corpus.splits[split] for split in ("train", "validation")]
    # Validation's class names extend those of train, so its features describe both.
    table = pa.concat_tables([part.data.table for part in parts])
    table = table.replace_schema_metadata(parts[1].features.arrow_schema.metadata)
    texts = scratch.join_texts(table.column("text").chunks)
    rows = Rows(texts, np.arange(len(texts)), read_labels(table, "label", multi_label=corpus.schema.multi_label))
    groups = splitting.text_groups(texts)
    if not 2 <= k <= groups.max() + 1:
        raise NewsclfError(f"Cannot make {k} folds of {groups.max() + 1:,} distinct texts. Choose from 2 up to that.")
    schema = replace(corpus.schema, labels=list(rows.labels.declared.values()))
    for held in splitting.fold_masks(groups, rows.labels, k, _generator(seed)):
        yield _assemble({"train": rows.take(~held), "validation": rows.take(held)}, schema, corpus.hub_id)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _read_train(source: Source, spec: DataSpec) -> tuple[Rows, Schema]:
    if "train" not in source.splits:
        raise NewsclfError(f"There is no train split in {source.name}, only {listing(source.splits)}. Name one file.")
    rows, text_columns, label_column = read_rows(source.splits["train"], source.name, text=spec.text, label=spec.label)
    rows = checks.without_textless_classes(rows, source.name, text_columns)
    names, aliases = classes.name_classes(rows.labels, spec, label_column)
    schema = Schema(names, rows.labels.multi_label, text_columns, label_column, aliases)
    note(
        f"Read {counted(len(rows), 'row')}: the text from {listing(text_columns)}, "
        f"{'several labels each' if schema.multi_label else 'the label'} from {label_column!r}."
    )
    return rows.relabelled(classes.match_classes(rows.labels.counts(), schema)), schema


def _read_held_out(source: Source, spec: DataSpec, schema: Schema) -> dict[str, Rows]:
    """The validation and test splits that the user brought."""
    given: dict[str, Rows] = {}
    for split in ("validation", "test"):
        if split == "test" and spec.test:
            test = open_source(spec.test, expected=[*schema.text_columns, schema.label_column])
            given[split] = _read_like(test.held_out(), test.name, schema, None, None)
        elif split in source.splits:
            try:
                name = f"the {split} split of {source.name}"
                given[split] = _read_like(source.splits[split], name, schema, None, schema.label_column)
            except NoLabels:
                note(f"Not using the {split} split: it has no labels in {schema.label_column!r}.")
    return given


def _read_like(batches: Batches, name: str, schema: Schema, text: Sequence[str] | None, label: str | None) -> Rows:
    rows, _, label_column = read_rows(batches, name, text=text, label=label, like=schema)
    if label is None and label_column != schema.label_column:
        note(f"Taking the labels of {name} from {label_column!r}.")
    return rows.relabelled(classes.match_held_out(rows.labels, schema, name))


def _copies(train: Rows, given: dict[str, Rows]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A number for each training row that its copies share, and which rows of the other splits are such copies."""
    sources = [train, *given.values()]
    numbers = splitting.text_groups(*(rows.texts for rows in sources))
    starts = np.cumsum([0, *(len(rows.texts) for rows in sources)])
    groups, *others = (numbers[start + rows.index] for start, rows in zip(starts, sources, strict=False))
    return groups, {split: np.isin(other, groups) for split, other in zip(given, others, strict=True)}


def _split(
    train: Rows, groups: np.ndarray, given: dict[str, Rows], spec: DataSpec, rng: np.random.Generator
) -> dict[str, Rows]:
    splits = dict(given)
    for split in ("test", "validation"):
        share = spec.test_share if split == "test" else spec.validation_share
        share = splitting.default_validation_share(len(train)) if share is None else share
        if split in given or not share:
            continue
        held = splitting.hold_out(groups, train.labels, share, rng)
        if not held.any():
            raise NewsclfError(
                f"Too little data: with {counted(len(train), 'row')}, none can be spared for the {split} split. "
                "Give each class several different texts."
            )
        splits[split], train, groups = train.take(held), train.take(~held), groups[~held]
    return {"train": train} | {split: splits[split] for split in ("validation", "test") if split in splits}


def _assemble(splits: dict[str, Rows], schema: Schema, hub_id: str | None) -> Corpus:
    trained = splits["train"].labels.counts()
    schema = replace(schema, labels=[name for name in schema.labels if name in trained])
    made = {split: rows.to_dataset(schema.labels, schema.multi_label) for split, rows in splits.items()}
    return Corpus(datasets.DatasetDict(made), schema, hub_id, {split: rows.index for split, rows in splits.items()})
