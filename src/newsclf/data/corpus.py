"""Any labelled source, split for training."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from newsclf.data import checks, spill, splitting
from newsclf.data.copies import group_copies
from newsclf.data.grouping import Dates
from newsclf.data.labelled import read_labelled, read_texts
from newsclf.data.rows import LabelledRows
from newsclf.data.schema import Schema
from newsclf.data.split import Split, join_splits
from newsclf.errors import NewsclfError
from newsclf.messages import counted
from newsclf.recipe.sections import DataSpec

BLOCK_ROWS = 4096
FOLDS = 5  # of a cross-validation that stands in for a small validation split


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, Split]  # train (shuffled), validation unless labels are too few, and any test
    schema: Schema
    hub_id: str | None = None
    # For each split that the user brought, whether each of its texts has a copy in the training data.
    copied: dict[str, np.ndarray] = field(default_factory=dict)
    may_cross_validate: bool = False  # the user left the validation split to us
    unlabelled: pa.LargeStringArray | None = None  # `data.unlabelled`, and the source's rows that have no label
    has_unlabelled_source: bool = False  # whether `data.unlabelled` is set
    dates: Dates | None = None  # of `data.date`

    def with_validation_in_train(self) -> "Corpus":
        splits = [split for name, split in self.splits.items() if name != "test"]
        return Corpus({"train": join_splits(splits)}, self.schema)

    def folds(self, k: int, seed: int) -> list["Corpus"]:
        """Folds of train plus validation: stratified, or with dates, each held-out part later than its train rows."""
        rows = self.with_validation_in_train().splits["train"]
        if not 2 <= k <= (distinct := len(np.unique(rows.groups))):
            raise NewsclfError(f"Cannot make {k} folds of {distinct:,} distinct texts. Choose from 2 up to that.")
        if self.dates:  # which a validation split that the user brought does not have
            rows = self.splits["train"] if "validation" in self.copied else rows
            return [*self._forward_folds(rows, k, self.dates)][::-1]
        return [self._holding_out(rows, held) for held in splitting.fold_masks(rows, k, _generator(seed))]

    def further_folds(self, wanted_rows: int, seed: int) -> list["Corpus"]:
        """Folds that hold out other rows than validation does, until `wanted_rows` are held out in all."""
        train, validation = self.splits["train"], self.splits.get("validation")
        if validation is None or not self.may_cross_validate or len(validation) >= wanted_rows:
            return []
        rows, folds, held_rows = join_splits([train, validation]), [], len(validation)
        for held in splitting.fold_masks(train, FOLDS - 1, _generator(seed)):
            if held_rows < wanted_rows:
                folds.append(self._holding_out(rows, np.pad(held, (0, len(validation)))))
                held_rows += held.sum()
        return folds

    def _forward_folds(self, rows: Split, k: int, dates: Dates) -> Iterator["Corpus"]:
        """Forward chaining, latest first: of k + 1 periods, each but the first is held out from those before it."""
        for periods in range(k + 1, 1, -1):
            held = splitting.hold_out_latest(rows, 1 / periods, dates.of(rows.positions), "validation")
            yield self._holding_out(rows, held)
            rows = rows.take(~held)

    def _holding_out(self, rows: Split, held: np.ndarray) -> "Corpus":
        return Corpus({"train": rows.take(~held), "validation": rows.take(held)}, self.schema, self.hub_id)


def load_corpus(
    spec: DataSpec, seed: int, data: Any = None, *, remarks: bool = True, few_labels: bool = False
) -> Corpus:
    """`data`, a table object, takes the place of `spec.source`. `remarks` are notes on duplicates and small classes.

    With `few_labels` and unlabelled text, a named class may have no rows, and there may be no validation split.
    """
    dates = Dates(spec.date) if spec.date else None
    rows, brought, schema, source = read_labelled(spec, data, few_labels=few_labels, dates=dates)
    unlabelled = _unlabelled_texts(rows, spec, schema)
    few_labels &= unlabelled is not None
    rng = _generator(seed)
    order = rng.permutation(len(rows))
    is_added = rows.added()[order]
    rows = rows.take(order[is_added | (np.cumsum(~is_added) <= (spec.rows or len(rows)))])
    if not (are_named := few_labels and bool(spec.classes)):
        trained = rows.labels.counts()
        schema = replace(schema, labels=[name for name in schema.labels if name in trained])
    checks.check_trainable(rows, source.name, schema, are_named)
    train, *others = with_groups(
        [each.numbered(schema.labels, schema.multi_label) for each in (rows, *brought.values())]
    )
    given = dict(zip(brought, others, strict=True))
    copied = {name: np.isin(split.groups, train.groups) for name, split in given.items()}
    ours = "validation" not in given and spec.validation_share is None and not dates  # folds would see the future
    # A few corrections are there to be learnt from, so they are not held out.
    corrections = train.groups[rows.added()] if 2 * rows.added().sum() < len(rows) else train.groups[:0]
    splits = _split(train, given, spec, rng, corrections, few_labels, dates)
    corpus = Corpus(splits, schema, source.hub_id, copied, ours, unlabelled, spec.unlabelled is not None, dates)
    if remarks:
        checks.note_duplicates(train)
        checks.note_copied(copied)
        checks.note_classes(corpus.splits)
    return corpus


def with_groups(splits: list[Split]) -> list[Split]:
    """The splits, with the copies of a text in one group, whichever splits they are in."""
    if not any(splits):
        return splits
    classes = np.concatenate([split.targets.argmax(1) if split.multi_label else split.targets for split in splits])
    groups = group_copies((block for split in splits for block in split.text_blocks()), classes)
    parts = np.split(groups, np.cumsum([*map(len, splits[:-1])], dtype=int))
    return [replace(split, groups=part) for split, part in zip(splits, parts, strict=True)]


def _unlabelled_texts(rows: LabelledRows, spec: DataSpec, schema: Schema) -> pa.LargeStringArray | None:
    if spec.unlabelled is None and not len(rows.unlabelled):
        return None
    blocks = map(rows.texts.take, np.split(rows.unlabelled, range(BLOCK_ROWS, len(rows.unlabelled), BLOCK_ROWS)))
    return spill.join_texts(chain(blocks, () if spec.unlabelled is None else read_texts(spec.unlabelled, schema)))


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _split(
    train: Split,
    given: dict[str, Split],
    spec: DataSpec,
    rng: np.random.Generator,
    kept_groups: np.ndarray,
    few_labels: bool,
    dates: Dates | None,
) -> dict[str, Split]:
    splits = dict(given)
    for name in ("test", "validation") if len(train) else ():
        share = spec.test_share if name == "test" else spec.validation_share
        share = splitting.default_validation_share(len(train), len(train.labels)) if share is None else share
        if name in given or not share:
            continue
        if dates:
            held = splitting.hold_out_latest(train, share, dates.of(train.positions), name)
        else:
            held = splitting.hold_out(train, share, rng)
        if (spared := held & ~np.isin(train.groups, kept_groups)).any():
            held = spared
        if not held.any() and few_labels and name == "validation":
            continue
        if not held.any():
            raise NewsclfError(
                f"Too little data: with {counted(len(np.unique(train.groups)), 'distinct text')}, none can be spared "
                f"for the {name} split. Give each class several different texts."
            )
        splits[name], train = train.take(held), train.take(~held)
    return {"train": train} | {name: splits[name] for name in ("validation", "test") if name in splits}
