"""Any labelled source as a `DatasetDict` of `text` and `label`, split for training."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from newsclf.data import checks, spill, splitting
from newsclf.data.labelled import read_labelled
from newsclf.data.labels import read_labels
from newsclf.data.schema import Schema
from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.messages import counted
from newsclf.recipe.sections import DataSpec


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
    train, given, schema, source = read_labelled(spec, data)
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


def folds(corpus: Corpus, k: int, seed: int) -> Iterator[Corpus]:
    """Stratified folds of train plus validation, in which each row is held out once, together with its copies.

    A class whose only text is held out is missing from that fold's `schema.labels`, so compare classes by name.
    """
    parts = [corpus.splits[split] for split in ("train", "validation")]
    # Validation's class names extend those of train, so its features describe both.
    table = pa.concat_tables([part.data.table for part in parts])
    table = table.replace_schema_metadata(parts[1].features.arrow_schema.metadata)
    texts = spill.join_texts(table.column("text").chunks)
    rows = Split(texts, np.arange(len(texts)), read_labels(table, "label", multi_label=corpus.schema.multi_label))
    groups = splitting.text_groups(texts)
    if not 2 <= k <= groups.max() + 1:
        raise NewsclfError(f"Cannot make {k} folds of {groups.max() + 1:,} distinct texts. Choose from 2 up to that.")
    schema = replace(corpus.schema, labels=list(rows.labels.declared.values()))
    for held in splitting.fold_masks(groups, rows.labels, k, _generator(seed)):
        yield _assemble({"train": rows.take(~held), "validation": rows.take(held)}, schema, corpus.hub_id)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _copies(train: Split, given: dict[str, Split]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A number for each training row that its copies share, and which rows of the other splits are such copies."""
    sources = [train, *given.values()]
    numbers = splitting.text_groups(*(rows.texts for rows in sources))
    starts = np.cumsum([0, *(len(rows.texts) for rows in sources)])
    groups, *others = (numbers[start + rows.index] for start, rows in zip(starts, sources, strict=False))
    return groups, {split: np.isin(other, groups) for split, other in zip(given, others, strict=True)}


def _split(
    train: Split, groups: np.ndarray, given: dict[str, Split], spec: DataSpec, rng: np.random.Generator
) -> dict[str, Split]:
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


def _assemble(splits: dict[str, Split], schema: Schema, hub_id: str | None) -> Corpus:
    trained = splits["train"].labels.counts()
    schema = replace(schema, labels=[name for name in schema.labels if name in trained])
    made = {split: rows.to_dataset(schema.labels, schema.multi_label) for split, rows in splits.items()}
    return Corpus(datasets.DatasetDict(made), schema, hub_id, {split: rows.index for split, rows in splits.items()})
