"""The checks that are cheap enough to run before every training."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from newsclf.console import note
from newsclf.data.cells import is_blank
from newsclf.data.rows import LabelledRows
from newsclf.data.schema import Schema
from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.messages import counted, listing

MIN_ROWS_TO_JUDGE = 20


def without_textless_classes(rows: LabelledRows, name: str, text_columns: Sequence[str]) -> LabelledRows:
    """A label that never has a text beside it is a title or a total, not a class. Other blank texts stay."""
    blank = is_blank(rows.texts).to_numpy(zero_copy_only=False)[rows.index]
    if not blank.any():
        return rows
    if blank.all():
        raise NewsclfError(
            f"Every text in {listing(text_columns)} of {name} is blank. Name another column with --text."
        )
    with_text = rows.take(~blank).labels.counts()
    kept = rows.relabelled({label: label for label in with_text})
    if len(kept) < len(rows):
        textless = listing(sorted(rows.labels.counts().keys() - with_text.keys()), 5)
        note(f"Left out {counted(len(rows) - len(kept), 'row')} whose label never comes with a text: {textless}.")
    if left := int(blank.sum()) - (len(rows) - len(kept)):
        note(f"Found a label but a blank text in {counted(left, 'row')}.")
    return kept


def check_trainable(rows: LabelledRows, name: str, schema: Schema, are_named: bool) -> None:
    """If the user named the classes, one row of each is no sign of a wrong column."""
    counts, label_column = rows.labels.counts(), schema.label_column
    if len(schema.labels) < 2:
        found = f"only one class, {listing(schema.labels)}," if schema.labels else "no class"
        where = f"in the column {label_column!r} of {name}" if counts else "in data.classes"
        raise NewsclfError(f"There is {found} {where}. Training needs two or more.")
    if len(rows) >= MIN_ROWS_TO_JUDGE and max(counts.values()) == 1 and not are_named:
        raise NewsclfError(
            f"Every row of {name} has a different value in {label_column!r}. Name the label column with --label."
        )


def note_left_out(rows: int, name: str) -> None:
    if rows:
        note(f"Left out {counted(rows, 'row')} without a label in {name}.")


def note_duplicates(split: Split) -> None:
    _, first_rows, group_of_row = np.unique(split.groups, return_index=True, return_inverse=True)
    if len(first_rows) == len(split):
        return
    differs = (split.targets != split.targets[first_rows[group_of_row]]).reshape(len(split), -1).any(1)
    conflicts = len(np.unique(group_of_row[differs]))
    disagreement = f"; the copies of {counted(conflicts, 'text')} have conflicting labels" if conflicts else ""
    note(f"Found {counted(len(split) - len(first_rows), 'duplicate text')}, near copies included{disagreement}.")


def note_copied(copied: Mapping[str, np.ndarray]) -> None:
    for split, rows in copied.items():
        if shared := int(rows.sum()):
            outcome = "so its scores say nothing of new texts" if rows.all() else "so it is also scored without them"
            note(f"The {split} split shares {counted(shared, 'text')} with the training data, {outcome}.")


def note_unseen(counts: Counter[str], classes: Sequence[str], where: str) -> None:
    if unseen := sorted(counts.keys() - set(classes)):
        note(f"Labels in {where} that training never saw, which count as errors: {listing(unseen, 5)}.")


def note_classes(splits: Mapping[str, Split]) -> None:
    train = splits["train"]
    rows, labels = train.memberships()
    texts = np.bincount(np.unique(labels << 32 | train.groups[rows]) >> 32, minlength=len(train.labels))
    if single := [name for name, count in zip(train.labels, texts, strict=True) if count == 1]:
        note(f"Classes with only one training text, whose own words a model may not keep: {listing(single, 5)}.")
    for name, split in splits.items():
        note_unseen(Counter(split.labels), train.labels, f"the {name} split")
