"""Two models on the same rows: whether one is better, and what changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from newsclf.console import silenced
from newsclf.data.classes import match_classes
from newsclf.data.labelled import load_labelled
from newsclf.data.schema import Schema
from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.evaluation.intervals import gap_interval, mcnemar_p_value
from newsclf.evaluation.scored import ScoredSplit
from newsclf.inference.classifier import Classifier


def score_other(
    other: Classifier, schema: Schema, rows: Split, batches: list[pa.RecordBatch], reading: dict[str, Any]
) -> ScoredSplit:
    """Another model's answers on the `rows` that a model with `schema` found in `batches`, under its class names.

    The other model reads the batches for itself, since it may have other text columns and other names for the classes.
    """
    name = other.folder.name
    if other.multi_label != schema.multi_label:
        raise NewsclfError(f"Cannot compare with '{name}': one model gives a text several labels, and the other one.")
    try:
        with silenced():
            like = replace(other.schema, label_column=schema.label_column)
            own = load_labelled(pa.Table.from_batches(batches), like, **reading)
    except NewsclfError as error:
        raise NewsclfError(f"Cannot compare with '{name}'. {error}") from None
    if not np.array_equal(own.positions, rows.positions):
        raise NewsclfError(
            f"Cannot compare with '{name}', which finds other labelled rows. Name the column with --label."
        )
    names = match_classes(own.labels, schema)
    if not rows.multi_label:  # the rows themselves tell which classes are the same
        names |= {own.labels[old]: rows.labels[new] for old, new in np.unique([own.targets, rows.targets], axis=1).T}
    return ScoredSplit.of(other, replace(own, labels=[names.get(label, label) for label in own.labels]))


def compare_answers(new: ScoredSplit, old: ScoredSplit) -> dict[str, Any]:
    """The old model's headline figures, and the new one's gaps over them."""
    before, after = old.metrics(), new.metrics()
    fixed, broken = int((new.right & ~old.right).sum()), int((old.right & ~new.right).sum())
    return {key: before[key] for key in ("accuracy", "interval", "macro_f1", "micro_f1")} | {
        "gap": after["accuracy"] - before["accuracy"],
        "gap_interval": list(gap_interval(new.right, old.right)),
        "p_value": mcnemar_p_value(fixed, broken),
        "changed": len(_differing(new, old)),
        "fixed": fixed,
        "broken": broken,
        "f1_gaps": {
            label: row["f1"] - before["per_class"].get(label, {"f1": 0})["f1"]
            for label, row in after["per_class"].items()
            if row["support"]
        },
    }


def changed_rows(new: ScoredSplit, old: ScoredSplit) -> pa.Table:
    rows = _differing(new, old)
    change = np.select([old.right[rows], new.right[rows]], ["broken", "fixed"], "still wrong")
    new, old = new.take(rows), old.take(rows)
    columns = {
        "row": new.split.positions + 1,
        "change": change,
        "text": new.split.source.take(new.split.positions),
        "label": new.split.row_labels(),
        "old_label": old.predicted_labels(),
        "new_label": new.predicted_labels(),
    }
    return pa.table(columns).sort_by("change")


def _differing(new: ScoredSplit, old: ScoredSplit) -> np.ndarray:
    answers = zip(new.predicted_labels(), old.predicted_labels(), strict=True)
    return np.flatnonzero([set(one) != set(two) if new.split.multi_label else one != two for one, two in answers])
